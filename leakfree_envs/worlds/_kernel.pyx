# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
# distutils: language=c++
"""Carries arrays into and out of many worlds. See _kernel.pyi."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint8_t
from libcpp.vector cimport vector

from leakfree_envs.engines.batch._engine cimport *

import struct

import numpy as np
from gymnasium.error import ClosedEnvironmentError

include "_building.pxi"
include "_draws.pxi"

cdef const BatchEngine* engine = get_engine()
cdef object new_array = np.empty, DOUBLE = np.dtype(np.float64), FLAG = np.dtype(np.bool_)
cdef double largest = 1e9  # the solver multiplies several numbers together, in single precision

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
    ("fixtures", "i4", (2,)), ("point_count", "i4"), ("normal", "f4", (2,)), ("points", "f4", (2, 2)),
    ("normal_impulses", "f4", (2,)), ("tangent_impulses", "f4", (2,)),
])

cdef enum:  # the vectors come first
    POSITION, VELOCITY, CENTER, ANGLE, SPIN, MASS, INERTIA, AWAKE, PRESENT, JOINT_POSITION
    JOINT_SPEED
cdef dict READINGS = {name: i for i, name in enumerate(
    "position velocity center angle spin mass inertia awake present joint_position "
    "joint_speed".split()
)}

cdef enum:
    FORCE, IMPULSE, TORQUE, ANGULAR_IMPULSE, PLACE, MOTION, MOTOR
cdef dict CHANGES = {  # and the names of their two arrays
    "force": (FORCE, "force", "at"),
    "impulse": (IMPULSE, "impulse", "at"),
    "torque": (TORQUE, "torque", None),
    "angular_impulse": (ANGULAR_IMPULSE, "impulse", None),
    "place": (PLACE, "position", "angle"),
    "motion": (MOTION, "velocity", "spin"),
    "motor": (MOTOR, "speed", "strength"),
}


cdef struct Event:
    int32_t a, b  # fixtures of either kind
    int32_t began


def rows_within(const Py_ssize_t[:] rows, Py_ssize_t count):
    cdef Py_ssize_t i
    for i in range(rows.shape[0]):
        if not 0 <= rows[i] < count:
            return False
    return True


cdef inline BatchVec vector_at(const double[:, :, :] values, Py_ssize_t i, Py_ssize_t j) noexcept:
    return BatchVec(<float>values[i, j, 0], <float>values[i, j, 1])


cdef class Stepping:
    """The first part of `Kernel`, which the two files below complete."""

    cdef readonly object active, builds
    cdef Storage storage
    cdef Builder builder
    cdef Py_ssize_t count
    cdef uint8_t[::1] is_active
    cdef int64_t[::1] build_counts
    cdef const int32_t[:, ::1] fixtures
    cdef int ground_count, moving_bodies
    cdef bint busy
    # A world's first `shown` events are its last step's. Any others are of removals since then.
    cdef vector[vector[Event]] logs
    cdef vector[size_t] shown
    cdef vector[BatchContact] touching

    def __cinit__(self, Storage storage not None, Py_ssize_t count, tables, fixtures):
        self.storage, self.count, self.builder = storage, count, Builder(tables)
        self.active, self.builds = np.ones(count, FLAG), np.zeros(count, np.int64)
        self.is_active, self.build_counts = self.active.view(np.uint8), self.builds
        self.fixtures, self.ground_count = fixtures, tables.counts["fixtures on the ground"]
        self.moving_bodies = tables.counts["moving bodies"]
        self.logs.resize(count + 1)
        self.shown.resize(count + 1)

    def release(self):
        if self.storage is not None:
            self.worlds()
            self.storage = None

    cdef BatchWorld** worlds(self) except NULL:
        """Valid until any Python code runs, since that might release them."""
        if self.storage is None:
            raise ClosedEnvironmentError("these worlds were closed")
        if self.busy:
            raise RuntimeError("another thread is in the middle of a step of these worlds")
        return self.storage.worlds

    cdef BatchWorld* sound(self, Py_ssize_t index) except NULL:
        cdef BatchWorld* world = self.worlds()[index]
        if world.fault == BATCH_SOUND:
            return world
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

    def build(self, const Py_ssize_t[:] rows, const int32_t[::1] places, const double[:, ::1] values):
        cdef BatchWorld** worlds = self.worlds()
        cdef Py_ssize_t i, row
        for i in range(rows.shape[0] if places.shape[0] else 0):
            if self.is_active[rows[i]]:
                self.builder.build(worlds[self.count], places, values, i)
                if worlds[self.count].fault == BATCH_BAD_LAYOUT:
                    raise ValueError(
                        f"world {rows[i]} would have a flat polygon, or a body with no usable mass"
                    )
        for i in range(rows.shape[0]):
            row = rows[i]
            if self.is_active[row]:
                self.builder.build(worlds[row], places, values, i)
                self.logs[row].clear()
                self.shown[row] = 0
                self.build_counts[row] += 1
                self.sound(row)

    cdef int log_events(self, Py_ssize_t row, const BatchWorld* world, int first) except -1 nogil:
        cdef const BatchEvent* event
        cdef int i
        for i in range(first, world.event_count):
            event = &world.events[i]
            self.logs[row].push_back(
                Event(event.fixture, ~event.ground if event.other < 0 else event.other, event.began)
            )
        return 0

    def step(self, const Py_ssize_t[:] rows, Py_ssize_t times):
        cdef vector[BatchWorld*] stepping
        cdef vector[Py_ssize_t] chosen
        cdef vector[uint8_t] is_chosen = vector[uint8_t](self.count)
        cdef Py_ssize_t i, row
        for i in range(rows.shape[0]):
            row = rows[i]
            if is_chosen[row]:
                raise ValueError(f"which names world {row} twice")
            is_chosen[row] = True
            if self.is_active[row]:
                stepping.push_back(self.sound(row))
                chosen.push_back(row)
        self.worlds()
        for row in chosen:
            self.logs[row].erase(self.logs[row].begin(), self.logs[row].begin() + self.shown[row])
        cdef BatchScratch* scratch = self.storage.scratches[0]
        self.busy = True
        try:
            for _ in range(times):
                with nogil:
                    engine.step(stepping.data(), stepping.size(), scratch)
                    for i in range(<Py_ssize_t>stepping.size()):
                        self.log_events(chosen[i], stepping[i], 0)
                PyErr_CheckSignals()
        finally:
            self.busy = False
            for row in chosen:
                self.shown[row] = self.logs[row].size()
        for row in chosen:
            self.sound(row)

    def read(self, str what, const Py_ssize_t[:] rows, const int32_t[::1] indices):
        cdef int reading = READINGS[what], size = 2 if reading < ANGLE else 1
        cdef Py_ssize_t i, j, count = indices.shape[0]
        result = new_array((rows.shape[0], count, size), DOUBLE)
        cdef double[:, :, ::1] out = result
        cdef BatchWorld** worlds = self.worlds()
        cdef BatchWorld* world
        cdef const BatchBody* body
        cdef BatchVec found
        for i in range(rows.shape[0]):
            world = worlds[rows[i]]
            if world.fault == BATCH_NO_MEMORY:  # it may lack some parts
                self.sound(rows[i])
            for j in range(count):
                if reading >= JOINT_POSITION:
                    found = engine.measure_joint(world, indices[j])
                    out[i, j, 0] = found.x if reading == JOINT_POSITION else found.y
                    continue
                body = &world.bodies[indices[j]]
                if reading < ANGLE:
                    found = (
                        body.pose.position if reading == POSITION
                        else body.velocity if reading == VELOCITY else body.center
                    )
                    out[i, j, 0], out[i, j, 1] = found.x, found.y
                elif reading == ANGLE or reading == SPIN:
                    out[i, j, 0] = body.angle if reading == ANGLE else body.spin
                elif reading == MASS or reading == INERTIA:
                    found = engine.weigh(world, indices[j])
                    out[i, j, 0] = found.x if reading == MASS else found.y
                else:
                    out[i, j, 0] = body.awake if reading == AWAKE else not body.removed
        return result

    cdef int check(
        self, name, const Py_ssize_t[:] rows, const double[:, :, :] values, double least
    ) except -1:
        cdef Py_ssize_t i, j, k
        for i in range(rows.shape[0]):
            if not self.is_active[rows[i]]:
                continue
            for j in range(values.shape[1]):
                for k in range(values.shape[2]):
                    if not least <= values[i, j, k] <= largest:
                        raise ValueError(
                            f"{name} must be from {least:g} to {largest:g}, "
                            f"but is {values[i, j, k]} in world {rows[i]}"
                        )
        return 0

    def change(
        self, str what, const Py_ssize_t[:] rows, const int32_t[::1] indices,
        const double[:, :, :] first, const double[:, :, :] second, bint wake
    ):
        cdef int kind
        cdef bint has_first = first is not None, has_second = second is not None
        kind, first_name, second_name = CHANGES[what]
        if has_first:
            self.check(first_name, rows, first, -largest)
        if has_second:
            self.check(second_name, rows, second, 0 if kind == MOTOR else -largest)
        cdef Py_ssize_t i, j
        for i in range(rows.shape[0]):
            if self.is_active[rows[i]]:
                self.sound(rows[i])

        cdef BatchWorld** worlds = self.worlds()
        cdef BatchWorld* world
        cdef int index
        for i in range(rows.shape[0]):
            if not self.is_active[rows[i]]:
                continue
            world = worlds[rows[i]]
            for j in range(indices.shape[0]):
                index = indices[j]
                if kind == MOTOR:
                    engine.set_motor(
                        world, index,
                        <float>first[i, j, 0] if has_first else world.joints[index].motor_speed,
                        <float>second[i, j, 0] if has_second else world.joints[index].motor_strength,
                    )
                elif kind == FORCE and has_second:
                    engine.apply_force(
                        world, index, vector_at(first, i, j), vector_at(second, i, j), wake
                    )
                elif kind == FORCE:
                    engine.apply_force_to_center(world, index, vector_at(first, i, j), wake)
                elif kind == IMPULSE:
                    engine.apply_linear_impulse(
                        world, index, vector_at(first, i, j),
                        vector_at(second, i, j) if has_second else world.bodies[index].center, wake
                    )
                elif kind == TORQUE:
                    engine.apply_torque(world, index, <float>first[i, j, 0], wake)
                elif kind == ANGULAR_IMPULSE:
                    engine.apply_angular_impulse(world, index, <float>first[i, j, 0], wake)
                elif kind == PLACE:
                    engine.set_transform(
                        world, index,
                        vector_at(first, i, j) if has_first else world.bodies[index].pose.position,
                        <float>second[i, j, 0] if has_second else world.bodies[index].angle,
                    )
                else:
                    if has_first:
                        engine.set_velocity(world, index, vector_at(first, i, j))
                    if has_second:
                        engine.set_spin(world, index, <float>second[i, j, 0])

    def remove(self, const Py_ssize_t[:] rows, const int32_t[::1] indices):
        cdef BatchWorld* world
        cdef Py_ssize_t i, j
        cdef int known
        for i in range(rows.shape[0]):
            if self.is_active[rows[i]]:
                world = self.sound(rows[i])
                known = world.event_count
                for j in range(indices.shape[0]):
                    engine.remove_body(world, indices[j], True)
                self.log_events(rows[i], world, known)


include "_contacts.pxi"
include "_saving.pxi"
