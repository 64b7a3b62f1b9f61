cdef struct Pose:  # b2Transform
    float x, y, sin, cos


cdef struct Velocity:
    float x, y, spin


cdef class Motion:
    cdef const Pose* pose
    cdef const Velocity* velocity
    cdef const float* turn
    cdef const unsigned short* flags

    cdef inline bint awake(self) noexcept:
        return self.flags[0] & 2 != 0  # b2Body's e_awakeFlag
