# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
# distutils: language=c++
"""What a vector notes of each env at each step. See _ledger.pyi."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t, uint8_t
from libc.string cimport memchr, memcpy, memset
from libcpp.vector cimport vector

import numpy as np

include "_buffers.pxi"

cdef object new_array = np.array, FLAG = np.dtype(np.bool_), DOUBLE = np.dtype(np.float64)


@cython.final
cdef class Column:
    """A `per_world` array, as bytes."""

    cdef dict arrays  # where it is looked up each time, since an assignment replaces it
    cdef str name
    cdef const uint8_t[::1] initial
    cdef Py_ssize_t size  # of a row
    cdef bint lasting
    cdef vector[uint8_t] kept

    def __cinit__(self, dict arrays, str name, initial, bint lasting):
        self.arrays, self.name, self.lasting = arrays, name, lasting
        self.initial, self.size = initial.tobytes(), initial.nbytes
        self.kept.resize(arrays[name].nbytes)

    cdef uint8_t* rows(self) except NULL:
        array = self.arrays[self.name]
        if array.nbytes != self.kept.size():
            raise ValueError(f"{self.name} must keep the size that per_world() gave it")
        return <uint8_t*>data_of(array)


cdef for_each_world(name, value, Py_ssize_t count, dtype):
    array = new_array(value, dtype, order="C")
    if array.ndim == 0:
        return array.repeat(count)
    if len(array) != count:
        raise ValueError(
            f"{name} must have a row for each of {count} worlds, not shape {array.shape}"
        )
    return array


cdef dict infos_of(given, Py_ssize_t count, which):
    """An array with a row for each of `which` gets empty ones for the other worlds."""
    if not isinstance(given, dict):
        raise TypeError(f"the infos must be a dict of arrays, not {given!r}")
    infos = {}
    for key, each in given.items():
        if isinstance(each, dict):
            infos[key] = infos_of(each, count, which)
        elif which is not None and np.shape(each)[:1] == which.shape:
            each = new_array(each)
            infos[key] = np.zeros((count, *each.shape[1:]), each.dtype)
            infos[key][which] = each
        else:
            infos[key] = for_each_world(f"info {key!r}", each, count, None)
    return infos


cdef flags_of(name, value, Py_ssize_t count):
    if isinstance(value, dict):
        raise TypeError("the infos come fourth: return rewards, terminated, False, infos")
    flags = np.zeros(count, FLAG) if value is False else for_each_world(name, value, count, None)
    if flags.ndim != 1 or flags.dtype != FLAG:
        raise ValueError(
            f"{name} must be a boolean for each world, not {flags.dtype} of shape {flags.shape}"
        )
    return flags


@cython.final
cdef class Ledger:
    cdef readonly object running, ended
    cdef uint8_t[::1] is_running, has_ended, active
    cdef int64_t[::1] steps, builds
    cdef Py_ssize_t count
    cdef list columns
    cdef object task
    cdef tuple rewards_shape

    def __cinit__(self, task, kernel, dict arrays, dict declared):
        self.task, self.steps, self.builds = task, arrays["steps"], kernel.builds
        self.active, self.count = kernel.active.view(np.uint8), len(kernel.active)
        self.running, self.ended = np.zeros(self.count, FLAG), np.zeros(self.count, FLAG)
        self.is_running, self.has_ended = self.running.view(np.uint8), self.ended.view(np.uint8)
        self.rewards_shape = (self.count, *task.reward_shape)
        self.columns = [
            Column(arrays, name, each.initial, each.lasting)
            for name, each in declared.items() if each.initial.size
        ]

    cdef int confine(self, chosen, bint opposite) except -1:
        """Makes the chosen worlds, or the others, the active ones."""
        if chosen.nbytes != self.count:
            raise ValueError("there must be a flag for each world")
        cdef const uint8_t* flags = <uint8_t*>data_of(chosen)
        cdef uint8_t* active = &self.active[0]
        cdef Py_ssize_t i, count = self.count
        for i in range(count):
            active[i] = (flags[i] != 0) != opposite
        cdef Column column
        for column in self.columns if memchr(active, 0, count) else ():
            memcpy(column.kept.data(), column.rows(), column.kept.size())
        return 0

    cdef int release(self) except -1:
        """Gives the idle worlds their values back, a run of them at a time."""
        cdef Column column
        cdef uint8_t* rows
        cdef uint8_t* found
        cdef vector[Py_ssize_t] idle  # the first and the end of each run
        cdef uint8_t* active = &self.active[0]
        cdef Py_ssize_t size, first, end = 0
        while (found := <uint8_t*>memchr(active + end, 0, self.count - end)) != NULL:
            idle.push_back(found - active)
            found = <uint8_t*>memchr(found, 1, active + self.count - found)
            end = self.count if found == NULL else found - active
            idle.push_back(end)
        memset(active, 1, self.count)
        cdef size_t i
        for column in self.columns if idle.size() else ():
            rows, size = column.rows(), column.size
            for i in range(0, idle.size(), 2):
                first, end = idle[i] * size, idle[i + 1] * size
                memcpy(rows + first, &column.kept[first], end - first)
        return 0

    cdef void give_up(self) noexcept:
        """A rule that fails leaves its episodes half way, so they are over."""
        cdef Py_ssize_t i
        for i in range(self.count):
            self.is_running[i] &= not self.active[i]

    def run(self, chosen, method):
        try:
            self.confine(chosen, False)
            return method()
        finally:
            self.release()

    def reset(self, chosen):
        cdef uint8_t* values
        cdef const Py_ssize_t* first
        cdef Py_ssize_t i
        cdef Column column
        cdef vector[Py_ssize_t] rows
        cdef vector[int64_t] builds
        try:
            self.confine(chosen, False)
            which = chosen.nonzero()[0]
            first = <Py_ssize_t*>data_of(which)
            rows.assign(first, first + len(which))
            for i in rows:
                builds.push_back(self.builds[i])
            for column in self.columns:
                if not column.lasting:
                    values = column.rows()
                    for i in rows:
                        memcpy(values + i * column.size, &column.initial[0], column.size)
            infos = self.task.reset(which)
            infos = {} if infos is None else infos_of(infos, self.count, chosen.nonzero()[0])
            for i in range(<Py_ssize_t>rows.size()):
                if self.builds[rows[i]] == builds[i]:
                    name = type(self.task).__name__
                    raise RuntimeError(
                        f"{name}.reset(which) must call self.worlds.reset(changes, which)"
                    )
            for i in rows:
                self.is_running[i], self.has_ended[i] = True, False
            return infos
        except BaseException:
            self.give_up()
            raise
        finally:
            self.release()

    def step(self, actions, resting, int64_t limit):
        cdef Py_ssize_t i, size, count = self.count, endings = 0
        cdef uint8_t going, ending
        cdef const uint8_t* active = &self.active[0]
        cdef uint8_t* has_ended = &self.has_ended[0]
        cdef int64_t* steps = &self.steps[0]
        cdef uint8_t* terminations
        cdef uint8_t* truncations
        cdef double* payments
        limit = limit or INT64_MAX
        try:
            if resting is not None:
                self.confine(resting, True)
            for i in range(count):
                steps[i] += 1
            result = self.task.step(actions)
            if not isinstance(result, tuple) or not 2 <= len(result) <= 4:
                raise TypeError(
                    f"{type(self.task).__name__}.step() must return rewards and terminated, and "
                    "may add truncated and infos. The observations come from observe()"
                )
            rewards = for_each_world("the rewards", result[0], self.count, DOUBLE)
            if rewards.shape != self.rewards_shape:
                raise ValueError(
                    f"the rewards must have the shape {self.rewards_shape}, not {rewards.shape}. "
                    "For a reward to each agent, set the task's reward_shape"
                )
            terminated = flags_of("terminated", result[1], self.count)
            truncated = flags_of("truncated", result[2] if len(result) > 2 else False, self.count)
            infos = infos_of(result[3], self.count, None) if len(result) > 3 else {}

            size, payments = rewards.size // self.count, <double*>data_of(rewards)
            terminations, truncations = <uint8_t*>data_of(terminated), <uint8_t*>data_of(truncated)
            for i in range(count):
                going = active[i]
                terminations[i] &= going
                truncations[i] = (truncations[i] | (steps[i] >= limit)) & going
                ending = terminations[i] | truncations[i]
                has_ended[i] = ending | (has_ended[i] & ~going)
                endings += ending
                if not going:
                    memset(payments + i * size, 0, size * sizeof(double))
            return rewards, terminated, truncated, infos, endings
        except BaseException:
            self.give_up()
            raise
        finally:
            self.release()

    def observe(self, chosen, like):
        try:
            if chosen is not None:
                self.confine(chosen, False)
            observed = new_array(self.task.observe(), like.dtype, order="C")
            if observed.shape != like.shape:
                raise ValueError(
                    f"{type(self.task).__name__}.observe() must give the shape {like.shape}, with "
                    f"a row for each world, not {observed.shape}"
                )
            return observed
        except BaseException:
            self.give_up()
            raise
        finally:
            self.release()
