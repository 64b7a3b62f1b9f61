# Actions, from Python into an env's `Action`. The usual kinds are read in place; any other goes
# through actions.py, which also words every refusal.

cdef object SINGLE = np.dtype(np.float32), DOUBLE = np.dtype(np.float64), WHOLE = np.dtype(np.int64)
# Before NumPy 2, a Python float times any NumPy float was a double.
cdef bint NARROW_STAYS_NARROW = type(1.0 * np.float32(1)) is np.float32


cdef Precision precision_of(dtype) except *:
    if NARROW_STAYS_NARROW and dtype.kind == "f" and dtype.itemsize <= 4:
        return Precision.float32 if dtype.itemsize == 4 else Precision.float16
    return Precision.float64


cdef bint read_floats(Action* action, const char* row, Py_ssize_t stride, int size,
                      bint single) noexcept:
    """Whether all are finite."""
    cdef bint finite = True
    cdef double value
    cdef float narrow
    cdef int i
    for i in range(size):
        if single:
            memcpy(&narrow, row + i * stride, sizeof(narrow))  # an array may be unaligned
            value = narrow
        else:
            memcpy(&value, row + i * stride, sizeof(value))
        action.values[i], action.magnitudes[i] = value, fabs(value)
        action.precisions[i] = (
            Precision.float32 if single and NARROW_STAYS_NARROW else Precision.float64
        )
        finite = finite and isfinite(value)
    action.given = True
    return finite


cdef int take_action(Env* env, given) except -1:
    cdef ActionSpace space = env.space
    cdef Action* action = &env.action
    cdef Py_buffer buffer
    cdef bint taken = False
    cdef int i
    if given is None and space.may_be_none:
        memset(<void*>action, 0, sizeof(Action))
        return 0
    action.given = True
    if space.size == 0:
        if PyIndex_Check(given) and type(given) is not ndarray:
            choice = PyNumber_Index(given)
            taken = 0 <= choice < space.choices
        action.choice = choice if taken else discrete_action(given, space.choices)
        return 0
    if type(given) is ndarray and ((dtype := given.dtype) is SINGLE or dtype is DOUBLE):
        PyObject_GetBuffer(given, &buffer, PyBUF_STRIDES)
        taken = buffer.ndim == 1 and buffer.shape[0] == space.size and read_floats(
            action, <char*>buffer.buf, buffer.strides[0], space.size, dtype is SINGLE
        )
        PyBuffer_Release(&buffer)
        if taken:
            return 0
    values = continuous_action(given, space.size)
    parts = given if isinstance(given, (list, tuple)) else np.asarray(given)
    for i in range(space.size):
        part = parts[i]
        action.values[i] = values[i]
        if type(part) is float:
            action.magnitudes[i], action.precisions[i] = fabs(part), Precision.float64
        else:
            magnitude = np.abs(part)
            action.magnitudes[i], action.precisions[i] = magnitude, precision_of(magnitude.dtype)
    return 0


cdef bint take_rows(Envs* batch, rows) except -1:
    """Take an array with a row for each env, if it is of a usual kind and all of it is good."""
    cdef Py_buffer buffer
    cdef Py_ssize_t i, count = batch.envs.size()
    cdef ActionSpace space
    cdef Action* action
    cdef const char* row
    cdef int64_t choice
    dtype = rows.dtype
    cdef bint whole = dtype is WHOLE, single = dtype is SINGLE
    if not (whole or single or dtype is DOUBLE):
        return False
    PyObject_GetBuffer(rows, &buffer, PyBUF_STRIDES)
    try:
        if buffer.ndim != (1 if whole else 2) or buffer.shape[0] != count:
            return False
        for i in range(count):
            space, action = batch.envs[i].space, &batch.envs[i].action
            row = <char*>buffer.buf + i * buffer.strides[0]
            if whole:
                memcpy(&choice, row, sizeof(choice))
                if space.size != 0 or not 0 <= choice < space.choices:
                    return False
                action.given, action.choice = True, <int32_t>choice
            elif space.size == 0 or buffer.shape[1] != space.size or not read_floats(
                action, row, buffer.strides[1], space.size, single
            ):
                return False
        return True
    finally:
        PyBuffer_Release(&buffer)
