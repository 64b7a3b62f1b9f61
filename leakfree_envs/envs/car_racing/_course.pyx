# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The walk from checkpoint to checkpoint that lays out a track. See _course.pyi."""

from libc.math cimport M_PI, atan2, cos, fabs, sin

import numpy as np

cdef enum:
    MAX_STEPS = 2500
    MAX_LAPS = 4


def walk(const double[:, ::1] checkpoints, double start_x, double stride, double max_turn):
    if checkpoints.shape[0] == 0 or checkpoints.shape[1] != 3:
        raise ValueError("checkpoints must be rows of bearing, x and y")
    if not np.all(np.greater_equal(np.asarray(checkpoints)[:, 0], 0)):
        raise ValueError("a checkpoint's bearing must be 0 or more")
    path = np.empty((MAX_STEPS, 4))
    cdef double[:, ::1] rows = path
    cdef double x = start_x, y = 0, heading = 0
    cdef double bearing, across_x, across_y, offset, turned, turn
    cdef Py_ssize_t target = 0, steps = 0
    cdef int laps = 0
    cdef bint below_axis = False
    while steps < MAX_STEPS and laps <= MAX_LAPS:
        bearing = atan2(y, x)
        if bearing < 0:
            below_axis = True
            bearing += 2 * M_PI
        elif bearing > 0 and below_axis:
            below_axis = False
            laps += 1
        while bearing > checkpoints[target, 0]:
            target += 1
            if target == checkpoints.shape[0]:
                target = 0
                bearing -= 2 * M_PI

        across_x, across_y = cos(heading), sin(heading)
        offset = across_x * (checkpoints[target, 1] - x) + across_y * (checkpoints[target, 2] - y)
        offset *= 6.0
        while fabs(heading - bearing) > 1.5 * M_PI:
            heading += -2 * M_PI if heading > bearing else 2 * M_PI
        turned = heading
        if fabs(offset) > 0.3:
            turn = min(max_turn, fabs(0.001 * offset))
            turned += -turn if offset > 0 else turn

        x -= across_y * stride
        y += across_x * stride
        rows[steps, 0], rows[steps, 1] = bearing, heading * 0.5 + turned * 0.5
        rows[steps, 2], rows[steps, 3] = x, y
        heading = turned
        steps += 1
    return path[:steps]
