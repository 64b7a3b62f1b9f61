# cython: language_level=3, auto_pickle=False
# distutils: language=c++
"""Hands tasks to the handlers of handlers.hpp, and the handlers to JAX. See _kernel.pyi."""

from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport uint64_t

from leakfree_envs.engines.batch._engine cimport BatchEngine, get_engine
from leakfree_envs.envs.runner._batch cimport Precision, Slot, Task, precision_of

import numpy as np


cdef extern from "leakfree_envs/jax/handlers.hpp" namespace "leakfree::jax" nogil:
    cdef cppclass Cache:
        size_t clear()

    cdef cppclass NativeKind "leakfree::jax::Kind":
        size_t state_bytes
        Cache cache

    NativeKind& add "leakfree::jax::Kinds::add"(
        uint64_t id, const Task&, const BatchEngine*, Precision
    ) except +
    void* reset_handler()
    void* step_handler()


RESET = PyCapsule_New(reset_handler(), NULL, NULL)
STEP = PyCapsule_New(step_handler(), NULL, NULL)


cdef class Kind:
    cdef NativeKind* native
    cdef object __weakref__

    def __cinit__(self, uint64_t id, Slot slot not None):
        self.native = &add(id, slot.task()[0], get_engine(), precision_of(np.dtype(np.float32)))

    def __dealloc__(self):
        if self.native:
            self.native.cache.clear()

    @property
    def state_bytes(self):
        return self.native.state_bytes

    def empty_cache(self):
        return self.native.cache.clear()
