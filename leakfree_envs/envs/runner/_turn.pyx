# cython: language_level=3, auto_pickle=False
"""Keeps a second thread out of an env. See _turn.pyi."""

from cpython.pythread cimport PyThread_get_thread_ident


cdef class Turn:
    # Compiled, so that neither another thread nor an interrupt can come between these lines.
    cdef long thread
    cdef int depth
    cdef readonly dict chores

    def __cinit__(self):
        self.chores = {}

    def __enter__(self):
        cdef long thread = PyThread_get_thread_ident()
        if self.depth and thread != self.thread:
            raise RuntimeError("another thread is in the middle of a call on this env")
        self.thread = thread
        self.depth += 1
        try:
            self.do_chores()
        except BaseException:
            self.depth -= 1
            raise

    def __exit__(self, kind, error, traceback):
        try:
            self.do_chores()
        finally:
            self.depth -= 1

    cdef int do_chores(self) except -1:
        if self.depth == 1 and self.chores:
            for key, chore in list(self.chores.items()):
                if not chore():
                    del self.chores[key]
        return 0
