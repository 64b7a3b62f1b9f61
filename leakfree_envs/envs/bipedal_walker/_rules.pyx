# cython: language_level=3
# distutils: language=c++
"""The task of walker.hpp, and the dimensions that its picture shares."""

from leakfree_envs.envs.runner._batch cimport Point, Task, own_task


cdef extern from "leakfree_envs/envs/bipedal_walker/walker.hpp" namespace "leakfree::bipedal_walker":
    cdef cppclass Walker(Task):
        pass

    Point ray_direction(int ray)
    const int rays "leakfree::bipedal_walker::RAYS"
    const int points "leakfree::bipedal_walker::POINTS"
    const double scale "leakfree::bipedal_walker::SCALE"
    const double step "leakfree::bipedal_walker::STEP"
    const double ground_level "leakfree::bipedal_walker::GROUND_LEVEL"


SCALE, STEP, GROUND_LEVEL, POINTS = scale, step, ground_level, points
RAYS = [(ray_direction(ray).x, ray_direction(ray).y) for ray in range(rays)]


def new_task():
    return own_task(new Walker(), (14 + rays,), "float32")
