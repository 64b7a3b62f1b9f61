cdef struct Pose:  # b2Transform
    float x, y, sin, cos


cdef struct Velocity:
    float x, y, spin


cdef class Motion:
    cdef const Pose* pose
    cdef const Velocity* velocity
    cdef const float* turn
