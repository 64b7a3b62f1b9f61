# Turns the arguments that choose worlds and parts, or have a value for each, into C++ vectors.
# Those are copies, so nothing that Python does later can change them under a loop.

cdef object ndarray = np.ndarray, new_array = np.empty, as_array = np.asarray
cdef object DOUBLE = np.dtype(np.float64), FLAG = np.dtype(np.bool_), INDEX = np.dtype(np.intp)
cdef double largest = 1e9  # the solver multiplies several numbers together, in single precision

ctypedef vector[Py_ssize_t] Rows


cdef int choose(Rows& rows, which, Py_ssize_t count) except -1:
    cdef Py_ssize_t i
    if which is None:
        rows.resize(count)
        for i in range(count):
            rows[i] = i
        return 0
    given = as_array(which)
    if given.dtype is not INDEX:
        if given.dtype == FLAG and given.shape == (count,):
            given = given.nonzero()[0]
        elif given.dtype.kind in "iu" or not given.size:
            given = given.astype(INDEX)
        else:
            given = None
    if given is None or given.ndim > 1:
        raise ValueError(f"which must be worlds' numbers, or {count} booleans, not {which!r}")
    given = given.ravel()
    cdef Py_ssize_t size = len(given)
    cdef const Py_ssize_t* first = <Py_ssize_t*>data_of(given)
    rows.assign(first, first + size)
    for i in rows:
        if not 0 <= i < count:
            raise IndexError(f"there is no world {i} among {count}")
    return 0


def rows_of(which, Py_ssize_t count):
    cdef Rows rows
    choose(rows, which, count)
    return rows


cpdef as_numbers(name, value):
    try:
        array = as_array(value)
    except (TypeError, ValueError):
        array = as_array(None)
    if array.dtype is DOUBLE:
        return array
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must be numbers, not {value!r}")
    return array.astype(DOUBLE)


cpdef spread_over(name, value, tuple shape):
    numbers = as_numbers(name, value)
    if numbers.shape == shape:
        # With two worlds, `(xs, ys)` has the right shape, and would be read the wrong way round.
        if type(value) is tuple and shape[:2] == (2, 2) and isinstance(value[0], ndarray):
            raise ValueError(
                f"{name} must have the worlds on its first axis: join a tuple of arrays with "
                "np.stack(..., axis=1)"
            )
        return numbers
    spread = new_array(shape)
    try:
        if numbers.ndim > len(shape):
            raise ValueError
        spread[...] = numbers
    except ValueError:
        raise ValueError(
            f"{name} must have the shape {shape}, with a row for each chosen world, or "
            f"broadcast to it. Its shape is {numbers.shape}"
        ) from None
    return spread


cdef struct Range:
    double least
    const Rows* rows
    const uint8_t* active  # the other worlds' rows may hold anything


cdef int take(vector[float]& into, name, value, tuple shape, Range allowed) except -1:
    """`value`, broadcast to a shape whose first axis is the chosen worlds."""
    numbers = spread_over(name, value, shape).ravel()
    cdef Py_ssize_t i, count = len(numbers), rows = allowed.rows.size()
    cdef const double* given = <double*>data_of(numbers)
    cdef Py_ssize_t world
    into.resize(count)
    for i in range(count):
        if allowed.least <= given[i] <= largest:
            into[i] = <float>given[i]
            continue
        world = allowed.rows[0][i // (count // rows)]
        if allowed.active[world]:
            raise ValueError(
                f"{name} must be from {allowed.least:g} to {largest:g}, "
                f"but is {given[i]} in world {world}"
            )
    return 0


cdef inline BatchVec vector_at(const vector[float]& values, Py_ssize_t index) noexcept:
    return BatchVec(values[2 * index], values[2 * index + 1])
