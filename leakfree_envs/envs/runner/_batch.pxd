# The task interface for Cython. The headers explain it.

from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t
from libcpp cimport bool
from libcpp.memory cimport shared_ptr, unique_ptr
from libcpp.string cimport string
from libcpp.vector cimport vector

from leakfree_envs.engines.batch._engine cimport BatchEngine, BatchScratch, BatchVec, BatchWorld


cdef extern from "leakfree_envs/envs/runner/archive.hpp" namespace "leakfree" nogil:
    cdef cppclass BitGenerator:
        pass

    cdef cppclass Random:
        BitGenerator* bits

    cdef cppclass Point:
        double x, y

    cdef cppclass World:
        const BatchEngine* engine
        BatchWorld* state
        double joint_angle(int index)
        double joint_speed(int index)
        void set_gravity(Point)

    cdef cppclass LevelPart:
        bool given
        vector[double] numbers
        vector[int32_t] corner_counts

    cdef cppclass Level:
        LevelPart& operator[](size_t)
        size_t size()

    cdef enum class Role:
        option
        state
        physics

    cdef cppclass Field:
        const char* name
        Role role
        char type
        size_t width, count
        void* data
        bool is_array
        double lowest, highest

    cdef enum class Precision(uint8_t):
        python
        float16
        float32
        float64

    cdef cppclass Action:
        bool given
        int32_t choice
        double values[4]
        double magnitudes[4]
        Precision precisions[4]

    cdef cppclass ActionSpace:
        int size, choices
        bool may_be_none

    cdef cppclass Outcome:
        double reward
        Precision precision
        bool terminated, truncated
        int8_t info

    cdef cppclass Task:
        unique_ptr[Task] copy() except +
        const char* name()
        ActionSpace action_space()
        size_t observation_bytes()
        const char* info_key()
        const char* reward_terms()
        const char* endings()
        void check(Level&) except +
        Point world_gravity
        void observe(const World&, void* observation) except +

    cdef cppclass Env:
        unique_ptr[Task] task
        World world
        Random random
        ActionSpace space
        Action action
        Outcome outcome
        bool ended, started, running
        uint64_t episode
        shared_ptr[Level] reset_level, autoreset_level
        void begin(bool by_itself) except +
        void stop()

    cdef struct Results:
        uint8_t* observations
        uint8_t* final_observations
        double* rewards
        bool* terminated
        bool* truncated
        int8_t* infos

    cdef struct Readings:
        int bodies, terms, endings
        BatchVec* position
        BatchVec* velocity
        float* angle
        float* spin
        float* joint_angle
        float* joint_speed
        bool* touching
        double* reward_terms
        bool* ended

    cdef cppclass Envs "leakfree::Batch":
        Envs(const Task&, size_t count) except +
        vector[Env] envs
        size_t row_bytes
        void use(const BatchEngine*, BatchWorld**, BatchScratch**, size_t threads) except +
        void stop()
        void release()
        void forget_threads()
        void step_one(Env&) except +
        void reset(const bool* chosen, bool observe_all, uint8_t* observations) except +
        void step(const Results&) except +
        void read(size_t first, size_t count, bool final, const Readings&)

    bool admits(const Field&, double value)
    vector[Field] fields_of(Env&) except +
    Field field_named(Env&, const char* name) except +
    string save(Env&) except +
    void load(Env&, const uint8_t* bytes, size_t size, int format) except +
    void rehearse_load(const Env&, BatchWorld* spare, const uint8_t*, size_t, int format) except +
    const int LATEST_FORMAT "leakfree::Fields::LATEST_FORMAT"


cdef class OwnedTask:
    cdef unique_ptr[Task] task
    cdef tuple shape
    cdef object dtype


cdef OwnedTask own_task(Task* task, tuple shape, dtype)
cdef Precision precision_of(dtype) except *


cdef class CheckedLevel:
    cdef shared_ptr[Level] native
    cdef readonly tuple parts


cdef class Batch:
    cdef Envs* native
    cdef readonly Py_ssize_t count
    cdef readonly object box2d, info_key
    cdef object storage, dtype
    cdef tuple shape, rows_shape
    cdef list generators, seeds, terms, endings
    cdef dict env_of_generator
    cdef BatchWorld* spare
    cdef bint busy, threaded, released
    cdef long process

    cdef int require_idle(self) except -1
    cdef int require_running(self, Py_ssize_t index) except -1
    cdef int leave_parents_threads(self) except -1
    cdef int report_failure(self, Py_ssize_t index) except -1
    cdef int take_actions(self, actions) except -1
    cdef dict read(self, Py_ssize_t first, Py_ssize_t count, bint final)


cdef class Slot:
    cdef readonly Batch batch
    cdef readonly Py_ssize_t index
    cdef Env* env

    cdef Task* task(self) except NULL
    cdef World world(self) except *
