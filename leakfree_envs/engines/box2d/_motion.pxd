cdef struct Pose:  # b2Transform
    float x, y, sin, cos


cdef struct Velocity:
    float x, y, spin


cdef struct Sweep:  # b2Sweep
    float local_x, local_y, start_x, start_y, x, y, start_angle, angle


cdef class Motion:
    cdef Pose* pose
    cdef Velocity* velocity
    cdef const Sweep* sweep
    cdef const unsigned short* flags

    cdef inline bint awake(self) noexcept:
        return self.flags[0] & 2 != 0  # b2Body's e_awakeFlag
