# Draws from many generators in one call.

cdef extern from "leakfree_envs/envs/runner/random.hpp" namespace "leakfree":
    cdef cppclass BitGenerator:
        pass

    cdef cppclass Random:
        BitGenerator* bits
        double random()


@cython.final
cdef class Draws:
    cdef vector[Random] streams
    cdef list owners  # of the streams' memory

    def __cinit__(self, Py_ssize_t count):
        self.streams.resize(count)
        self.owners = [None] * count

    def use(self, Py_ssize_t world, generator):
        bits = generator.bit_generator
        self.streams.at(world).bits = <BitGenerator*>PyCapsule_GetPointer(bits.capsule, "BitGenerator")
        self.owners[world] = bits

    def random(self, const Py_ssize_t[:] rows, const uint8_t[::1] active, Py_ssize_t size):
        result = new_array((rows.shape[0], size), DOUBLE)
        cdef double[:, ::1] out = result
        cdef Py_ssize_t i, j
        cdef Random* stream
        for i in range(rows.shape[0]):
            stream = &self.streams[rows[i]]
            for j in range(size):
                out[i, j] = stream.random() if active[rows[i]] and stream.bits else 0
        return result
