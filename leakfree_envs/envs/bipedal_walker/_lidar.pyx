# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""Casts the walker's rays at the terrain, without Box2D's call into Python for every hit.

The arithmetic is single precision and in the order of Box2D's own ray casts, by Erin Catto, so
that the readings are the same to the bit. See _lidar.pyi.
"""

from libc.math cimport fabs, sqrtf

import numpy as np

cdef float MISS = 1


cdef class Lidar:
    cdef const double[:, ::1] rays
    cdef const float[:, ::1] ground
    cdef float[:, ::1] normals
    cdef const float[:, :, ::1] blocks
    cdef double reach

    def __cinit__(self, rays, ground, blocks):
        self.rays = np.array(rays, dtype=np.float64).reshape(-1, 2)
        self.ground = np.array(ground, dtype=np.float32).reshape(-1, 2)
        self.blocks = np.array(blocks, dtype=np.float32).reshape(-1, 4, 4)
        self.reach = np.abs(self.rays).max() + 0.01
        self.normals = np.zeros_like(self.ground)
        cdef Py_ssize_t i
        for i in range(self.ground.shape[0] - 1):
            find_normal(&self.ground[i, 0], &self.normals[i, 0])

    def scan(self, double x, double y):
        cdef Py_ssize_t ray, i, first = 0, end, last = self.ground.shape[0] - 1
        cdef float x0 = x, y0 = y, dx, dy, hit, nearest
        while first < last and self.ground[first + 1, 0] < x - 0.01:
            first += 1
        end = first
        while end < last and self.ground[end, 0] <= x + self.reach:
            end += 1
        readings = []
        for ray in range(self.rays.shape[0]):
            dx, dy = <float>(x + self.rays[ray, 0]) - x0, <float>(y + self.rays[ray, 1]) - y0
            nearest = MISS
            for i in range(first, end):
                hit = hit_edge(&self.ground[i, 0], &self.normals[i, 0], x0, y0, dx, dy)
                nearest = min(nearest, hit)
            for i in range(self.blocks.shape[0]):
                if fabs(self.blocks[i, 0, 0] - x) < 2 * self.reach:  # no block is a ray long
                    nearest = min(nearest, hit_block(&self.blocks[i, 0, 0], x0, y0, dx, dy))
            readings.append(nearest)
        return readings


cdef void find_normal(const float* ends, float* normal) noexcept:
    cdef float along_x = ends[2] - ends[0], along_y = ends[3] - ends[1]
    cdef float shrink = <float>1 / sqrtf(along_x * along_x + along_y * along_y)
    normal[0], normal[1] = along_y * shrink, -along_x * shrink


cdef inline float hit_edge(
    const float* ends, const float* normal, float x, float y, float dx, float dy
) noexcept:
    cdef float closing = normal[0] * dx + normal[1] * dy
    if closing == 0:
        return MISS
    cdef float fraction = (normal[0] * (ends[0] - x) + normal[1] * (ends[1] - y)) / closing
    if not 0 <= fraction <= 1:
        return MISS
    cdef float along_x = ends[2] - ends[0], along_y = ends[3] - ends[1]
    cdef float squared_length = along_x * along_x + along_y * along_y
    cdef float hit_x = x + fraction * dx - ends[0], hit_y = y + fraction * dy - ends[1]
    cdef float share = (hit_x * along_x + hit_y * along_y) / squared_length
    return fraction if 0 <= share <= 1 else MISS


cdef inline float hit_block(const float* faces, float x, float y, float dx, float dy) noexcept:
    cdef float enters = 0, leaves = 1, gap, closing
    cdef bint entered = False
    cdef const float* face
    cdef int i
    for i in range(4):
        face = faces + 4 * i
        gap = face[2] * (face[0] - x) + face[3] * (face[1] - y)
        closing = face[2] * dx + face[3] * dy
        if closing < 0 and gap < enters * closing:
            enters, entered = gap / closing, True
        elif closing > 0 and gap < leaves * closing:
            leaves = gap / closing
        if leaves < enters or (closing == 0 and gap < 0):
            return MISS
    return enters if entered else MISS
