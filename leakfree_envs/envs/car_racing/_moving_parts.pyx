# cython: language_level=3, cdivision=True
"""Moves the wheels and the gauges for each frame. See _moving_parts.pyi."""

from libc.math cimport copysign, cos, fabs, hypot, sin

from leakfree_envs.engines.box2d._motion cimport Motion
from leakfree_envs.envs.car_racing._tyre cimport Wheel

from leakfree_envs.envs.car_racing.outlines import WHEEL_HALF_WIDTH, WHEEL_RADIUS

cdef double HALF_WIDTH = WHEEL_HALF_WIDTH, RADIUS = WHEEL_RADIUS
cdef double STRIPE_ARC = 1.2  # radians of the tyre
cdef double BOTTOM = 800, CELL_WIDTH = 25, CELL_HEIGHT = 20  # the dashboard's grid, in pixels
cdef double AT_REST = 1e-4  # a gauge below this is not drawn


def move_wheels(list layers not None, list wheels not None):
    for index in range(len(wheels)):
        move_wheel(layers[index], wheels[index])


cdef move_wheel(layer, Wheel wheel):
    layer.place(wheel.motion.pose.x, wheel.motion.pose.y, wheel.motion.turn[0])
    cdef double start = wheel.phase, end = start + STRIPE_ARC
    cdef bint start_beneath = sin(start) > 0, end_beneath = sin(end) > 0
    if start_beneath and end_beneath:
        layer.hide(1)
        return
    cdef double y0 = copysign(1, cos(start)) if start_beneath else cos(start)
    cdef double y1 = copysign(1, cos(end)) if end_beneath else cos(end)
    layer.set_box(1, -HALF_WIDTH, RADIUS * y0, HALF_WIDTH, RADIUS * y1)


def move_gauges(gauges, car):
    cdef int index
    cdef Motion hull = car.motion
    cdef list wheels = car.wheels
    upright(gauges, 1, 5, hypot(hull.velocity.x, hull.velocity.y), 0.02)
    for index in range(4):
        upright(gauges, 2 + index, 7 + index, (<Wheel?>wheels[index]).omega, 0.01)
    level(gauges, 6, 20, (<Wheel?>wheels[0]).steering_angle(), -10.0)
    level(gauges, 7, 30, hull.velocity.spin, -0.8)


cdef upright(gauges, int gauge, int column, double reading, double gain):
    cdef double left = column * CELL_WIDTH
    cdef double top = BOTTOM - (CELL_HEIGHT + CELL_HEIGHT * (gain * reading))
    if fabs(reading) > AT_REST:
        gauges.set_box(gauge, left, top, left + CELL_WIDTH, BOTTOM - CELL_HEIGHT)
    else:
        gauges.hide(gauge)


cdef level(gauges, int gauge, int column, double reading, double gain):
    cdef double start = column * CELL_WIDTH, end = (column + gain * reading) * CELL_WIDTH
    if fabs(reading) > AT_REST:
        gauges.set_box(gauge, start, BOTTOM - 4 * CELL_HEIGHT, end, BOTTOM - 2 * CELL_HEIGHT)
    else:
        gauges.hide(gauge)
