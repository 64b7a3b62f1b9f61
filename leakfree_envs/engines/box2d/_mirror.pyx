# cython: language_level=3
# distutils: language=c++
"""The real Box2D behind the batch engine's interface, so that a task's rules run on either.

Tasks and views read a struct that mirrors the world, and their calls arrive at the functions below.
Those can't raise, so the first exception is kept for `raise_failure`, and later calls do nothing.
"""

from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport hypot, isfinite
from libc.string cimport memcpy
from libcpp.vector cimport vector

from leakfree_envs.engines.batch._engine cimport *
from leakfree_envs.engines.box2d._motion cimport Motion

from leakfree_envs.engines.box2d import assembly

cdef object GroundShape = assembly.GroundShape
cdef double STRAY_LIMIT = assembly.STRAY_LIMIT


cdef struct OwnedWorld:
    BatchWorld world
    void* mirror


cdef class Mirror:
    cdef readonly object assembly
    cdef OwnedWorld owned
    cdef object scope, kit, failure, step_world
    cdef list ground, bodies, motions, joints, contacts
    cdef vector[BatchBody] body_list
    cdef vector[BatchFixture] fixture_list
    cdef vector[BatchJoint] joint_list
    cdef vector[BatchEvent] events
    cdef vector[int] touches
    cdef bint has_sensors
    cdef vector[BatchVec] laid_around

    def __cinit__(self, scope, kit):
        self.scope, self.kit, self.owned.mirror = scope, kit, <void*>self

    def capsules(self):
        return (
            PyCapsule_New(&engine, "BatchEngine", NULL),
            PyCapsule_New(&self.owned.world, "BatchWorld", NULL),
        )

    def raise_failure(self):
        if self.failure is not None:
            try:
                raise self.failure
            finally:
                self.failure = None

    cdef void refresh(self) noexcept:
        cdef BatchBody* body = self.owned.world.bodies
        cdef Motion motion
        for motion in self.motions:
            memcpy(&body.pose, motion.pose, sizeof(BatchPose))
            body.velocity.x, body.velocity.y = motion.velocity.x, motion.velocity.y
            body.spin, body.awake = motion.velocity.spin, motion.awake()
            body.angle, body.center = motion.sweep.angle, BatchVec(motion.sweep.x, motion.sweep.y)
            body.local_center = BatchVec(motion.sweep.local_x, motion.sweep.local_y)
            body += 1

    cdef void fail(self, error) noexcept:
        self.owned.world.fault, self.failure = BATCH_BAD_LAYOUT, error

    cdef start(self, gravity):
        self.assembly = assembly.Assembly(self.scope, self.kit, gravity)
        self.scope, self.step_world = None, self.assembly.world.Step
        self.bodies, self.contacts = self.assembly.bodies, self.assembly.events
        self.ground, self.motions, self.joints = [], [], []

    cdef add_ground(self, BatchFixture material, corners):
        shape = (material.body, corners, material.friction, material.sensor != 0)
        self.ground.append(tuple.__new__(GroundShape, shape))
        self.owned.world.ground_count += 1

    cdef add_body(self, position, float angle):
        if not self.motions:
            self.has_sensors = self.assembly.add_ground(self.ground)
            self.ground = None
        self.body_list.resize(len(self.motions) + 1)
        self.touches.push_back(0)
        self.owned.world.bodies = self.body_list.data()
        self.motions.append(Motion(self.assembly.add_body(position, angle)))
        self.owned.world.body_count += 1
        self.refresh()

    cdef add_fixture(self, BatchFixture material, str kind, tuple size):
        cdef BatchWorld* world = &self.owned.world
        self.assembly.add_fixture(kind, size, material.density, material.friction)
        self.fixture_list.push_back(material)
        world.fixtures = self.fixture_list.data()
        world.fixture_count += 1
        self.refresh()

    cdef add_hinge(self, const BatchJointDef* given):
        cdef BatchWorld* world = &self.owned.world
        self.joint_list.resize(world.joint_count + 1)
        world.joints = self.joint_list.data()
        cdef BatchJoint* joint = &world.joints[world.joint_count]
        joint.body_a, joint.body_b = given.body_a, given.body_b
        joint.lower, joint.upper = given.lower, given.upper
        joint.rest = world.bodies[joint.body_b].angle - world.bodies[joint.body_a].angle
        hinge = self.assembly.add_hinge(
            (joint.body_a, joint.body_b),
            (pair(given.anchor_a), pair(given.anchor_b)),
            (joint.rest, joint.lower, joint.upper),
        )
        hinge.motorSpeed = joint.motor_speed = given.motor_speed
        hinge.maxMotorTorque = joint.motor_strength = given.motor_strength
        self.joints.append(hinge)
        world.joint_count += 1

    cdef set_motor(self, int index, float speed, float max_torque):
        cdef BatchJoint* joint = &self.owned.world.joints[index]
        hinge = self.joints[index]
        hinge.motorSpeed = joint.motor_speed = speed
        if max_torque != joint.motor_strength:
            hinge.maxMotorTorque = joint.motor_strength = max_torque
        self.owned.world.bodies[joint.body_a].awake = True
        self.owned.world.bodies[joint.body_b].awake = True

    cdef take_written(self):
        cdef BatchWorld* world = &self.owned.world
        cdef BatchBody* body = world.bodies
        cdef BatchFixture* material = world.fixtures
        cdef Motion motion
        self.assembly.world.gravity = pair(world.gravity)
        for motion, real in zip(self.motions, self.bodies):
            motion.pose.x, motion.pose.y = body.pose.position.x, body.pose.position.y
            motion.velocity.x, motion.velocity.y = body.velocity.x, body.velocity.y
            real.linearDamping, real.angularDamping = body.linear_damping, body.angular_damping
            body += 1
        for real in self.assembly.fixtures:
            real.density, real.friction = material.density, material.friction
            material += 1

    cdef lay_sensors(self):
        cdef BatchWorld* world = &self.owned.world
        cdef BatchVec here, there
        cdef bint covered
        for i in range(world.body_count):
            here, covered = world.bodies[i].pose.position, False
            for there in self.laid_around:
                covered = covered or hypot(here.x - there.x, here.y - there.y) < STRAY_LIMIT
            if not covered:
                self.assembly.lay_sensors_near(pair(here))
                if self.laid_around.size() == <size_t>world.body_count:
                    self.laid_around.erase(self.laid_around.begin())
                self.laid_around.push_back(here)

    cdef step(self):
        cdef BatchWorld* world = &self.owned.world
        cdef BatchEvent event
        if self.has_sensors:
            self.lay_sensors()
        self.step_world(world.time_step, world.velocity_iterations, world.position_iterations)
        self.refresh()
        self.events.clear()
        event.other = -1
        if self.contacts:
            for event.body, event.fixture, event.ground, event.began in self.contacts:
                self.events.push_back(event)
                self.touches[event.body] += 1 if event.began else -1
            self.contacts.clear()
        world.events, world.event_count = self.events.data(), self.events.size()
        cdef BatchBody* body
        for i in range(world.body_count):
            body = &world.bodies[i]
            if not isfinite(<double>body.pose.position.x + body.pose.position.y + body.angle
                            + body.velocity.x + body.velocity.y + body.spin):
                world.fault = BATCH_DIVERGED


cdef inline tuple pair(BatchVec vector):
    return vector.x, vector.y


cdef inline Mirror mirror_of(BatchWorld* world):
    return <Mirror>(<OwnedWorld*>world).mirror


cdef list points(const BatchVec* corners, int count):
    return [pair(corners[i]) for i in range(count)]


cdef void clear(BatchWorld* world, const BatchSettings* settings) noexcept:
    world.gravity, world.time_step = settings.gravity, settings.time_step
    world.velocity_iterations = settings.velocity_iterations
    world.position_iterations = settings.position_iterations
    try:
        mirror_of(world).start(pair(settings.gravity))
    except BaseException as error:
        mirror_of(world).fail(error)


cdef void add_body(BatchWorld* world, const BatchBodyDef* body) noexcept:
    try:
        if body.is_ground:
            world.ground_body_count += 1
        elif not world.fault:
            mirror_of(world).add_body(pair(body.position), body.angle)
    except BaseException as error:
        mirror_of(world).fail(error)


cdef void add_fixture(BatchWorld* world, const BatchFixtureDef* part, const BatchVec* at) noexcept:
    cdef Mirror mirror = mirror_of(world)
    try:
        if world.fault:
            return
        if part.fixture.body < 0:
            mirror.add_ground(part.fixture, points(at, part.point_count))
        elif part.kind == BATCH_BOX:
            mirror.add_fixture(part.fixture, "box", pair(part.size))
        else:
            mirror.add_fixture(part.fixture, "polygon", (points(at, part.point_count),))
    except BaseException as error:
        mirror.fail(error)


cdef void add_joint(BatchWorld* world, const BatchJointDef* joint) noexcept:
    try:
        if not world.fault:
            mirror_of(world).add_hinge(joint)
    except BaseException as error:
        mirror_of(world).fail(error)


cdef void on_body(BatchWorld* world, int body, str method, tuple arguments) noexcept:
    cdef Mirror mirror = mirror_of(world)
    try:
        if not world.fault:
            getattr(mirror.bodies[body], method)(*arguments)
            mirror.refresh()
    except BaseException as error:
        mirror.fail(error)


cdef void apply_force(BatchWorld* world, int body, BatchVec force, BatchVec at, int wake) noexcept:
    on_body(world, body, "ApplyForce", (pair(force), pair(at), wake != 0))


cdef void apply_force_to_center(BatchWorld* world, int body, BatchVec force, int wake) noexcept:
    on_body(world, body, "ApplyForceToCenter", (pair(force), wake != 0))


cdef void apply_torque(BatchWorld* world, int body, float torque, int wake) noexcept:
    on_body(world, body, "ApplyTorque", (torque, wake != 0))


cdef void apply_linear_impulse(
    BatchWorld* world, int body, BatchVec impulse, BatchVec at, int wake
) noexcept:
    on_body(world, body, "ApplyLinearImpulse", (pair(impulse), pair(at), wake != 0))


cdef void apply_angular_impulse(BatchWorld* world, int body, float impulse, int wake) noexcept:
    on_body(world, body, "ApplyAngularImpulse", (impulse, wake != 0))


cdef void set_transform(BatchWorld* world, int body, BatchVec position, float angle) noexcept:
    on_body(world, body, "__setattr__", ("transform", (pair(position), angle)))


cdef void set_velocity(BatchWorld* world, int body, BatchVec velocity) noexcept:
    on_body(world, body, "__setattr__", ("linearVelocity", pair(velocity)))


cdef void set_spin(BatchWorld* world, int body, float spin) noexcept:
    on_body(world, body, "__setattr__", ("angularVelocity", spin))


cdef void set_awake(BatchWorld* world, int body, int awake) noexcept:
    on_body(world, body, "__setattr__", ("awake", awake != 0))


cdef int reset_mass(BatchWorld* world, int body) noexcept:
    on_body(world, body, "ResetMassData", ())
    return not world.fault


cdef BatchVec weigh(BatchWorld* world, int index) noexcept:
    try:
        body = mirror_of(world).bodies[index]
        return BatchVec(body.mass, body.inertia)
    except BaseException as error:
        mirror_of(world).fail(error)


cdef float ground_friction(BatchWorld* world, int ground) noexcept:
    try:
        return mirror_of(world).assembly.ground(ground).friction
    except BaseException as error:
        mirror_of(world).fail(error)


cdef void set_ground_friction(BatchWorld* world, int ground, float friction) noexcept:
    try:
        mirror_of(world).assembly.ground(ground).friction = friction
    except BaseException as error:
        mirror_of(world).fail(error)


cdef void written(BatchWorld* world) noexcept:
    try:
        mirror_of(world).take_written()
    except BaseException as error:
        mirror_of(world).fail(error)


cdef unsigned touching(const BatchWorld* world) noexcept:
    cdef Mirror mirror = mirror_of(<BatchWorld*>world)
    cdef unsigned bodies = 0
    cdef int body
    for body in range(world.body_count):
        bodies |= <unsigned>(mirror.touches[body] > 0) << body
    return bodies


cdef void set_motor(BatchWorld* world, int joint, float speed, float max_torque) noexcept:
    try:
        if not world.fault:
            mirror_of(world).set_motor(joint, speed, max_torque)
    except BaseException as error:
        mirror_of(world).fail(error)


cdef void step(BatchWorld* const* worlds, size_t count, BatchScratch* scratch) noexcept with gil:
    try:
        if not worlds[0].fault:
            mirror_of(worlds[0]).step()
    except BaseException as error:
        mirror_of(worlds[0]).fail(error)


cdef BatchEngine engine  # as much as the tasks use: one figure on plain ground
engine.clear, engine.add_body = clear, add_body
engine.add_fixture, engine.add_joint = add_fixture, add_joint
engine.apply_force_to_center, engine.apply_torque = apply_force_to_center, apply_torque
engine.apply_linear_impulse, engine.set_motor = apply_linear_impulse, set_motor
engine.apply_force, engine.apply_angular_impulse = apply_force, apply_angular_impulse
engine.set_transform, engine.set_velocity, engine.set_spin = set_transform, set_velocity, set_spin
engine.set_awake, engine.reset_mass, engine.weigh = set_awake, reset_mass, weigh
engine.ground_friction, engine.set_ground_friction = ground_friction, set_ground_friction
engine.written, engine.touching, engine.step = written, touching, step
