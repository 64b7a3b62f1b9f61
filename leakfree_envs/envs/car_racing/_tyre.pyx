# cython: language_level=3, cdivision=True
"""The tyre model: a wheel's spin and grip, which Box2D doesn't simulate. See _tyre.pyi.

Episodes equal Gymnasium's bit for bit, so the order of every sum and product here is fixed.
"""

from libc.math cimport copysign, fabs, sqrt

from leakfree_envs.engines.box2d._motion cimport Motion

from leakfree_envs.envs.box2d_env import TIME_STEP
from leakfree_envs.envs.car_racing.outlines import SIZE, WHEEL_RADIUS

cdef double STEP = TIME_STEP, RADIUS = WHEEL_RADIUS
cdef double ENERGY_PER_STEP = TIME_STEP * (100_000_000 * SIZE * SIZE)
cdef double INERTIA = 4000 * SIZE * SIZE
cdef double ROAD_GRIP = 1_000_000 * SIZE * SIZE, GRASS_GRIP = ROAD_GRIP * 0.6
cdef double STIFFNESS = 205_000 * SIZE * SIZE
cdef double STEERING_GAIN = 50, STEERING_SPEED = 3
cdef double GAS_RISE = 0.1  # per step; it falls at once
cdef double BRAKE_SLOWING = 15  # radians a second, per step
cdef double LOCKING_BRAKE = 0.9
cdef Py_ssize_t MAX_SKID_POINTS = 30


def roll_wheels(list wheels not None, controls):
    cdef double steer = 0, gas = 0, brake = 0
    if controls is not None:
        steer, gas, brake = controls
    cdef Wheel wheel
    for wheel in wheels:
        if controls is not None:
            wheel.control(steer, gas, brake)
        wheel.roll()


cdef class Wheel:
    def __cinit__(self, body, joint, Motion hull not None, bint front, skids):
        self.body, self.joint, self.front, self.skids = body, joint, front, skids
        self.motion, self.hull = Motion(body), hull
        self.push = body.ApplyForceToCenter
        self.tiles = set()

    cdef double steering_angle(self) noexcept:
        return <float>(self.motion.turn[0] - self.hull.turn[0])  # as the joint would round it

    cdef void control(self, double steer, double gas, double brake) noexcept:
        self.brake = brake
        if self.front:
            self.steer = steer
        else:
            self.gas += min(max(0.0, min(gas, 1.0)) - self.gas, GAS_RISE)

    cdef roll(self):
        cdef double error = self.steer - self.steering_angle()
        self.joint.motorSpeed = max(-STEERING_SPEED, min(STEERING_GAIN * error, STEERING_SPEED))

        cdef double omega = self.omega
        omega += ENERGY_PER_STEP * self.gas / INERTIA / (fabs(omega) + 5.0)
        if self.brake >= LOCKING_BRAKE:
            omega = 0
        elif self.brake > 0:
            omega -= copysign(min(BRAKE_SLOWING * self.brake, fabs(omega)), omega)
        self.phase += omega * STEP

        cdef double c = self.motion.pose.cos, s = self.motion.pose.sin
        cdef double vx = self.motion.velocity.x, vy = self.motion.velocity.y
        cdef double forward = (omega * RADIUS - (c * vy - s * vx)) * STIFFNESS
        cdef double sideways = -(c * vx + s * vy) * STIFFNESS
        cdef double force = sqrt(forward * forward + sideways * sideways)
        cdef double grip = ROAD_GRIP if self.tiles else GRASS_GRIP
        if force > 2 * grip:
            self.leave_mark()
        else:
            self.slipping, self.skid = False, None
        if force > grip:
            forward = forward / force * grip
            sideways = sideways / force * grip

        self.omega = omega - STEP * forward * RADIUS / INERTIA
        self.push((sideways * c - forward * s, sideways * s + forward * c), True)

    cdef leave_mark(self):
        cdef bint on_grass = not self.tiles
        here = (self.motion.pose.x, self.motion.pose.y)
        if self.skid and self.skid_on_grass == on_grass and len(self.skid) < MAX_SKID_POINTS:
            self.skid.append(here)
        elif self.slipping:  # a new mark takes two steps of slipping
            self.slipping, self.skid, self.skid_on_grass = False, [here, here], on_grass
            self.skids.append((on_grass, self.skid))
        else:
            self.slipping = True
