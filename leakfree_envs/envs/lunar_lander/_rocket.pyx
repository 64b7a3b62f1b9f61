# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The lander's engines and instruments: the arithmetic on either side of the solver.

Compiled because the solver is so quick here that, in Python, this is a fifth of a step. Episodes
equal Gymnasium's bit for bit, so the order of every sum and product is fixed. See _rocket.pyi.
"""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport copysign, cos, fabs, sin, sqrt

from leakfree_envs.engines.box2d._motion cimport Motion

import numpy as np

from leakfree_envs.envs import box2d_env
from leakfree_envs.envs.lunar_lander import moon


cdef struct BitGenerator:  # NumPy's bitgen_t, the documented way to draw from compiled code
    void* state
    void* next_uint64
    void* next_uint32
    double (*next_double)(void* state) noexcept nogil


cdef double SCALE = moon.SCALE, FPS = box2d_env.FPS
cdef double HALF_WIDTH = moon.WIDTH / 2, HALF_HEIGHT = moon.HEIGHT / 2
cdef double MAIN_POWER = 13.0, SIDE_POWER = 0.6
cdef double MAIN_NOZZLE_DROP = 4 / SCALE, SIDE_NOZZLE_SPREAD = 12 / SCALE
cdef double MAIN_SPARK_DENSITY = 3.5, SIDE_SPARK_DENSITY = 0.7


cdef class Rocket:
    cdef public object exhaust
    cdef readonly double shaping
    cdef readonly bint off_screen, asleep
    cdef Motion hull
    cdef object body, push, bits, observation
    cdef float[::1] observation_slots
    cdef BitGenerator* generator
    cdef double landed_height, x, y, angle

    def __cinit__(self, hull, double landed_height):
        self.hull, self.landed_height = Motion(hull), landed_height
        self.body, self.push = hull, hull.ApplyLinearImpulse
        self.observation_slots = self.observation = np.zeros(8, np.float32)

    def fire(self, double main, double side, rng):
        bits = rng.bit_generator
        if bits is not self.bits:
            self.generator = <BitGenerator*>PyCapsule_GetPointer(bits.capsule, "BitGenerator")
            self.bits = bits
        # Drawn whether or not an engine fires.
        cdef double scatter_a = self.scatter(), scatter_b = self.scatter()
        if main == 0 and side == 0:
            return
        cdef double s = sin(self.angle), c = cos(self.angle), reach, dx, dy, throttle
        if main != 0:
            reach = MAIN_NOZZLE_DROP + 2 * scatter_a
            dx, dy = s * reach - c * scatter_b, -c * reach - s * scatter_b
            nozzle = (self.x + dx, self.y + dy)
            self.thrust(dx * MAIN_POWER, dy * MAIN_POWER, main, nozzle, MAIN_SPARK_DENSITY)
        if side != 0:
            reach = 3 * scatter_b + copysign(SIDE_NOZZLE_SPREAD, side)
            dx, dy = s * scatter_a - c * reach, -c * scatter_a - s * reach
            # 17 one way and 14 the other is Gymnasium's, and trained policies depend on it.
            nozzle = (self.x + dx - s * 17 / SCALE, self.y + dy + c * 14 / SCALE)
            self.thrust(dx * SIDE_POWER, dy * SIDE_POWER, fabs(side), nozzle, SIDE_SPARK_DENSITY)

    cdef inline double scatter(self) noexcept:
        return (2.0 * self.generator.next_double(self.generator.state) - 1.0) / SCALE

    cdef thrust(self, double jet_x, double jet_y, double throttle, nozzle, double spark_density):
        self.push((-jet_x * throttle, -jet_y * throttle), nozzle, True)
        if self.exhaust is not None:
            self.exhaust.emit(nozzle, (jet_x * throttle, jet_y * throttle), spark_density, throttle)

    def observe(self, list feet_down not None):
        self.x, self.y, self.angle = self.hull.pose.x, self.hull.pose.y, self.hull.turn[0]
        cdef double x = (self.x - HALF_WIDTH) / HALF_WIDTH
        cdef double y = (self.y - self.landed_height) / HALF_HEIGHT
        cdef double vx = <double>self.hull.velocity.x * HALF_WIDTH / FPS
        cdef double vy = <double>self.hull.velocity.y * HALF_HEIGHT / FPS
        cdef double spin = 20.0 * <double>self.hull.velocity.spin / FPS
        cdef double left, right
        left, right = feet_down
        cdef double distance = sqrt(x * x + y * y), speed = sqrt(vx * vx + vy * vy)
        self.shaping = (
            -100 * distance - 100 * speed - 100 * fabs(self.angle) + 10 * left + 10 * right
        )
        self.off_screen = fabs(x) >= 1
        self.asleep = spin == 0 and not self.body.awake  # sleep stops a body, so rarely ask

        cdef float* out = &self.observation_slots[0]
        out[0], out[1], out[2], out[3] = x, y, vx, vy
        out[4], out[5], out[6], out[7] = self.angle, spin, left, right
        return self.observation.copy()
