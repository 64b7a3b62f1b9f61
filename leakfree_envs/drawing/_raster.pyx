# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""Paints convex polygons on a large canvas and shrinks it by area, with no canvas in memory.

A canvas row is a short sorted list of runs, "from this column on, this colour". Painting splices
one run into each row that a polygon crosses. Shrinking adds each change of colour to two cells of
the output row, and a running sum turns those into pixels. So the cost follows the number of edges
in view, not the canvas's area.
"""

from libc.math cimport cos, fabs, sin
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memset

import math

import numpy as np

# A run is one word: its first column on top, and below it three channels 21 bits apart. The gaps
# let one multiplication weight all three, as long as a pixel's weights sum to at most MAX_WEIGHT.
cdef enum:
    CHANNEL_BITS = 21
    COLUMN_SHIFT = 50
    MAX_WEIGHT = 8192
    MAX_SIDE = 16383
    MAX_CORNERS = 16
    FIRST_DEPTH = 24

cdef uint64_t COLOR_MASK = (<uint64_t>1 << COLUMN_SHIFT) - 1
cdef uint64_t CHANNEL_MASK = (<uint64_t>1 << CHANNEL_BITS) - 1
cdef uint64_t GREY = 1 | <uint64_t>1 << CHANNEL_BITS | <uint64_t>1 << 2 * CHANNEL_BITS
cdef double FAR = 1e15  # corners are pulled in to here, where a double still holds whole pixels
cdef double NOT_A_NUMBER = float("nan")


cdef struct Polygons:
    const double* points
    const uint8_t* colors
    Py_ssize_t count
    int corners
    double xx, xy, x0, yx, yy, y0  # from the layer's frame to the canvas
    bint y_up
    double bleed_x, bleed_y


cdef struct Canvas:
    int width, height
    bint snap
    int depth  # room for runs in each row
    uint64_t* runs  # run k of row y is at [k * height + y], so that deepening is one realloc
    int* run_counts
    float* left  # the extent of the polygon being painted, row by row
    float* right


cdef struct Label:
    const uint8_t* pixels
    int left, top, width, height


cdef class Layer:
    """Convex polygons that move together, painted in order. See _raster.pyi."""

    cdef readonly object points, colors
    cdef readonly double x, y, angle
    cdef readonly bint on_screen
    cdef double bleed_x, bleed_y
    cdef double[:, :, ::1] _points
    cdef const uint8_t[:, ::1] _colors

    def __cinit__(self, points, colors, *, bint on_screen=False, bleed=(0.0, 0.0)):
        self.points = np.array(points, dtype=np.float64, order="C")
        shape = self.points.shape
        if len(shape) != 3 or shape[2] != 2 or not 1 <= shape[1] <= MAX_CORNERS:
            raise ValueError(f"points must have shape (n, 1 to {MAX_CORNERS}, 2), not {shape}")
        self.colors = np.empty((shape[0], 3), dtype=np.uint8)
        self.colors[:] = colors
        self._points = self.points
        self._colors = self.colors
        self.on_screen = on_screen
        self.bleed_x, self.bleed_y = bleed
        if not (0 <= self.bleed_x <= 1 and 0 <= self.bleed_y <= 1):
            raise ValueError(f"bleed must be between 0 and 1, not {bleed}")

    def place(self, double x, double y, double angle):
        self.x, self.y, self.angle = x, y, angle

    def set_box(self, Py_ssize_t index, double x0, double y0, double x1, double y1):
        if not 0 <= index < self._points.shape[0] or self._points.shape[1] != 4:
            raise IndexError(f"the layer has no four-cornered polygon {index}")
        cdef double* p = &self._points[index, 0, 0]
        p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7] = x0, y0, x1, y0, x1, y1, x0, y1

    def hide(self, Py_ssize_t index):
        self.set_box(index, NOT_A_NUMBER, NOT_A_NUMBER, NOT_A_NUMBER, NOT_A_NUMBER)


def paint(scene, int out_width, int out_height, int supersample, double darken):
    cdef Canvas canvas
    cdef Label label
    cdef const uint8_t[:, ::1] label_pixels
    cdef Polygons* sets = NULL
    cdef Py_ssize_t i
    cdef bint painted

    width, height = scene.size
    width, height = width * supersample, height * supersample
    if not (0 < out_width <= width <= MAX_SIDE and 0 < out_height <= height <= MAX_SIDE):
        raise ValueError(f"cannot shrink {width}×{height} to {out_width}×{out_height}")
    cdef int x_unit = math.gcd(width, out_width), y_unit = math.gcd(height, out_height)
    if (width // x_unit) * (height // y_unit) > MAX_WEIGHT:
        raise ValueError(f"{width}×{height} and {out_width}×{out_height} share too few factors")
    if not -1 < darken < 256:
        raise ValueError(f"darken must be between -1 and 256, not {darken}")
    canvas.width, canvas.height, canvas.snap = width, height, scene.snap

    label.width = label.height = label.left = label.top = 0
    if scene.label is not None:
        label_pixels, label.left, label.top = scene.label
        label.height, label.width = label_pixels.shape[0], label_pixels.shape[1]
        label.pixels = &label_pixels[0, 0]

    cdef uint8_t[3] fill = scene.background
    cdef double[4] camera = scene.camera
    cdef tuple layers = tuple(scene.layers)  # keeps them alive while the GIL is released
    cdef Py_ssize_t layer_count = len(layers)
    image = np.empty((out_height, out_width, 3), dtype=np.uint8)
    cdef uint8_t[:, :, ::1] pixels = image
    try:
        sets = <Polygons*>malloc((layer_count + 1) * sizeof(Polygons))
        if sets == NULL:
            raise MemoryError
        for i in range(layer_count):
            if not isinstance(layers[i], Layer):
                raise TypeError(f"a scene holds layers, not {layers[i]!r}")
            aim(&sets[i], <Layer>layers[i], camera, supersample)
        with nogil:
            painted = open_canvas(&canvas, pack(fill))
            for i in range(layer_count):
                painted = painted and paint_polygons(&canvas, &sets[i])
            painted = painted and shrink(
                &canvas, &label, &pixels[0, 0, 0], out_width, out_height, x_unit, y_unit, darken
            )
            close_canvas(&canvas)
    finally:
        free(sets)
    if not painted:
        raise MemoryError
    return image


cdef void aim(Polygons* polygons, Layer layer, const double* camera, double scale) noexcept:
    cdef double zoom = 1, turn = 0, shift_x = 0, shift_y = 0
    if not layer.on_screen:
        zoom, turn, shift_x, shift_y = camera[0], camera[1], camera[2], camera[3]
    cdef double c = cos(turn) * zoom * scale, s = sin(turn) * zoom * scale
    polygons.x0 = c * layer.x - s * layer.y + shift_x * scale
    polygons.y0 = s * layer.x + c * layer.y + shift_y * scale
    if layer.angle != 0:
        c, s = cos(turn + layer.angle) * zoom * scale, sin(turn + layer.angle) * zoom * scale
    polygons.xx, polygons.xy, polygons.yx, polygons.yy = c, -s, s, c
    polygons.y_up = not layer.on_screen
    polygons.bleed_x, polygons.bleed_y = layer.bleed_x, layer.bleed_y
    polygons.count, polygons.corners = layer._points.shape[0], layer._points.shape[1]
    polygons.points, polygons.colors = &layer._points[0, 0, 0], &layer._colors[0, 0]


cdef inline uint64_t pack(const uint8_t* rgb) noexcept nogil:
    return rgb[0] | <uint64_t>rgb[1] << CHANNEL_BITS | <uint64_t>rgb[2] << 2 * CHANNEL_BITS


cdef bint open_canvas(Canvas* canvas, uint64_t color) noexcept nogil:
    cdef int y, height = canvas.height
    canvas.depth = FIRST_DEPTH
    canvas.runs = <uint64_t*>malloc(FIRST_DEPTH * height * sizeof(uint64_t))
    canvas.run_counts = <int*>malloc(height * sizeof(int))
    canvas.left = <float*>malloc(2 * height * sizeof(float))
    if canvas.runs == NULL or canvas.run_counts == NULL or canvas.left == NULL:
        return False
    canvas.right = canvas.left + height
    for y in range(height):
        canvas.runs[y] = color
        canvas.run_counts[y] = 1
    return True


cdef void close_canvas(Canvas* canvas) noexcept nogil:
    free(canvas.runs)
    free(canvas.run_counts)
    free(canvas.left)


cdef bint deepen(Canvas* canvas) noexcept nogil:
    cdef void* runs = realloc(canvas.runs, <size_t>2 * canvas.depth * canvas.height * 8)
    if runs == NULL:
        return False
    canvas.runs = <uint64_t*>runs
    canvas.depth *= 2
    return True


cdef bint paint_polygons(Canvas* canvas, const Polygons* polygons) noexcept nogil:
    cdef double[MAX_CORNERS] xs, ys
    cdef double x, y, low_x, high_x, low_y, high_y, zero_if_finite
    cdef int k, corners = polygons.corners
    cdef Py_ssize_t i
    cdef const double* point
    for i in range(polygons.count):
        point = polygons.points + 2 * corners * i
        low_x = low_y = FAR
        high_x = high_y = -FAR
        zero_if_finite = 0
        for k in range(corners):
            xs[k] = x = polygons.xx * point[2 * k] + polygons.xy * point[2 * k + 1] + polygons.x0
            ys[k] = y = polygons.yx * point[2 * k] + polygons.yy * point[2 * k + 1] + polygons.y0
            low_x, high_x = min(low_x, x), max(high_x, x)
            low_y, high_y = min(low_y, y), max(high_y, y)
        if high_x <= -1 or low_x >= canvas.width or high_y <= -1 or low_y >= canvas.height:
            continue
        for k in range(corners):
            zero_if_finite += xs[k] * 0 + ys[k] * 0
        if zero_if_finite != 0:
            continue
        for k in range(corners):  # to coordinates in which pixel centres are whole numbers
            x, y = min(max(xs[k], -FAR), FAR), min(max(ys[k], -FAR), FAR)
            if canvas.snap:
                x, y = <int64_t>x, <int64_t>y
            else:
                x, y = x - 0.5, y - 0.5
            xs[k], ys[k] = x, canvas.height - 1 - y if polygons.y_up else y
        if not paint_polygon(canvas, polygons, xs, ys, pack(polygons.colors + 3 * i)):
            return False
    return True


cdef bint paint_polygon(
    Canvas* canvas, const Polygons* style, const double* xs, const double* ys, uint64_t color
) noexcept nogil:
    cdef int k, y, start, stop, previous = style.corners - 1
    cdef double low = ys[0], high = ys[0]
    for k in range(style.corners):
        low, high = min(low, ys[k]), max(high, ys[k])
    cdef int top = first_row(canvas, low), bottom = last_row(canvas, high)
    cdef float width = canvas.width
    for y in range(top, bottom + 1):
        canvas.left[y] = width
        canvas.right[y] = -1
    for k in range(style.corners):
        trace_edge(canvas, style, xs[previous], ys[previous], xs[k], ys[k])
        previous = k
    for y in range(top, bottom + 1):
        # The columns whose centres lie in (left, right]; adding 1 makes truncation a floor.
        start = <int>(max(canvas.left[y], <float>-1) + 1)
        stop = <int>(min(canvas.right[y], width - 1) + 1)
        if start < stop:
            if canvas.run_counts[y] + 2 > canvas.depth and not deepen(canvas):
                return False
            splice(canvas, y, start, stop, color)
    return True


cdef inline int first_row(const Canvas* canvas, double y) noexcept nogil:
    y = min(max(y, 0), canvas.height)
    return <int>y + (<int>y < y)


cdef inline int last_row(const Canvas* canvas, double y) noexcept nogil:
    return <int>(min(max(y, -1), canvas.height - 1) + 1) - 1


cdef inline void trace_edge(
    Canvas* canvas, const Polygons* style, double x0, double y0, double x1, double y1
) noexcept nogil:
    """Widen the extent of each row that the edge crosses."""
    if y1 < y0:
        x0, y0, x1, y1 = x1, y1, x0, y0
    cdef int row, top = first_row(canvas, y0), rows = last_row(canvas, y1) - top + 1
    if rows <= 0:
        return
    cdef bint level = y1 - y0 < 1e-9
    cdef double exact_slope = 0 if level else (x1 - x0) / (y1 - y0)
    cdef float slope = exact_slope, first_x = x0 + (top - y0) * exact_slope, x, low, high
    # A shallow edge bleeds far along its row, but never past its own ends.
    cdef float reach = FAR if level else max(style.bleed_x, style.bleed_y * fabs(exact_slope))
    cdef float lowest = min(x0, x1) - style.bleed_x, highest = max(x0, x1) + style.bleed_x
    cdef float* left = canvas.left + top
    cdef float* right = canvas.right + top
    for row in range(rows):
        x = first_x + slope * row
        low, high = max(x - reach, lowest), min(x + reach, highest)
        left[row] = min(left[row], low)
        right[row] = max(right[row], high)


cdef inline void splice(Canvas* canvas, int y, int start, int stop, uint64_t color) noexcept nogil:
    """Give columns [start, stop) of row `y` this colour."""
    cdef Py_ssize_t stride = canvas.height, count = canvas.run_counts[y], first = 0, k
    cdef uint64_t* row = canvas.runs + y
    cdef uint64_t opening = <uint64_t>start << COLUMN_SHIFT
    cdef uint64_t closing = <uint64_t>stop << COLUMN_SHIFT
    while first < count and row[first * stride] < opening:
        first += 1
    cdef Py_ssize_t kept = first  # runs [first, kept) begin under the new one, and go
    while kept < count and row[kept * stride] <= closing | COLOR_MASK:
        kept += 1
    cdef uint64_t resumed = row[(kept - 1) * stride] & COLOR_MASK
    cdef bint opens = first == 0 or row[(first - 1) * stride] & COLOR_MASK != color
    cdef bint closes = stop < canvas.width and resumed != color
    cdef Py_ssize_t shift = first + opens + closes - kept
    if shift > 0:
        for k in range(count - 1, kept - 1, -1):
            row[(k + shift) * stride] = row[k * stride]
    elif shift < 0:
        for k in range(kept, count):
            row[(k + shift) * stride] = row[k * stride]
    if opens:
        row[first * stride] = opening | color
    if closes:
        row[(first + opens) * stride] = closing | resumed
    canvas.run_counts[y] = count + shift


cdef struct Column:  # where a canvas column begins in the output row
    int cell
    short inside, beyond  # the cell's weight that is right of that point, and left of it


cdef bint shrink(
    const Canvas* canvas, const Label* label, uint8_t* out,
    int out_width, int out_height, int x_unit, int y_unit, double darken,
) noexcept nogil:
    # Lengths in a unit of which a canvas pixel and an output pixel are both whole numbers.
    cdef int pixel_width = out_width // x_unit, cell_width = canvas.width // x_unit
    cdef int pixel_height = out_height // y_unit, cell_height = canvas.height // y_unit
    cdef Column* columns = <Column*>malloc((canvas.width + 1) * sizeof(Column))
    cdef uint64_t* changes = <uint64_t*>calloc(out_width + 2, sizeof(uint64_t))
    if columns == NULL or changes == NULL:
        free(columns)
        free(changes)
        return False
    cdef int x, y, cell = 0, filled = 0, share
    for x in range(canvas.width + 1):
        columns[x].cell, columns[x].inside, columns[x].beyond = cell, cell_width - filled, filled
        filled += pixel_width
        if filled >= cell_width:
            cell, filled = cell + 1, filled - cell_width
    filled = 0
    for y in range(canvas.height):
        share = min(pixel_height, cell_height - filled)
        add_row(canvas, label, y, share, columns, changes)
        filled += share
        if filled == cell_height:
            emit_row(changes, out, out_width, cell_width * cell_height, darken)
            out += 3 * out_width
            filled = pixel_height - share
            if filled:
                add_row(canvas, label, y, filled, columns, changes)
    free(columns)
    free(changes)
    return True


cdef inline void add_change(uint64_t* changes, Column column, uint64_t change) noexcept nogil:
    # A change may be negative: it wraps around, and the running sum wraps back.
    changes[column.cell] += change * column.inside
    changes[column.cell + 1] += change * column.beyond


cdef inline void add_row(
    const Canvas* canvas, const Label* label, int y, uint64_t weight,
    const Column* columns, uint64_t* changes,
) noexcept nogil:
    cdef uint64_t run, color, last = 0
    cdef Py_ssize_t k, stop
    cdef const uint8_t* light
    for k in range(canvas.run_counts[y]):
        run = canvas.runs[k * canvas.height + y]
        color = run & COLOR_MASK
        add_change(changes, columns[run >> COLUMN_SHIFT], (color - last) * weight)
        last = color
    if not label.top <= y < <int64_t>label.top + label.height:
        return
    stop = min(<int64_t>label.left + label.width, canvas.width)
    light = label.pixels + (<int64_t>y - label.top) * label.width
    last = 0
    for k in range(max(label.left, 0), stop):
        color = light[k - label.left]
        if color != last:
            add_change(changes, columns[k], (color - last) * GREY * weight)
            last = color
    if last:
        add_change(changes, columns[stop], -last * GREY * weight)


cdef inline void emit_row(
    uint64_t* changes, uint8_t* out, int width, int total_weight, double darken
) noexcept nogil:
    cdef int64_t reciprocal = (<int64_t>1 << 40) // total_weight + 1
    cdef int64_t loss = <int64_t>(darken * (<int64_t>1 << 40))
    cdef uint64_t total = 0
    cdef uint8_t red = 0, green = 0, blue = 0
    cdef int x
    for x in range(width):
        if changes[x]:  # most pixels repeat their neighbour
            total += changes[x]
            red = level(total, reciprocal, loss)
            green = level(total >> CHANNEL_BITS, reciprocal, loss)
            blue = level(total >> 2 * CHANNEL_BITS, reciprocal, loss)
        out[3 * x], out[3 * x + 1], out[3 * x + 2] = red, green, blue
    memset(changes, 0, (width + 2) * sizeof(uint64_t))


cdef inline uint8_t level(uint64_t total, int64_t reciprocal, int64_t loss) noexcept nogil:
    return min(max(<int64_t>(total & CHANNEL_MASK) * reciprocal - loss, 0) >> 40, 255)
