# cython: language_level=3
"""The batch engine's stand-in for `b2Vec2`, so that it needs no Box2D."""

from libc.math cimport sqrtf

from leakfree_envs.stored_names import public


cdef struct Pair:
    float x, y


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
        cdef Pair b = pair(other)
        return Vector(self.x + b.x, self.y + b.y)

    def __sub__(self, other):
        cdef Pair b = pair(other)
        return Vector(self.x - b.x, self.y - b.y)

    def __mul__(self, float factor):
        return Vector(self.x * factor, self.y * factor)

    def __rmul__(self, float factor):
        return self * factor

    def __truediv__(self, float divisor):
        return Vector(self.x / divisor, self.y / divisor)

    def __iadd__(self, other):
        self.x, self.y = self + other
        return self

    def __isub__(self, other):
        self.x, self.y = self - other
        return self

    def __imul__(self, factor):
        self.x, self.y = self * factor
        return self

    def __itruediv__(self, divisor):
        self.x, self.y = self / divisor
        return self

    def Set(self, float x, float y):
        self.x, self.y = x, y

    def SetZero(self):
        self.x = self.y = 0

    def copy(self):
        return Vector(self.x, self.y)

    def dot(self, other):
        cdef Pair b = pair(other)
        return self.x * b.x + self.y * b.y

    def cross(self, other):
        cdef Pair b = pair(other)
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


cdef Pair pair(numbers) except *:
    cdef Pair vector
    vector.x, vector.y = numbers
    return vector
