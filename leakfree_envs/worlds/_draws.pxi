# Draws from many generators in one call.

cdef extern from "leakfree_envs/envs/runner/random.hpp" namespace "leakfree":
    cdef cppclass BitGenerator:
        pass

    cdef cppclass Random:
        BitGenerator* bits
        double uniform(double low, double high)


@cython.final
cdef class Draws:
    cdef vector[Random] streams
    cdef list owners  # of the streams' memory
    cdef const uint8_t[::1] is_active

    def __cinit__(self, active):
        self.is_active, self.owners = active.view(np.uint8), [None] * len(active)
        self.streams.resize(len(active))

    def use(self, Py_ssize_t world, generator):
        bits = generator.bit_generator
        self.streams.at(world).bits = <BitGenerator*>PyCapsule_GetPointer(
            bits.capsule, "BitGenerator"
        )
        self.owners[world] = generator, bits

    def uniform(self, low, high, size, which):
        cdef Rows rows
        choose(rows, which, self.streams.size())
        low, high = as_numbers("low", low), as_numbers("high", high)
        item = item_shape(size, low, high)
        shape = (rows.size(), *item)
        # Bounds for one row serve them all.
        each = item if low.ndim <= len(item) and high.ndim <= len(item) else shape
        low, high = spread_over("low", low, each).ravel(), spread_over("high", high, each).ravel()
        result = new_array(shape)
        cdef Py_ssize_t row, j, size_of_row = result.size // max(<Py_ssize_t>rows.size(), 1)
        cdef Py_ssize_t stride = 0 if each is item else size_of_row
        cdef double* out = <double*>data_of(result)
        cdef const double* lows = <double*>data_of(low)
        cdef const double* highs = <double*>data_of(high)
        cdef bint draws
        for row in rows:
            draws = self.is_active[row] and self.streams[row].bits
            for j in range(size_of_row):
                out[j] = self.streams[row].uniform(lows[j], highs[j]) if draws else lows[j]
            out, lows, highs = out + size_of_row, lows + stride, highs + stride
        return result

    def standard_normal(self, tuple item, which):
        cdef Rows rows
        choose(rows, which, self.streams.size())
        result = np.zeros((rows.size(), *item))
        each = result.reshape(rows.size(), result[:1].size)
        cdef size_t i
        for i in range(rows.size()):
            if self.is_active[rows[i]] and self.streams[rows[i]].bits:
                self.owners[rows[i]][0].standard_normal(None, DOUBLE, each[i])
        return result


cpdef tuple item_shape(size, first, second):
    if size is not None:
        return tuple(size) if isinstance(size, (tuple, list)) else (size,)
    shape = as_array(first).shape
    return shape if as_array(second).shape == shape else np.broadcast(first, second).shape
