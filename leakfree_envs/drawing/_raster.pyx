# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""Paints convex polygons straight at the output size, each pixel the mean colour of its area.

Only edges cost time, since no canvas is ever filled:

1. Trace each polygon: where it starts and stops on each of 8 scan lines a row of pixels.
2. For each pair that overlaps, note at each such end which colour lies beneath, or that it is
   hidden.
3. Add each visible end's change of colour to the two pixels that it falls across.
4. A running sum along the row turns those changes into pixels.

The loops of steps 1, 2 and 4 have twins in _avx2.h, which take over on a CPU that can run them.
"""

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, cos, fabs, sin
from libc.stdint cimport int16_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memcpy, memset

import numpy as np


cdef extern from "_avx2.h" nogil:
    bint has_avx2()
    void push_side_avx2(float*, int, int, bint, float, float, float)
    void round_ends_avx2(void*, const float*, const float*, int, int16_t)
    void cover_avx2(void*, void*, int, int16_t)
    ptrdiff_t sum_row_avx2(const uint64_t*, ptrdiff_t, uint64_t*, uint8_t*)

# A colour is one word, its channels 16 bits apart, so one multiplication weights all three. A
# pixel's weights sum to LINES * STEPS = 256, which leaves each mean in its channel's high byte.
cdef enum:
    LINES = 8  # scan lines a pixel
    STEPS = 32  # positions across a pixel
    MAX_WIDTH = 1023  # so that a position fits 15 bits
    MAX_POLYGONS = 32000
    MAX_CORNERS = 16
    BAND = 16  # rows that are filled together
    SPILL = 3  # how many pixels past the right edge a change can fall on
    MARGIN = 2  # window pixels by which snapping and bleeding can widen a polygon
    GROUP = 10  # polygons that are culled together

cdef uint64_t GREY = 0x000100010001
cdef uint64_t SPARE_BITS = 0x8000800080008000
cdef double FAR = 1e15  # corners are pulled in to here, where a double still holds whole pixels
cdef double NOT_A_NUMBER = float("nan")
cdef object new_array = np.empty, BYTES = np.dtype(np.uint8)


cdef struct Box:
    double left, right, low, high


cdef struct Polygons:  # a layer, as the kernel sees it
    const double* points
    const uint8_t* colors
    const Box* groups
    Py_ssize_t count
    int corners
    double xx, xy, x0, yx, yy, y0  # from the layer's frame to the window
    double radius  # no corner is further than this from its polygon's first, in the window
    bint y_up
    double bleed_x, bleed_y


cdef struct Ends:  # one polygon's two ends on the scan lines of one row of pixels
    int16_t start[LINES]
    int16_t stop[LINES]
    int16_t under_start[LINES]  # the polygon beneath; its own number if the end is hidden
    int16_t under_stop[LINES]


cdef struct Traced:
    uint64_t color
    int top, bottom, left, right  # rows of pixels [top, bottom), positions [left, right]
    uint64_t near, far  # the same four bounds, packed for `may_overlap`
    Py_ssize_t ends  # ends[this + row] is that row's


cdef struct Picture:
    int width, height
    double window_width, window_height
    bint snap, avx2
    int darken
    Traced* traced  # number 0 is the background
    int count
    Ends* ends
    Py_ssize_t ends_used, ends_room
    float* left  # the polygon being traced, by scan line
    float* right
    uint64_t* changes  # BAND rows of width + SPILL


include "_layer.pxi"
include "_trace.pxi"
include "_fill.pxi"
include "_label.pxi"


def paint(scene, int width, int height, int darken, bint plain=False):
    cdef Picture picture
    picture.avx2 = has_avx2() and not plain
    picture.width, picture.height = width, height
    picture.window_width, picture.window_height = scene.size
    picture.snap, picture.darken = scene.snap, darken
    if not (0 < width <= MAX_WIDTH and 0 < height <= MAX_WIDTH):
        raise ValueError(f"an image is 1 to {MAX_WIDTH} pixels each way, not {width}×{height}")
    if not (width <= picture.window_width < 1e6 and height <= picture.window_height < 1e6):
        raise ValueError(f"cannot shrink a window of {scene.size} to {width}×{height}")
    if not 0 <= darken <= 255:
        raise ValueError(f"darken must be 0 to 255, not {darken}")

    cdef Label label = scene.label
    cdef uint8_t ground[3]
    cdef double camera[4]
    ground[0], ground[1], ground[2] = scene.background
    camera[0], camera[1], camera[2], camera[3] = scene.camera
    cdef tuple layers = tuple(scene.layers)  # keeps them alive while the GIL is released
    cdef Py_ssize_t i, layer_count = len(layers), polygon_count = 0
    for layer in layers:
        if not isinstance(layer, Layer):
            raise TypeError(f"a scene holds layers, not {layer!r}")
        polygon_count += (<Layer>layer).count()
    if polygon_count > MAX_POLYGONS:
        raise ValueError(f"a scene holds at most {MAX_POLYGONS} polygons, not {polygon_count}")

    image = new_array((height, width, 3), BYTES)
    cdef Py_buffer buffer
    PyObject_GetBuffer(image, &buffer, PyBUF_WRITABLE)
    cdef uint8_t* pixels = <uint8_t*>buffer.buf
    PyBuffer_Release(&buffer)  # nobody else has the image yet, so it stays where it is
    cdef Polygons* sets = <Polygons*>malloc((layer_count + 1) * sizeof(Polygons))
    cdef bint painted = open_picture(&picture, polygon_count, ground) and sets != NULL
    if painted:
        for i in range(layer_count):
            aim(&sets[i], <Layer>layers[i], camera)
        with nogil:
            for i in range(layer_count):
                painted = painted and trace_layer(&picture, &sets[i])
            resolve_overlaps(&picture)
            fill(&picture, pixels)
    close_picture(&picture)
    free(sets)
    if not painted:
        raise MemoryError
    if label is not None:
        label.add_to(&picture, pixels)
    return image


cdef void aim(Polygons* polygons, Layer layer, const double* camera) noexcept:
    cdef double zoom = 1, turn = 0, shift_x = 0, shift_y = 0
    if not layer.on_screen:
        zoom, turn, shift_x, shift_y = camera[0], camera[1], camera[2], camera[3]
    cdef double c = cos(turn) * zoom, s = sin(turn) * zoom
    polygons.x0 = c * layer.x - s * layer.y + shift_x
    polygons.y0 = s * layer.x + c * layer.y + shift_y
    if layer.angle != 0:
        c, s = cos(turn + layer.angle) * zoom, sin(turn + layer.angle) * zoom
    polygons.xx, polygons.xy, polygons.yx, polygons.yy = c, -s, s, c
    polygons.radius = layer.radius * fabs(zoom) + MARGIN
    polygons.y_up = not layer.on_screen
    polygons.bleed_x, polygons.bleed_y = layer.bleed_x, layer.bleed_y
    polygons.groups = layer.groups
    polygons.count, polygons.corners = layer._points.shape[0], layer._points.shape[1]
    polygons.points, polygons.colors = &layer._points[0, 0, 0], &layer._colors[0, 0]


cdef bint open_picture(Picture* picture, Py_ssize_t polygons, const uint8_t* ground) noexcept:
    cdef int height = picture.height
    picture.count, picture.ends_used, picture.ends_room = 1, 0, 8 * height
    picture.traced = <Traced*>malloc((polygons + 1) * sizeof(Traced))
    picture.ends = <Ends*>malloc(picture.ends_room * sizeof(Ends))
    picture.left = <float*>malloc(height * LINES * sizeof(float))
    picture.right = <float*>malloc(height * LINES * sizeof(float))
    picture.changes = <uint64_t*>malloc(BAND * (picture.width + SPILL) * sizeof(uint64_t))
    if not (picture.traced and picture.ends and picture.left and picture.right and picture.changes):
        return False
    picture.traced[0].color = pack(picture, ground)
    return True


cdef void close_picture(Picture* picture) noexcept:
    free(picture.traced)
    free(picture.ends)
    free(picture.left)
    free(picture.right)
    free(picture.changes)


cdef inline uint64_t pack(const Picture* picture, const uint8_t* rgb) noexcept nogil:
    cdef uint64_t color = 0
    cdef int channel
    for channel in range(3):
        color |= <uint64_t>max(rgb[channel] - picture.darken, 0) << 16 * channel
    return color


cdef inline void pack_bounds(Traced* traced) noexcept nogil:
    cdef uint64_t top = traced.top, last = traced.bottom - 1
    cdef uint64_t left = traced.left, right = traced.right
    traced.near = top | left << 16 | (0x7FFF - last) << 32 | (0x7FFF - right) << 48
    traced.far = last | right << 16 | (0x7FFF - top) << 32 | (0x7FFF - left) << 48 | SPARE_BITS


cdef inline bint may_overlap(const Traced* a, const Traced* b) noexcept nogil:
    """Four comparisons in one subtraction: where a's bound is the less, it borrows a spare bit."""
    return (a.far - b.near) & SPARE_BITS == SPARE_BITS


cdef void resolve_overlaps(Picture* picture) noexcept nogil:
    cdef int upper, lower, row, top, bottom
    cdef Traced a
    cdef const Traced* b
    cdef Ends* over
    cdef Ends* under
    for upper in range(2, picture.count):
        a = picture.traced[upper]
        for lower in range(1, upper):
            b = &picture.traced[lower]
            if may_overlap(&a, b):
                top, bottom = max(a.top, b.top), min(a.bottom, b.bottom)
                over, under = &picture.ends[a.ends + top], &picture.ends[b.ends + top]
                if picture.avx2:
                    cover_avx2(over, under, bottom - top, lower)
                else:
                    for row in range(bottom - top):
                        cover(over + row, under + row, lower)


cdef inline void cover(Ends* upper_ends, Ends* lower_ends, int16_t lower) noexcept nogil:
    # Ends at the same position count as in the order of their polygons, so the changes cancel.
    cdef Ends a = upper_ends[0], b = lower_ends[0]
    cdef int16_t drawn
    cdef int line
    for line in range(LINES):
        drawn = -(a.start[line] < a.stop[line])
        a.under_start[line] = choose(
            drawn & -((b.start[line] <= a.start[line]) & (a.start[line] < b.stop[line])),
            lower, a.under_start[line])
        a.under_stop[line] = choose(
            drawn & -((b.start[line] <= a.stop[line]) & (a.stop[line] < b.stop[line])),
            lower, a.under_stop[line])
        b.under_start[line] = choose(
            -((a.start[line] < b.start[line]) & (b.start[line] <= a.stop[line])),
            lower, b.under_start[line])
        b.under_stop[line] = choose(
            -((a.start[line] < b.stop[line]) & (b.stop[line] <= a.stop[line])),
            lower, b.under_stop[line])
    upper_ends[0], lower_ends[0] = a, b


cdef inline int16_t choose(int16_t mask, int16_t if_set, int16_t if_clear) noexcept nogil:
    return (if_set & mask) | (if_clear & ~mask)
