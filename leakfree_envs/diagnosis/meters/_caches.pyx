# cython: language_level=3
"""See _caches.pyi. In Python, the calls to malloc alone would outlast a step."""

from libc.stdlib cimport free, malloc, realloc

cdef extern from *:
    """
    #include <stdlib.h>
    #ifdef __GLIBC__
    #include <malloc.h>
    #define is_oversized(block, size) (malloc_usable_size(block) > (size))
    #else
    #define is_oversized(block, size) 0
    #endif
    """
    bint is_oversized(void* block, size_t size)

cdef enum:
    SIZE_CLASSES = 64  # glibc caches chunks of 32 to 1,040 bytes
    BLOCKS_PER_CLASS = 16
    UNCACHED = 2048
    FREE_LIST = 100  # CPython keeps up to this many floats, and fewer lists and dicts
    SHORT_TUPLE = 8


def fill_caches():
    floats_lists_dicts = [[<double>index, {"": None}] for index in range(FREE_LIST)]
    tuples = [(None,) * (1 + index % SHORT_TUPLE) for index in range(SHORT_TUPLE * SHORT_TUPLE)]
    del floats_lists_dicts, tuples
    cdef int size_class
    for size_class in range(SIZE_CLASSES):
        fill_size_class(24 + 16 * size_class)


cdef void fill_size_class(size_t size) noexcept:
    cdef void* blocks[BLOCKS_PER_CLASS]
    cdef int index
    for index in range(BLOCKS_PER_CLASS):
        blocks[index] = malloc(size)
        if is_oversized(blocks[index], size):  # too small to split, so of the next class
            free(blocks[index])
            blocks[index] = realloc(malloc(UNCACHED), size)
    for index in range(BLOCKS_PER_CLASS):
        free(blocks[index])
