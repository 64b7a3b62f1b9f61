# The batch engine for other kernels, in C or C++. engine.h explains each field and function.

cimport cython
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t


cdef extern from "leakfree_envs/engines/batch/engine.h" nogil:
    enum:
        BATCH_MAX_BODIES
        BATCH_MAX_FIXTURES
        BATCH_MAX_JOINTS
        BATCH_MAX_CORNERS
        BATCH_MAX_GROUND
        BATCH_MAX_PAIRS
        BATCH_MAX_ITERATIONS

    ctypedef struct BatchVec:
        float x, y

    ctypedef struct BatchPose:
        BatchVec position
        float sin, cos

    ctypedef struct BatchSettings:
        BatchVec gravity
        float time_step
        int32_t velocity_iterations, position_iterations

    ctypedef struct BatchBodyDef:
        int32_t is_ground
        BatchVec position
        float angle

    ctypedef struct BatchFixture:
        int32_t body
        float density, friction
        uint16_t sensor

    enum:
        BATCH_CIRCLE
        BATCH_EDGE
        BATCH_POLYGON
        BATCH_BOX

    ctypedef struct BatchFixtureDef:
        BatchFixture fixture
        int32_t kind, first_point, point_count
        BatchVec size

    ctypedef struct BatchJointDef:
        int32_t body_a, body_b
        BatchVec anchor_a, anchor_b
        float lower, upper, motor_speed, motor_strength

    ctypedef struct BatchBody:
        BatchPose pose
        BatchVec velocity
        float spin, angle
        BatchVec center, local_center
        float mass, central_inertia, linear_damping, angular_damping
        int32_t awake
        uint8_t removed

    ctypedef struct BatchJoint:
        int16_t body_a, body_b
        float rest, lower, upper, motor_speed, motor_strength
        uint8_t kind

    ctypedef struct BatchEvent:
        int32_t body, fixture, ground, other, began

    ctypedef struct BatchContact:
        int32_t fixture, other

    ctypedef struct BatchHit:
        float fraction
        BatchVec normal
        int32_t fixture

    ctypedef enum BatchFault:
        BATCH_SOUND
        BATCH_BAD_LAYOUT
        BATCH_NO_MEMORY
        BATCH_DIVERGED
        BATCH_CROWDED

    ctypedef struct BatchWorld:
        BatchVec gravity
        float time_step
        int32_t velocity_iterations, position_iterations, fault
        int32_t body_count, fixture_count, joint_count, ground_body_count, ground_count, event_count
        const BatchEvent* events
        BatchBody* bodies
        BatchJoint* joints
        BatchFixture* fixtures

    ctypedef struct BatchScratch:
        pass

    ctypedef struct BatchEngine:
        BatchWorld* create_world() noexcept
        BatchScratch* create_scratch() noexcept
        void destroy_world(BatchWorld*) noexcept
        void destroy_scratch(BatchScratch*) noexcept

        void clear(BatchWorld*, const BatchSettings*) noexcept
        void add_body(BatchWorld*, const BatchBodyDef*) noexcept
        void add_fixture(BatchWorld*, const BatchFixtureDef*, const BatchVec* points) noexcept
        void add_joint(BatchWorld*, const BatchJointDef*) noexcept
        void remove_body(BatchWorld*, int body, int wake) noexcept

        void apply_force(BatchWorld*, int body, BatchVec force, BatchVec point, int wake) noexcept
        void apply_force_to_center(BatchWorld*, int body, BatchVec force, int wake) noexcept
        void apply_torque(BatchWorld*, int body, float torque, int wake) noexcept
        void apply_linear_impulse(
            BatchWorld*, int body, BatchVec impulse, BatchVec point, int wake
        ) noexcept
        void apply_angular_impulse(BatchWorld*, int body, float impulse, int wake) noexcept
        void set_motor(BatchWorld*, int joint, float speed, float strength) noexcept

        void set_transform(BatchWorld*, int body, BatchVec position, float angle) noexcept
        void set_velocity(BatchWorld*, int body, BatchVec velocity) noexcept
        void set_spin(BatchWorld*, int body, float spin) noexcept
        void set_awake(BatchWorld*, int body, int awake) noexcept
        int reset_mass(BatchWorld*, int body) noexcept
        float ground_friction(BatchWorld*, int ground) noexcept
        void set_ground_friction(BatchWorld*, int ground, float friction) noexcept

        void step(BatchWorld* const* worlds, size_t count, BatchScratch*) noexcept nogil

        size_t save(const BatchWorld*, uint8_t* bytes, size_t capacity) noexcept
        const char* load(BatchWorld*, const uint8_t* bytes, size_t size) noexcept

        BatchVec measure_joint(const BatchWorld*, int joint) noexcept
        size_t contacts(const BatchWorld*, BatchContact*, size_t capacity) noexcept
        void cast_rays(
            const BatchWorld*, const BatchVec* starts, const BatchVec* ends, size_t count,
            unsigned mask, BatchHit*
        ) noexcept
        int outline(const BatchWorld*, int fixture, BatchVec* corners, float* radius) noexcept

        void written(BatchWorld*) noexcept
        BatchVec weigh(BatchWorld*, int body) noexcept
        unsigned touching(const BatchWorld*) noexcept


cdef const BatchEngine* get_engine() noexcept nogil


@cython.final
cdef class Storage:
    cdef BatchWorld** worlds
    cdef BatchScratch** scratches
    cdef readonly Py_ssize_t world_count, scratch_count

    cdef void shrink(self, int worlds, int threads) noexcept
