# cython: language_level=3
"""Reads a body's state where it lies in memory, with no call through SWIG. See _motion.pyi."""

from Box2D import b2Body, b2World


cdef size_t address(proxy) except? 0:
    return int(proxy.this)


cdef size_t POSE_OFFSET, VELOCITY_OFFSET, SWEEP_OFFSET


cdef class Motion:
    def __cinit__(self, body):
        if not isinstance(body, b2Body):
            raise TypeError(f"Motion reads a b2Body, not {body!r}")
        cdef size_t start = address(body)
        self.pose = <Pose*>(start + POSE_OFFSET)
        self.velocity = <Velocity*>(start + VELOCITY_OFFSET)
        self.sweep = <const Sweep*>(start + SWEEP_OFFSET)
        self.flags = <const unsigned short*>(start + sizeof(int))  # after the body's type

    @property
    def position(self):
        return self.pose.x, self.pose.y

    @property
    def angle(self):
        return self.sweep.angle


cdef find_layout():
    """Ask this build of Box2D where a body keeps things, and check the answer on a known body."""
    global POSE_OFFSET, VELOCITY_OFFSET, SWEEP_OFFSET
    world = b2World()
    body = world.CreateDynamicBody(
        position=(1, 2), angle=0.5, linearVelocity=(3, 4), angularVelocity=5
    )
    cdef size_t start = address(body)
    POSE_OFFSET = address(body.transform) - start
    VELOCITY_OFFSET = address(body.linearVelocity) - start
    SWEEP_OFFSET = address(body.localCenter) - start
    cdef Motion motion = Motion(body)
    cdef const Pose* pose = motion.pose
    cdef const Velocity* velocity = motion.velocity
    cdef bint known = (
        motion.awake()
        and max(POSE_OFFSET, VELOCITY_OFFSET, SWEEP_OFFSET) < 128  # or they are copies, not members
        and address(body.worldCenter) == <size_t>&motion.sweep.x
        and (pose.x, pose.y, motion.sweep.angle) == (1, 2, 0.5)
        and (pose.sin, pose.cos) == (body.transform.q.s, body.transform.q.c)
        and (velocity.x, velocity.y, velocity.spin) == (3, 4, 5)
    )
    body.awake = False
    if not known or motion.awake():
        raise ImportError(
            "this build of Box2D lays out its bodies in a way that leakfree_envs doesn't know: "
            "install box2d 2.3.10 or box2d-py 2.3.8"
        )


find_layout()
