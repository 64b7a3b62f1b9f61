# cython: language_level=3
# distutils: language=c++
"""The world, its bodies, fixtures and joints, under pybox2d's names. See bodies.pyi."""

from leakfree_envs.engines.batch._engine cimport BatchBody, BatchFixture, BatchJoint, BatchVec
from leakfree_envs.envs.runner._batch cimport Slot, World

from leakfree_envs.envs.arguments import checked, checked_pair
from leakfree_envs.envs.views.values import Live
from leakfree_envs.envs.views.view import View, per_episode, written

cdef tuple DENSITIES = (1e-6, 1e6)


cdef World world_of(view) except *:
    """Get it after the arguments are checked, since that can run a user's code."""
    cdef Slot slot = view._slot
    if view._episode != slot.env.episode:
        raise view._over()
    return slot.world()


cdef BatchBody* body_of(view, int index) except NULL:
    return &world_of(view).state.bodies[index]


cdef finish(view):
    """Box2D's exceptions, such as an interrupt, wait in its mirror."""
    mirror = (<Slot>view._slot).batch.box2d
    if mirror is not None:
        mirror.raise_failure()


cdef was_written(view):
    cdef World world = world_of(view)
    world.engine.written(world.state)
    finish(view)


cdef BatchVec pair(str name, value) except *:
    cdef BatchVec vector
    vector.x, vector.y = checked_pair(name, value)
    return vector


cdef plain(view, BatchVec vector):
    return view._host.vector(vector.x, vector.y)


cdef BatchVec rotated(BatchVec v, float sin, float cos) noexcept:
    return BatchVec(cos * v.x - sin * v.y, sin * v.x + cos * v.y)


cdef enum:
    POSITION, VELOCITY, CENTER, LOCAL_CENTER


cdef BatchVec* place_of(vector) except NULL:
    index, which = vector._index
    cdef BatchBody* body = body_of(vector, index)
    if which == POSITION or which == VELOCITY:
        return &body.pose.position if which == POSITION else &body.velocity
    return &body.center if which == CENTER else &body.local_center


class VectorView(Live):
    __slots__ = ()

    _plain_type = property(lambda self: self._host.vector)

    # These three are only quicker than what Live would do.
    x = property(lambda self: place_of(self).x)
    y = property(lambda self: place_of(self).y)

    def __iter__(self):
        if self._is_over:
            return super().__iter__()
        cdef BatchVec* place = place_of(self)
        return iter((place.x, place.y))

    def __reduce_ex__(self, protocol):
        return self._plain_type, tuple(self)

    def _read(self):
        return plain(self, place_of(self)[0])

    def _write(self, value):
        if self._index[1] in (CENTER, LOCAL_CENTER):
            raise TypeError(f"{written(self._path)} cannot be changed: assign the body's position")
        cdef BatchVec vector = pair(self._path[-1], value)
        place_of(self)[0] = vector
        was_written(self)

    def _over(self):
        return ReferenceError(
            f"this {written(self._path)} moved with a body whose episode is over: "
            "to keep such a vector, take its copy()"
        )


class FixtureView(View):
    __slots__ = ()
    _stands_for = "b2Fixture"

    @property
    def friction(self):
        return world_of(self).state.fixtures[<int>self._index].friction

    @friction.setter
    def friction(self, value):
        cdef float friction = checked("friction", value, 0)
        cdef BatchFixture* fixture = &world_of(self).state.fixtures[<int>self._index]
        fixture.friction = friction
        was_written(self)

    @property
    def density(self):
        return world_of(self).state.fixtures[<int>self._index].density

    @density.setter
    def density(self, value):
        cdef float density = checked("density", value, 0) and checked("density", value, *DENSITIES)
        cdef BatchFixture* fixture = &world_of(self).state.fixtures[<int>self._index]
        fixture.density = density
        was_written(self)


cdef BatchVec weigh(view) except *:
    cdef World world
    cdef BatchVec found
    with view._host.turn:
        world = world_of(view)
        found = world.engine.weigh(world.state, view._index)
        finish(view)
    return found


class BodyView(View):
    __slots__ = ()
    _stands_for = "b2Body"

    @per_episode
    def position(self):
        return VectorView((self._index, POSITION))

    @position.setter
    def position(self, value):
        cdef BatchVec position = pair("position", value)
        cdef World world = world_of(self)
        cdef int index = self._index
        world.engine.set_transform(world.state, index, position, world.state.bodies[index].angle)
        finish(self)

    @property
    def angle(self):
        return body_of(self, self._index).angle

    @angle.setter
    def angle(self, value):
        cdef float angle = checked("angle", value)
        cdef World world = world_of(self)
        cdef BatchVec position = body_of(self, self._index).pose.position
        world.engine.set_transform(world.state, self._index, position, angle)
        finish(self)

    @per_episode
    def linearVelocity(self):
        return VectorView((self._index, VELOCITY))

    @linearVelocity.setter
    def linearVelocity(self, value):
        cdef BatchVec velocity = pair("linearVelocity", value)
        cdef World world = world_of(self)
        world.engine.set_velocity(world.state, self._index, velocity)
        finish(self)

    @property
    def angularVelocity(self):
        return body_of(self, self._index).spin

    @angularVelocity.setter
    def angularVelocity(self, value):
        cdef float spin = checked("angularVelocity", value)
        cdef World world = world_of(self)
        world.engine.set_spin(world.state, self._index, spin)
        finish(self)

    @property
    def linearDamping(self):
        return body_of(self, self._index).linear_damping

    @linearDamping.setter
    def linearDamping(self, value):
        cdef float damping = checked("linearDamping", value, 0)
        body_of(self, self._index).linear_damping = damping
        was_written(self)

    @property
    def angularDamping(self):
        return body_of(self, self._index).angular_damping

    @angularDamping.setter
    def angularDamping(self, value):
        cdef float damping = checked("angularDamping", value, 0)
        body_of(self, self._index).angular_damping = damping
        was_written(self)

    @property
    def awake(self):
        return body_of(self, self._index).awake != 0

    @awake.setter
    def awake(self, bint awake):
        cdef World world = world_of(self)
        world.engine.set_awake(world.state, self._index, awake)
        finish(self)

    @per_episode
    def worldCenter(self):
        return VectorView((self._index, CENTER))

    @per_episode
    def localCenter(self):
        return VectorView((self._index, LOCAL_CENTER))

    @property
    def mass(self):
        return weigh(self).x

    @property
    def inertia(self):
        return weigh(self).y

    @per_episode
    def fixtures(self):
        cdef World world = world_of(self)
        cdef int i
        bodies = [world.state.fixtures[i].body for i in range(world.state.fixture_count)]
        return [FixtureView(index) for index, body in enumerate(bodies) if body == self._index]

    def GetWorldVector(self, localVector):
        cdef BatchVec vector = pair("the vector", localVector)
        cdef BatchBody* body = body_of(self, self._index)
        return plain(self, rotated(vector, body.pose.sin, body.pose.cos))

    def GetLocalVector(self, worldVector):
        cdef BatchVec vector = pair("the vector", worldVector)
        cdef BatchBody* body = body_of(self, self._index)
        return plain(self, rotated(vector, -body.pose.sin, body.pose.cos))

    def GetWorldPoint(self, localPoint):
        cdef BatchVec arm = pair("the point", localPoint)
        cdef BatchBody* body = body_of(self, self._index)
        arm = rotated(arm, body.pose.sin, body.pose.cos)
        return plain(self, BatchVec(arm.x + body.pose.position.x, arm.y + body.pose.position.y))

    def GetLocalPoint(self, worldPoint):
        cdef BatchVec arm = pair("the point", worldPoint)
        cdef BatchBody* body = body_of(self, self._index)
        arm = BatchVec(arm.x - body.pose.position.x, arm.y - body.pose.position.y)
        return plain(self, rotated(arm, -body.pose.sin, body.pose.cos))

    def ApplyForce(self, force, point, bint wake):
        cdef BatchVec push = pair("force", force), at = pair("point", point)
        cdef World world = world_of(self)
        world.engine.apply_force(world.state, self._index, push, at, wake)
        finish(self)

    def ApplyForceToCenter(self, force, bint wake):
        cdef BatchVec push = pair("force", force)
        cdef World world = world_of(self)
        world.engine.apply_force_to_center(world.state, self._index, push, wake)
        finish(self)

    def ApplyTorque(self, torque, bint wake):
        cdef float twist = checked("torque", torque)
        cdef World world = world_of(self)
        world.engine.apply_torque(world.state, self._index, twist, wake)
        finish(self)

    def ApplyLinearImpulse(self, impulse, point, bint wake):
        cdef BatchVec push = pair("impulse", impulse), at = pair("point", point)
        cdef World world = world_of(self)
        world.engine.apply_linear_impulse(world.state, self._index, push, at, wake)
        finish(self)

    def ApplyAngularImpulse(self, impulse, bint wake):
        cdef float twist = checked("impulse", impulse)
        cdef World world = world_of(self)
        world.engine.apply_angular_impulse(world.state, self._index, twist, wake)
        finish(self)

    def ResetMassData(self):
        if not any(fixture.density for fixture in self.fixtures):
            raise ValueError("a body needs a fixture whose density isn't 0")
        cdef World world = world_of(self)
        cdef bint has_mass = world.engine.reset_mass(world.state, self._index)
        finish(self)
        if not has_mass:
            raise ValueError("a body's fixtures must leave it some mass")


cdef BatchJoint* joint_of(view) except NULL:
    return &world_of(view).state.joints[<int>view._index]


cdef set_motor(view, float speed, float max_torque):
    cdef World world = world_of(view)
    world.engine.set_motor(world.state, view._index, speed, max_torque)
    finish(view)


class JointView(View):
    __slots__ = ()
    _stands_for = "b2RevoluteJoint"

    @property
    def angle(self):
        return world_of(self).joint_angle(self._index)

    @property
    def speed(self):
        return world_of(self).joint_speed(self._index)

    @property
    def motorSpeed(self):
        return joint_of(self).motor_speed

    @motorSpeed.setter
    def motorSpeed(self, value):
        set_motor(self, checked("motorSpeed", value), self.maxMotorTorque)

    @property
    def maxMotorTorque(self):
        return joint_of(self).motor_strength

    @maxMotorTorque.setter
    def maxMotorTorque(self, value):
        set_motor(self, self.motorSpeed, checked("maxMotorTorque", value, 0))


class GroundFixtureView(View):
    __slots__ = ()
    _stands_for = "b2Fixture"

    @property
    def friction(self):
        cdef World world
        with self._host.turn:
            world = world_of(self)
            friction = world.engine.ground_friction(world.state, self._index[0])
            finish(self)
        return friction

    @friction.setter
    def friction(self, value):
        cdef float friction = checked("friction", value, 0)
        cdef World world = world_of(self)
        world.engine.set_ground_friction(world.state, self._index[0], friction)
        finish(self)

    @per_episode
    def shape(self):
        return ShapeView(self._index[1])


class ShapeView(View):
    __slots__ = ()
    _stands_for = property(lambda self: f"b2{'Edge' if len(self._index) == 2 else 'Polygon'}Shape")

    @per_episode
    def vertices(self):
        corners = [tuple(self._host.vector(*corner)) for corner in self._index]
        return corners if len(corners) == 2 else hull_of(corners)


def hull_of(list corners):
    """In Box2D's order: anticlockwise from the rightmost, or the lower of two."""
    hull = [max([(x, -y, (x, y)) for x, y in corners])[2]]
    for _ in corners:
        (x, y), best = hull[-1], None
        for other in corners:
            if other != (x, y) and (
                best is None or (best[0] - x) * (other[1] - y) < (best[1] - y) * (other[0] - x)
            ):
                best = other
        if best == hull[0]:
            break
        hull.append(best)
    return hull
