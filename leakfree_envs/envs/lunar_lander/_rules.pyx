# cython: language_level=3
# distutils: language=c++
"""The task of lander.hpp, and the dimensions that its picture shares."""

from leakfree_envs.envs.runner._batch cimport Task, own_task


cdef extern from "leakfree_envs/envs/lunar_lander/lander.hpp" namespace "leakfree::lunar_lander":
    cdef cppclass Lander(Task):
        pass

    const double scale "leakfree::lunar_lander::SCALE"
    const double width "leakfree::lunar_lander::WIDTH"
    const double height "leakfree::lunar_lander::HEIGHT"
    const double spark_radius "leakfree::lunar_lander::SPARK_RADIUS"


SCALE, WIDTH, HEIGHT, SPARK_RADIUS = scale, width, height, spark_radius


def new_task():
    return own_task(new Lander(), (8,), "float32")
