from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer


cdef void* data_of(array) except? NULL:
    """Of a contiguous array, for as long as the caller keeps it and runs no other code."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    cdef void* data = buffer.buf
    PyBuffer_Release(&buffer)
    return data
