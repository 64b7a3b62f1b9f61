from leakfree_envs.engines.box2d._motion cimport Motion


cdef class Wheel:
    cdef readonly object body, joint
    cdef readonly set tiles
    cdef readonly double steer, gas, brake, omega, phase
    cdef Motion motion, hull
    cdef object push, skids
    cdef bint front, slipping, skid_on_grass
    cdef list skid

    cdef double steering_angle(self) noexcept
    cdef void control(self, double steer, double gas, double brake) noexcept
    cdef roll(self)
    cdef leave_mark(self)
