# cython: language_level=3
# distutils: language=c++
"""The task of walker.hpp, and the dimensions that its picture shares."""

from leakfree_envs.envs.runner._batch cimport Point, Task, own_task


cdef extern from "leakfree_envs/envs/bipedal_walker/walker.hpp" namespace "leakfree::bipedal_walker":
    cdef cppclass Walker(Task):
        pass

    Point ray_direction(int ray)
    const int rays "leakfree::bipedal_walker::RAYS"
    const double scale "leakfree::bipedal_walker::SCALE"
    const double step "leakfree::bipedal_walker::STEP"
    const double ground_level "leakfree::bipedal_walker::GROUND_LEVEL"
    const Point* hull_outline "leakfree::bipedal_walker::HULL_OUTLINE"
    const Point thigh "leakfree::bipedal_walker::THIGH_HALF_SIZE"
    const Point shin "leakfree::bipedal_walker::SHIN_HALF_SIZE"


SCALE, STEP, GROUND_LEVEL = scale, step, ground_level
HULL_OUTLINE = [(hull_outline[i].x, hull_outline[i].y) for i in range(5)]
THIGH_HALF_SIZE, SHIN_HALF_SIZE = (thigh.x, thigh.y), (shin.x, shin.y)
RAYS = [(ray_direction(ray).x, ray_direction(ray).y) for ray in range(rays)]


def new_task():
    return own_task(new Walker(), (14 + rays,), "float32")
