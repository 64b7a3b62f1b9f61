# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
# distutils: language=c++
"""What a vector notes of each env at each step. See _ledger.pyi."""

cimport cython
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

import numpy as np

include "_buffers.pxi"

cdef object new_array = np.array, FLAG = np.dtype(np.bool_), DOUBLE = np.dtype(np.float64)


@cython.final
cdef class Column:
    """A `per_world` array, as bytes."""

    cdef uint8_t[:, ::1] rows
    cdef const uint8_t[::1] initial
    cdef bint lasting
    cdef vector[uint8_t] kept

    def __cinit__(self, array, initial, bint lasting):
        self.rows = array.reshape(len(array), initial.size).view(np.uint8)
        self.initial, self.lasting = initial.tobytes(), lasting
        self.kept.resize(array.nbytes)


cdef for_each_world(name, value, Py_ssize_t count, dtype):
    array = new_array(value, dtype, order="C")
    if array.ndim == 0:
        return array.repeat(count)
    if len(array) != count:
        raise ValueError(
            f"{name} must have a row for each of {count} worlds, not shape {array.shape}"
        )
    return array


cdef flags_of(name, value, Py_ssize_t count):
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

    def __cinit__(self, task, kernel, columns):
        self.task, self.steps, self.builds = task, task.steps, kernel.builds
        self.active, self.count = kernel.active.view(np.uint8), len(kernel.active)
        self.running, self.ended = np.zeros(self.count, FLAG), np.zeros(self.count, FLAG)
        self.is_running, self.has_ended = self.running.view(np.uint8), self.ended.view(np.uint8)
        self.columns = [Column(*each) for each in columns if each[1].size]

    cdef int confine(self, chosen, bint opposite) except -1:
        """Makes the chosen worlds, or the others, the active ones."""
        if chosen.nbytes != self.count:
            raise ValueError("there must be a flag for each world")
        cdef const uint8_t* flags = <uint8_t*>data_of(chosen)
        cdef uint8_t* active = &self.active[0]
        cdef Py_ssize_t i, idle = 0
        for i in range(self.count):
            active[i] = (flags[i] != 0) != opposite
            idle += not active[i]
        cdef Column column
        for column in self.columns if idle else ():
            memcpy(column.kept.data(), &column.rows[0, 0], column.kept.size())
        return 0

    cdef void release(self) noexcept:
        """Gives the idle worlds their values back, a run of them at a time."""
        cdef Column column
        cdef Py_ssize_t size, first = 0, end
        while first < self.count:
            end = first
            while end < self.count and not self.active[end]:
                end += 1
            if end > first:
                for column in self.columns:
                    size = column.rows.shape[1]
                    memcpy(&column.rows[first, 0], &column.kept[first * size], (end - first) * size)
            first = end + 1
        memset(&self.active[0], 1, self.count)

    cdef void give_up(self) noexcept:
        """A rule that fails leaves its episodes half way, so they are over."""
        cdef Py_ssize_t i
        for i in range(self.count):
            self.is_running[i] &= not self.active[i]

    def reset(self, chosen):
        cdef Py_ssize_t i
        cdef Column column
        cdef vector[Py_ssize_t] rows
        cdef vector[int64_t] builds
        try:
            self.confine(chosen, False)
            for i in range(self.count):
                if self.active[i]:
                    rows.push_back(i)
                    builds.push_back(self.builds[i])
            for column in self.columns:
                for i in rows:
                    if not column.lasting:
                        memcpy(&column.rows[i, 0], &column.initial[0], column.rows.shape[1])
            self.task.reset(chosen.nonzero()[0])
            for i in range(<Py_ssize_t>rows.size()):
                if self.builds[rows[i]] == builds[i]:
                    name = type(self.task).__name__
                    raise RuntimeError(
                        f"{name}.reset(which) must call self.worlds.reset(changes, which)"
                    )
            for i in rows:
                self.is_running[i], self.has_ended[i] = True, False
        except BaseException:
            self.give_up()
            raise
        finally:
            self.release()

    def step(self, actions, resting, int64_t limit):
        cdef Py_ssize_t i, size, endings = 0
        cdef uint8_t* terminations
        cdef uint8_t* truncations
        cdef double* payments
        try:
            if resting is not None:
                self.confine(resting, True)
            for i in range(self.count):
                self.steps[i] += 1
            result = self.task.step(actions)
            if not isinstance(result, tuple) or not 2 <= len(result) <= 4:
                raise TypeError(
                    f"{type(self.task).__name__}.step() must return rewards and terminated, and "
                    "may add truncated and infos. The observations come from observe()"
                )
            rewards = for_each_world("the rewards", result[0], self.count, DOUBLE)
            terminated = flags_of("terminated", result[1], self.count)
            truncated = flags_of("truncated", result[2] if len(result) > 2 else False, self.count)
            infos = result[3] if len(result) > 3 else {}
            if not isinstance(infos, dict):
                raise TypeError(f"the infos must be a dict of arrays, not {infos!r}")
            infos = {
                key: for_each_world(f"info {key!r}", each, self.count, None)
                for key, each in infos.items()
            }

            size, payments = rewards.size // self.count, <double*>data_of(rewards)
            terminations, truncations = <uint8_t*>data_of(terminated), <uint8_t*>data_of(truncated)
            for i in range(self.count):
                if self.active[i]:
                    truncations[i] |= 0 < limit <= self.steps[i]
                    self.has_ended[i] = terminations[i] or truncations[i]
                    endings += self.has_ended[i]
                else:
                    terminations[i] = truncations[i] = False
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
