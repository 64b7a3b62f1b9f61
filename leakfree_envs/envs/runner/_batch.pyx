# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
# distutils: language=c++
"""Python's way into a batch of envs, and into one of them. See _batch.pyi."""

from cpython.buffer cimport PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from leakfree_envs.engines.batch._engine cimport (
    BATCH_CROWDED, BATCH_DIVERGED, BATCH_NO_MEMORY, Storage, get_engine
)

import os

import numpy as np
from gymnasium.error import ClosedEnvironmentError, ResetNeeded

from leakfree_envs.envs.actions import BadAction, continuous_action, discrete_action

cdef object ndarray = np.ndarray, new_array = np.empty, getpid = os.getpid
cdef object FLAG = np.dtype(np.bool_), BYTE = np.dtype(np.int8)
cdef tuple REWARD_TYPES = (float, np.float16, np.float32, np.float64)  # by Precision
cdef tuple PLAIN_NUMBERS = (float, int, type(True))
cdef size_t WORTH_THE_GIL = 1024  # an observation of more bytes than this is a picture

include "_actions.pxi"
include "_slot.pxi"

SNAPSHOT_FORMAT = LATEST_FORMAT


cdef OwnedTask own_task(Task* task, tuple shape, dtype):
    """Hand a new task to Python, with the shape and type of its observations."""
    cdef OwnedTask owner = OwnedTask.__new__(OwnedTask)
    owner.task.reset(task)
    owner.shape, owner.dtype = shape, np.dtype(dtype)
    if new_array(shape, dtype).nbytes != task.observation_bytes():
        raise ValueError(f"the task does not observe {shape} of {dtype}")
    return owner


cdef class OwnedTask:
    pass


cdef void* data_of(array) except? NULL:
    """Where a new array keeps its data. Nobody else has it yet, so it stays there."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_WRITABLE)
    cdef void* data = buffer.buf
    PyBuffer_Release(&buffer)
    return data


cdef void* add_array(dict arrays, str name, tuple shape, dtype) except? NULL:
    arrays[name] = array = new_array(shape, dtype)
    return data_of(array)


cdef class Batch:
    def __cinit__(self, OwnedTask task not None, Py_ssize_t count):
        if not task.task or count < 1:
            raise ValueError("a batch needs a task, and at least one env")
        self.native = new Envs(task.task.get()[0], count)
        self.shape, self.dtype = task.shape, task.dtype
        self.rows_shape = (count, *self.shape)
        self.count, self.generators = count, [(None, None)] * count
        self.seeds, self.env_of_generator = [None] * count, {}
        self.terms = task.task.get().reward_terms().decode().split()
        self.endings = [*task.task.get().endings().decode().split(), "time_limit"]
        cdef const char* key = task.task.get().info_key()
        self.info_key = key.decode() if key else None

    def __dealloc__(self):
        if self.native:
            self.leave_parents_threads()
            del self.native

    def slot(self, Py_ssize_t index):
        return Slot(self, index)

    def use_storage(self, Storage storage not None):
        if storage.world_count <= self.count or storage.scratch_count < 1:
            raise ValueError("the storage needs a world for each env, a spare one and a scratch")
        self.stop()
        self.native.use(get_engine(), storage.worlds, storage.scratches, storage.scratch_count)
        self.storage, self.spare = storage, storage.worlds[self.count]
        self.threaded, self.process = storage.scratch_count > 1, getpid()

    def use_box2d(self, mirror):
        if self.count != 1:
            raise ValueError("Box2D steps one env at a time")
        engine, world = mirror.capsules()
        cdef BatchWorld* state = <BatchWorld*>PyCapsule_GetPointer(world, "BatchWorld")
        cdef BatchScratch* no_scratch = NULL
        self.stop()
        self.native.use(
            <const BatchEngine*>PyCapsule_GetPointer(engine, "BatchEngine"), &state, &no_scratch, 1
        )
        self.box2d = mirror

    def stop(self):
        if self.released:
            return
        self.require_idle()
        self.leave_parents_threads()
        self.native.stop()
        self.storage = self.box2d = None
        self.spare = NULL

    def release(self):
        self.stop()
        self.native.release()
        self.released, self.generators, self.env_of_generator = True, [], {}

    @property
    def has_storage(self):
        return self.storage is not None

    def reset(self, const uint8_t[::1] chosen not None, bint observe_all):
        self.require_idle()
        if self.storage is None or chosen.shape[0] != self.count:
            raise ValueError("a reset needs storage, and a flag for each env")
        cdef Py_ssize_t i
        for i in range(self.count):
            if observe_all and not chosen[i]:
                self.require_running(i)
            elif chosen[i] and not self.native.envs[i].random.bits:
                raise ValueError(f"env {i} has no random generator")
        observations = new_array(self.rows_shape, self.dtype)
        cdef uint8_t* rows = <uint8_t*>data_of(observations)
        self.leave_parents_threads()
        self.busy = True
        try:
            with nogil:
                self.native.reset(<const bool*>&chosen[0], observe_all, rows)
        finally:
            self.busy = False
        for i in range(self.count):
            if chosen[i]:
                self.report_failure(i)
        return observations

    def step(self, actions, bint autoreset, bint same_step):
        cdef Results results
        count = self.count
        observations = new_array(self.rows_shape, self.dtype)
        finals = new_array(self.rows_shape, self.dtype) if same_step else None
        rewards, infos = new_array(count, DOUBLE), new_array(count, BYTE)
        terminated, truncated = new_array(count, FLAG), new_array(count, FLAG)
        results.observations = <uint8_t*>data_of(observations)
        results.final_observations = <uint8_t*>data_of(finals) if same_step else NULL
        results.rewards, results.infos = <double*>data_of(rewards), <int8_t*>data_of(infos)
        results.terminated = <bool*>data_of(terminated)
        results.truncated = <bool*>data_of(truncated)

        cdef Py_ssize_t i
        self.require_idle()
        for i in range(self.count):
            self.require_running(i)
            if self.native.envs[i].ended and not autoreset:
                raise ResetNeeded(
                    f"env {i} has ended, and autoreset is disabled: "
                    'call reset(options={"reset_mask": ...}) first'
                )
        self.busy = True  # from here, since reading an action can run Python code
        try:
            self.take_actions(actions)
            self.leave_parents_threads()
            with nogil:
                self.native.step(results)
        finally:
            self.busy = False
        cdef bint informed = False
        ended = []
        for i in range(self.count):
            self.report_failure(i)
            informed = informed or results.infos[i] >= 0
            if same_step and (results.terminated[i] or results.truncated[i]):
                ended.append((i, finals[i].copy()))
        return observations, rewards, terminated, truncated, infos if informed else None, ended

    def readings(self, bint final):
        return self.read(0, self.count, final)

    cdef dict read(self, Py_ssize_t first, Py_ssize_t count, bint final):
        self.require_idle()
        self.require_running(first)
        cdef Readings out
        out.bodies = self.native.envs[first].world.state.body_count
        out.terms, out.endings = len(self.terms), len(self.endings) - 1
        each_body, each_joint = (count, out.bodies), (count, out.bodies - 1)
        pairs = (count, out.bodies, 2)
        found = {}
        out.position = <BatchVec*>add_array(found, "position", pairs, SINGLE)
        out.angle = <float*>add_array(found, "angle", each_body, SINGLE)
        out.velocity = <BatchVec*>add_array(found, "linear_velocity", pairs, SINGLE)
        out.spin = <float*>add_array(found, "angular_velocity", each_body, SINGLE)
        out.touching = <bool*>add_array(found, "contact", each_body, FLAG)
        out.joint_angle = <float*>add_array(found, "joint_angle", each_joint, SINGLE)
        out.joint_speed = <float*>add_array(found, "joint_speed", each_joint, SINGLE)
        out.reward_terms = <double*>add_array(found, "reward_terms", (out.terms, count), DOUBLE)
        out.ended = <bool*>add_array(found, "endings", (out.endings + 1, count), FLAG)
        self.require_idle()  # making an array can run the collector, and so any code
        cdef Py_ssize_t i
        for i in range(first, first + count):
            self.require_running(i)
        self.native.read(first, count, final, out)
        for key, names in (("reward_terms", self.terms), ("endings", self.endings)):
            rows = found[key]
            found[key] = {name: rows[i] for i, name in enumerate(names)}
        return found

    cdef int take_actions(self, actions) except -1:
        if isinstance(actions, ndarray) or not isinstance(actions, (list, tuple)):
            actions = np.asarray(actions)
            if actions.dtype.kind in "iu" and actions.ndim == 1:
                actions = actions.astype(WHOLE, copy=False)
            if take_rows(self.native, actions):
                return 0
            if actions.ndim == 0:
                raise BadAction(f"there must be an action for each env, not just {actions!r}")
        if len(actions) != self.count:
            raise BadAction(f"there must be {self.count} actions, one for each env, "
                            f"not {len(actions)}")
        cdef Py_ssize_t i
        for i in range(self.count):
            try:
                take_action(&self.native.envs[i], actions[i])
            except BadAction as error:
                raise BadAction(f"env {i}: {error}") from None
        return 0

    cdef int require_idle(self) except -1:
        if self.busy:
            raise RuntimeError("another thread is in the middle of a call on this env")
        if self.released:
            raise ClosedEnvironmentError("the vector that this env is part of was closed")
        return 0

    cdef int require_running(self, Py_ssize_t index) except -1:
        if not self.native.envs[index].running:
            name = "the env" if self.count == 1 else f"env {index}"
            raise ResetNeeded(f"{name} has no episode: call reset() first")
        return 0

    cdef int leave_parents_threads(self) except -1:
        if self.threaded and (process := getpid()) != self.process:
            self.native.forget_threads()
            self.process = process
        return 0

    cdef int report_failure(self, Py_ssize_t index) except -1:
        cdef Env* env = &self.native.envs[index]
        if env.running:
            return 0
        if self.box2d is not None:
            self.box2d.raise_failure()
        name = "the env" if self.count == 1 else f"env {index}"
        if env.world.state.fault == BATCH_NO_MEMORY:
            raise MemoryError(f"no memory is left for the world of {name}")
        if env.world.state.fault == BATCH_DIVERGED:
            raise FloatingPointError(
                f"the motion of {name} is no longer finite: its physics or pushes are too "
                "extreme. Its episode is over: call reset()"
            )
        if env.world.state.fault == BATCH_CROWDED:
            raise RuntimeError(
                f"the bodies of {name} are near more of the ground than the engine can hold: "
                "one was moved too far at once. Its episode is over: call reset()"
            )
        raise ValueError(f"the world of {name} cannot be built")
