# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The walker's motors and senses: the arithmetic on either side of the solver.

Episodes equal Gymnasium's bit for bit, so the order and the precision of every sum and product
are fixed. See _walker.pyi.
"""

from libc.math cimport copysign, fabs

from leakfree_envs.engines.box2d._motion cimport Motion

import numpy as np

from leakfree_envs.envs import box2d_env
from leakfree_envs.envs.actions import continuous_action
from leakfree_envs.envs.bipedal_walker.terrain import SCALE

cdef double FPS = box2d_env.FPS
cdef double VIEW_WIDTH = box2d_env.FRAME_SIZE[0] / SCALE
cdef double VIEW_HEIGHT = box2d_env.FRAME_SIZE[1] / SCALE
cdef double HIP_SPEED = 4, KNEE_SPEED = 6
cdef object MAX_TORQUE = 80, EFFORT_COST = 0.00035 * 80
cdef object single = np.float32, SINGLE = np.dtype(single), ndarray = np.ndarray
cdef bint SINGLE_STAYS_SINGLE = type(1.0 * single(1)) is single  # since NumPy 2


cdef class Hinge:
    cdef object joint
    cdef Motion parent, child
    cdef float reference
    cdef double top_speed

    def __cinit__(self, joint, double top_speed):
        self.joint, self.top_speed = joint, top_speed
        self.parent, self.child = Motion(joint.bodyA), Motion(joint.bodyB)
        self.reference = self.angle() - <float>joint.angle

    cdef float angle(self) noexcept:
        return self.child.turn[0] - self.parent.turn[0] - self.reference

    cdef double relative_speed(self) noexcept:
        cdef float speed = self.child.velocity.spin - self.parent.velocity.spin
        return speed / self.top_speed

    cdef drive(self, double push, double torque):
        self.joint.motorSpeed = copysign(self.top_speed, push) if push else 0.0
        self.joint.maxMotorTorque = torque


cdef class Walker:
    cdef readonly Motion hull
    cdef tuple hinges
    cdef object lidar
    # Copying or indexing an array is far quicker than making one, or a NumPy scalar.
    cdef object observation, reward
    cdef float[::1] observation_slots, reward_slot
    # Gymnasium's torques and reward are rounded to the action's type. Single precision is usual
    # and is worked here; for any other, NumPy's own scalars do the sums.
    cdef float single_efforts[4]
    cdef list other_efforts

    def __cinit__(self, hull, joints, lidar):
        self.hull, self.lidar = Motion(hull), lidar
        self.hinges = tuple(
            [Hinge(joints[motor], KNEE_SPEED if motor % 2 else HIP_SPEED) for motor in range(4)]
        )
        self.observation_slots = self.observation = np.zeros(14 + len(lidar.scan(0, 0)), single)
        self.reward_slot = self.reward = np.zeros(1, single)

    def drive(self, action):
        cdef list pushes = continuous_action(action, 4)
        cdef int motor
        cdef double torque
        if SINGLE_STAYS_SINGLE and type(action) is ndarray and action.dtype is SINGLE:
            self.other_efforts = None
        else:
            parts = action if isinstance(action, (list, tuple)) else np.asarray(action)
            self.other_efforts = [np.minimum(np.abs(push), 1) for push in parts]
        for motor in range(4):
            if self.other_efforts is None:
                self.single_efforts[motor] = min(fabs(pushes[motor]), 1)
                torque = <float>MAX_TORQUE * self.single_efforts[motor]
            else:
                torque = MAX_TORQUE * self.other_efforts[motor]
            (<Hinge>self.hinges[motor]).drive(pushes[motor], torque)

    def less_effort(self, reward):
        if self.other_efforts is not None:
            for effort in self.other_efforts:
                reward -= EFFORT_COST * effort
            return reward
        cdef float rest = reward, cost = EFFORT_COST
        cdef int motor
        for motor in range(4):
            rest -= cost * self.single_efforts[motor]
        self.reward_slot[0] = rest
        return self.reward[0]

    def observe(self, feet_down):
        cdef float* out = &self.observation_slots[0]
        out[0] = self.hull.turn[0]
        out[1] = 2.0 * <double>self.hull.velocity.spin / FPS
        out[2] = 0.3 * <double>self.hull.velocity.x * VIEW_WIDTH / FPS
        out[3] = 0.3 * <double>self.hull.velocity.y * VIEW_HEIGHT / FPS
        cdef Hinge hip, knee
        cdef Py_ssize_t leg, index = 4
        for leg in range(2):
            hip, knee = self.hinges[2 * leg], self.hinges[2 * leg + 1]
            out[index], out[index + 1] = hip.angle(), hip.relative_speed()
            out[index + 2], out[index + 3] = <double>knee.angle() + 1.0, knee.relative_speed()
            out[index + 4] = feet_down[leg]
            index += 5
        for reading in self.lidar.scan(self.hull.pose.x, self.hull.pose.y):
            out[index] = reading
            index += 1
        return self.observation.copy()
