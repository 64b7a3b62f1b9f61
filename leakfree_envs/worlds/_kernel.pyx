# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
# distutils: language=c++
"""Carries arrays into and out of many worlds. See _kernel.pyi."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from leakfree_envs.engines.batch._engine cimport *

import struct

import numpy as np
from gymnasium.error import ClosedEnvironmentError

cdef const BatchEngine* engine = get_engine()

include "_buffers.pxi"
include "_arguments.pxi"
include "_building.pxi"
include "_draws.pxi"

LARGEST = largest
LIMITS = {
    "bodies": BATCH_MAX_BODIES,
    "fixtures": BATCH_MAX_FIXTURES,
    "joints": BATCH_MAX_JOINTS,
    "corners": BATCH_MAX_CORNERS,
    "ground": BATCH_MAX_GROUND,
    "iterations": BATCH_MAX_ITERATIONS,
}
CONTACT = np.dtype([
    ("fixtures", "i4", (2,)), ("point_count", "i4"), ("normal", "f4", (2,)),
    ("points", "f4", (2, 2)),
    ("normal_impulses", "f4", (2,)), ("tangent_impulses", "f4", (2,)),
])


cdef struct Event:
    int32_t a, b  # fixtures of either kind
    int32_t began


cdef class Stepping:
    """The first part of `Kernel`. Each file included below adds a class with one more job."""

    cdef readonly object active, builds
    cdef Storage storage
    cdef Builder builder
    cdef object catalog
    cdef Py_ssize_t count
    cdef const uint8_t* is_active
    cdef int64_t[::1] build_counts
    cdef bint busy
    # A world's first `shown` events are its last step's. Any others are of removals since then.
    cdef vector[vector[Event]] logs
    cdef vector[size_t] shown

    def __cinit__(self, Storage storage not None, Py_ssize_t count, catalog):
        self.storage, self.count, self.catalog = storage, count, catalog
        self.builder = Builder(catalog.tables)
        self.active, self.builds = np.ones(count, FLAG), np.zeros(count, np.int64)
        self.is_active, self.build_counts = <uint8_t*>data_of(self.active), self.builds
        self.logs.resize(count + 1)
        self.shown.resize(count + 1)

    def release(self):
        if self.storage is not None:
            self.worlds()
            self.storage = None

    @cython.final
    cdef inline BatchWorld** worlds(self) except NULL:
        """Valid until any Python code runs, since that might release them."""
        if self.storage is None:
            raise ClosedEnvironmentError("these worlds were closed")
        if self.busy:
            raise RuntimeError("another thread is in the middle of a step of these worlds")
        return self.storage.worlds

    @cython.final
    cdef inline BatchWorld* sound(self, Py_ssize_t index) except NULL:
        cdef BatchWorld* world = self.worlds()[index]
        return world if world.fault == BATCH_SOUND else self.refuse(world, index)

    @cython.final
    cdef inline int require_sound(self, Rows& rows) except -1:
        """Of those that are active."""
        cdef BatchWorld** worlds = self.worlds()
        cdef Py_ssize_t row
        for row in rows:
            if worlds[row].fault != BATCH_SOUND and self.is_active[row]:
                self.refuse(worlds[row], row)
        return 0

    cdef BatchWorld* refuse(self, BatchWorld* world, Py_ssize_t index) except NULL:
        if world.fault == BATCH_NO_MEMORY:
            raise MemoryError(f"no memory is left for world {index}")
        if world.fault == BATCH_DIVERGED:
            raise FloatingPointError(
                f"the motion in world {index} is no longer finite: its numbers are too extreme. "
                "Reset it"
            )
        if world.fault == BATCH_CROWDED:
            raise RuntimeError(
                f"world {index} has more than {BATCH_MAX_PAIRS:,} pairs of fixtures that are near "
                "each other, which is the engine's limit. Reset it"
            )
        raise ValueError(f"world {index} could not be built")

    def build(self, changes, which):
        cdef Rows rows
        choose(rows, which, self.count)
        cdef vector[Replacement] replacements
        cdef const int32_t* first
        for name, value, places, shape, least in self.catalog.replacements(changes):
            replacements.emplace_back()
            shape = (rows.size(), *shape)
            take(
                replacements.back().values, name, value, shape, Range(least, &rows, self.is_active)
            )
            first = <int32_t*>data_of(places)
            replacements.back().places.assign(first, first + <Py_ssize_t>places.size)
            replacements.back().size = places.shape[1]

        cdef BatchWorld** worlds = self.worlds()
        cdef Py_ssize_t i, row
        for i in range(0 if replacements.empty() else <Py_ssize_t>rows.size()):
            if self.is_active[rows[i]]:
                self.builder.build(worlds[self.count], replacements, i)
                if worlds[self.count].fault == BATCH_BAD_LAYOUT:
                    raise ValueError(
                        f"world {rows[i]} would have a flat polygon, a body with no usable mass, "
                        "a slider with no axis, or a lower limit above the upper"
                    )
        for i in range(<Py_ssize_t>rows.size()):
            row = rows[i]
            if self.is_active[row]:
                self.builder.build(worlds[row], replacements, i)
                self.logs[row].clear()
                self.shown[row] = 0
                self.build_counts[row] += 1
                self.sound(row)

    @cython.final
    cdef inline int log_events(
        self, Py_ssize_t row, const BatchWorld* world, int first
    ) except -1 nogil:
        cdef const BatchEvent* event
        cdef int i
        for i in range(first, world.event_count):
            event = &world.events[i]
            self.logs[row].push_back(
                Event(event.fixture, ~event.ground if event.other < 0 else event.other, event.began)
            )
        return 0

    def step(self, Py_ssize_t times, which):
        cdef Rows rows
        choose(rows, which, self.count)
        cdef vector[uint8_t] is_chosen
        cdef Py_ssize_t i, row, count = 0
        if which is not None:
            is_chosen.resize(self.count)
            for row in rows:
                if is_chosen[row]:
                    raise ValueError(f"which names world {row} twice")
                is_chosen[row] = True
        self.require_sound(rows)

        cdef BatchWorld** worlds = self.worlds()
        cdef vector[BatchWorld*] stepping
        stepping.resize(rows.size())
        for row in rows:
            if self.is_active[row]:
                rows[count], stepping[count] = row, worlds[row]
                count += 1
                if self.shown[row]:
                    self.logs[row].erase(
                        self.logs[row].begin(), self.logs[row].begin() + self.shown[row]
                    )
        rows.resize(count)
        cdef BatchScratch* scratch = self.storage.scratches[0]
        self.busy = True
        try:
            for _ in range(times):
                with nogil:
                    engine.step(stepping.data(), count, scratch)
                    for i in range(count):
                        if stepping[i].event_count:
                            self.log_events(rows[i], stepping[i], 0)
                PyErr_CheckSignals()
        finally:
            self.busy = False
            for row in rows:
                self.shown[row] = self.logs[row].size()
        self.require_sound(rows)


include "_arrays.pxi"
include "_contacts.pxi"
include "_saving.pxi"
