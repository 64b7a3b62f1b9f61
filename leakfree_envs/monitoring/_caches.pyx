# cython: language_level=3
"""See _caches.pyi. In Python, the calls to malloc alone would outlast a step."""

from libc.stdlib cimport free, malloc

cdef extern from *:
    ctypedef void* kept_pointer "void* volatile"  # or the compiler drops each malloc and free

cdef enum:
    SIZE_CLASSES = 64  # glibc caches chunks of 32 to 1,040 bytes
    BLOCKS_PER_CLASS = 16
    FREE_LIST = 100  # CPython keeps up to this many floats, and fewer lists and dicts
    SHORT_TUPLE = 8


def fill_caches():
    cdef kept_pointer blocks[BLOCKS_PER_CLASS]
    cdef int size_class, index
    for size_class in range(SIZE_CLASSES):
        for index in range(BLOCKS_PER_CLASS):
            blocks[index] = malloc(24 + 16 * size_class)
        for index in range(BLOCKS_PER_CLASS):
            free(blocks[index])

    objects = [[<double>index, {"": None}] for index in range(FREE_LIST)]
    objects += [(None,) * (1 + index % SHORT_TUPLE) for index in range(SHORT_TUPLE * SHORT_TUPLE)]
    del objects
