# cython: language_level=3
# distutils: language=c++
"""A world of the batch engine under pybox2d's names, so that views treat both engines alike.

Views check the numbers, and keep no handle: each call asks the slot for a new one.
"""

import functools

from leakfree_envs.stored_names import look_up, public

from libc.math cimport sqrtf

from leakfree_envs.engines.batch._engine cimport BatchBody, BatchEngine, BatchVec, BatchWorld
from leakfree_envs.envs.runner._batch cimport Slot, World


cdef class _Vector:
    cdef public float x, y

    def __reduce__(self):
        return Vector, self.tuple

    def __repr__(self):
        return f"Vector({self.x:g}, {self.y:g})"

    def __len__(self):
        return 2

    def __iter__(self):
        return iter((self.x, self.y))

    def __getitem__(self, index):
        return (self.x, self.y)[index]

    def __setitem__(self, index, value):
        setattr(self, "xy"[index], value)

    def __eq__(self, other):
        try:
            return self.tuple == Vector(*other).tuple and len(other) == 2
        except TypeError:
            return NotImplemented

    def __neg__(self):
        return Vector(-self.x, -self.y)

    def __add__(self, other):
        cdef BatchVec b = pair(other)
        return Vector(self.x + b.x, self.y + b.y)

    def __sub__(self, other):
        cdef BatchVec b = pair(other)
        return Vector(self.x - b.x, self.y - b.y)

    def __mul__(self, float factor):
        return Vector(self.x * factor, self.y * factor)

    def __rmul__(self, float factor):
        return self * factor

    def __truediv__(self, float divisor):
        return Vector(self.x / divisor, self.y / divisor)

    def copy(self):
        return Vector(self.x, self.y)

    def dot(self, other):
        cdef BatchVec b = pair(other)
        return self.x * b.x + self.y * b.y

    def cross(self, other):
        cdef BatchVec b = pair(other)
        return self.x * b.y - self.y * b.x

    def Normalize(self):
        cdef float length = self.length
        if length < 1.1920929e-07:
            return 0.0
        cdef float shrink = <float>1 / length
        self.x, self.y = self.x * shrink, self.y * shrink
        return length

    @property
    def length(self):
        return sqrtf(self.x * self.x + self.y * self.y)

    @property
    def lengthSquared(self):
        return self.x * self.x + self.y * self.y

    @property
    def tuple(self):
        return self.x, self.y


@public("leakfree_envs.envs")
class Vector(_Vector):  # a compiled class can't be given another module
    """Two single-precision numbers, with the arithmetic of Box2D's `b2Vec2`."""

    __slots__ = ()

    def __init__(self, x=0.0, y=0.0):
        self.x, self.y = x, y


__getattr__ = functools.partial(look_up, __name__)


cdef BatchVec pair(numbers) except *:
    cdef BatchVec vector
    vector.x, vector.y = numbers
    return vector


cdef class Handle:
    cdef const BatchEngine* engine
    cdef BatchWorld* world
    cdef int index

    def __cinit__(self, Slot slot not None, int index=0):
        cdef World world = slot.world()
        if slot.batch.box2d is not None:
            raise TypeError("a Box2D world has handles of its own")
        self.engine, self.world, self.index = world.engine, world.state, index

    cdef int require_below(self, int count) except -1:
        if not 0 <= self.index < count:
            raise IndexError(f"the world has no {type(self).__name__} {self.index}")
        return 0


cdef class WorldHandle(Handle):
    cdef Slot slot

    def __cinit__(self, Slot slot):
        self.slot = slot

    def body(self, int index):
        return Body(self.slot, index)

    def fixtures(self, int body):
        indices = range(self.world.fixture_count)
        return [Fixture(self.slot, i) for i in indices if self.world.fixtures[i].body == body]

    def ground(self, int index):
        return Ground(self.slot, index)

    def set_gravity(self, gravity):
        self.world.gravity = pair(gravity)


cdef class Fixture(Handle):
    def __cinit__(self):
        self.require_below(self.world.fixture_count)

    @property
    def density(self):
        return self.world.fixtures[self.index].density

    @density.setter
    def density(self, float density):
        self.world.fixtures[self.index].density = density

    @property
    def friction(self):
        return self.world.fixtures[self.index].friction

    @friction.setter
    def friction(self, float friction):
        self.world.fixtures[self.index].friction = friction


cdef class Ground(Handle):
    def __cinit__(self):
        self.require_below(self.world.ground_count)

    @property
    def friction(self):
        return self.engine.ground_friction(self.world, self.index)

    @friction.setter
    def friction(self, float friction):
        self.engine.set_ground_friction(self.world, self.index, friction)


cdef class Body(Handle):
    cdef BatchBody* body

    def __cinit__(self):
        self.require_below(self.world.body_count)
        self.body = &self.world.bodies[self.index]

    @property
    def position(self):
        return Vector(self.body.pose.position.x, self.body.pose.position.y)

    @position.setter
    def position(self, position):
        self.engine.set_transform(self.world, self.index, pair(position), self.body.angle)

    @property
    def angle(self):
        return self.body.angle

    @angle.setter
    def angle(self, float angle):
        self.engine.set_transform(self.world, self.index, self.body.pose.position, angle)

    @property
    def linearVelocity(self):
        return Vector(self.body.velocity.x, self.body.velocity.y)

    @linearVelocity.setter
    def linearVelocity(self, velocity):
        self.engine.set_velocity(self.world, self.index, pair(velocity))

    @property
    def angularVelocity(self):
        return self.body.spin

    @angularVelocity.setter
    def angularVelocity(self, float spin):
        self.engine.set_spin(self.world, self.index, spin)

    @property
    def linearDamping(self):
        return self.body.linear_damping

    @linearDamping.setter
    def linearDamping(self, float damping):
        self.body.linear_damping = damping

    @property
    def angularDamping(self):
        return self.body.angular_damping

    @angularDamping.setter
    def angularDamping(self, float damping):
        self.body.angular_damping = damping

    @property
    def awake(self):
        return self.body.awake != 0

    @awake.setter
    def awake(self, bint awake):
        self.engine.set_awake(self.world, self.index, awake)

    @property
    def worldCenter(self):
        return Vector(self.body.center.x, self.body.center.y)

    @property
    def localCenter(self):
        return Vector(self.body.local_center.x, self.body.local_center.y)

    @property
    def mass(self):
        return self.body.mass

    @property
    def inertia(self):
        cdef BatchVec c = self.body.local_center
        return self.body.central_inertia + self.body.mass * (c.x * c.x + c.y * c.y)

    def GetWorldVector(self, vector):
        cdef BatchVec v = pair(vector)
        cdef float sin = self.body.pose.sin, cos = self.body.pose.cos
        return Vector(cos * v.x - sin * v.y, sin * v.x + cos * v.y)

    def GetLocalVector(self, vector):
        cdef BatchVec v = pair(vector)
        cdef float sin = self.body.pose.sin, cos = self.body.pose.cos
        return Vector(cos * v.x + sin * v.y, -sin * v.x + cos * v.y)

    def GetWorldPoint(self, point):
        return self.GetWorldVector(point) + self.position

    def GetLocalPoint(self, point):
        return self.GetLocalVector(Vector(*point) - self.position)

    def ApplyForce(self, force, point, bint wake):
        self.engine.apply_force(self.world, self.index, pair(force), pair(point), wake)

    def ApplyForceToCenter(self, force, bint wake):
        self.engine.apply_force_to_center(self.world, self.index, pair(force), wake)

    def ApplyTorque(self, float torque, bint wake):
        self.engine.apply_torque(self.world, self.index, torque, wake)

    def ApplyLinearImpulse(self, impulse, point, bint wake):
        self.engine.apply_linear_impulse(self.world, self.index, pair(impulse), pair(point), wake)

    def ApplyAngularImpulse(self, float impulse, bint wake):
        self.engine.apply_angular_impulse(self.world, self.index, impulse, wake)

    def ResetMassData(self):
        if not self.engine.reset_mass(self.world, self.index):
            raise ValueError("a body's fixtures must leave it some mass")
