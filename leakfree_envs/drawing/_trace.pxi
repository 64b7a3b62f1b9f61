# Part of _raster.pyx: step 1, from polygons to their ends on each scan line.


cdef bint trace_layer(Picture* picture, const Polygons* layer) noexcept nogil:
    cdef Box view = in_view(picture, layer), box
    cdef Py_ssize_t group, first
    for group in range((layer.count + GROUP - 1) // GROUP):
        box, first = layer.groups[group], group * GROUP
        if (
            (box.right < view.left) | (box.left > view.right)
            | (box.high < view.low) | (box.low > view.high)
        ):
            continue
        if not trace_polygons(picture, layer, first, min(first + GROUP, layer.count)):
            return False
    return True


cdef inline Box in_view(const Picture* picture, const Polygons* layer) noexcept nogil:
    """A box in the layer's frame that holds the window. With a NaN in it, it culls nothing."""
    cdef double squared_zoom = layer.xx * layer.xx + layer.yx * layer.yx
    if not 1 / FAR < squared_zoom < FAR:
        return Box(-INFINITY, INFINITY, -INFINITY, INFINITY)
    cdef double c = layer.xx / squared_zoom, s = layer.yx / squared_zoom
    cdef double dx = picture.window_width / 2 - layer.x0, dy = picture.window_height / 2 - layer.y0
    cdef double wide = picture.window_width / 2 + MARGIN, tall = picture.window_height / 2 + MARGIN
    cdef double x = c * dx + s * dy, reach_x = fabs(c) * wide + fabs(s) * tall
    cdef double y = c * dy - s * dx, reach_y = fabs(s) * wide + fabs(c) * tall
    return Box(x - reach_x, x + reach_x, y - reach_y, y + reach_y)


cdef bint trace_polygons(
    Picture* picture, const Polygons* layer, Py_ssize_t first, Py_ssize_t end
) noexcept nogil:
    cdef double xs[MAX_CORNERS]
    cdef double ys[MAX_CORNERS]
    cdef double x, y, outside, zero_if_finite
    cdef double half_width = picture.window_width / 2, half_height = picture.window_height / 2
    cdef double across = picture.width * STEPS / picture.window_width
    cdef double down = picture.height * LINES / picture.window_height
    cdef int k
    cdef Py_ssize_t i
    cdef const double* point
    for i in range(first, end):
        point = layer.points + 2 * layer.corners * i
        x = layer.xx * point[0] + layer.xy * point[1] + layer.x0
        y = layer.yx * point[0] + layer.yy * point[1] + layer.y0
        outside = max(fabs(x - half_width) - half_width, fabs(y - half_height) - half_height)
        if outside > layer.radius:
            continue
        zero_if_finite = 0
        for k in range(layer.corners):
            x = layer.xx * point[2 * k] + layer.xy * point[2 * k + 1] + layer.x0
            y = layer.yx * point[2 * k] + layer.yy * point[2 * k + 1] + layer.y0
            zero_if_finite += x * 0 + y * 0
            x, y = clamp(x, -FAR, FAR), clamp(y, -FAR, FAR)
            if picture.snap:
                x, y = <int64_t>x + 0.5, <int64_t>y + 0.5
            if layer.y_up:
                y = picture.window_height - y
            xs[k], ys[k] = x * across, y * down - 0.5  # scan line n is at y = n
        if zero_if_finite == 0 and not trace_polygon(
            picture, layer, xs, ys, across, down, pack(picture, layer.colors + 3 * i)
        ):
            return False
    return True


cdef inline double clamp(double value, double low, double high) noexcept nogil:
    value = value if value > low else low  # and a NaN becomes `low`
    return value if value < high else high


cdef inline int line_from(const Picture* picture, double y) noexcept nogil:
    """The first scan line below `y`."""
    return <int>(clamp(y, -1, picture.height * LINES - 1) + 1)


cdef bint trace_polygon(
    Picture* picture, const Polygons* layer, const double* xs, const double* ys,
    double across, double down, uint64_t color,
) noexcept nogil:
    cdef double pad = 0.5 * down if picture.snap else 0  # a snapped corner fills its whole pixel
    cdef double bleed_x = layer.bleed_x * across, bleed_y = layer.bleed_y * down
    cdef double low_x = xs[0], high_x = xs[0], low_y = ys[0], high_y = ys[0], area = 0
    cdef int k, line, last = layer.corners - 1, full = picture.width * STEPS
    for k in range(1, layer.corners):
        low_x, high_x = min(low_x, xs[k]), max(high_x, xs[k])
        low_y, high_y = min(low_y, ys[k]), max(high_y, ys[k])
        area += (xs[k - 1] - xs[0]) * (ys[k] - ys[0]) - (xs[k] - xs[0]) * (ys[k - 1] - ys[0])
    cdef Traced* traced = &picture.traced[picture.count]
    cdef int first_line = line_from(picture, low_y - pad)
    cdef int end_line = line_from(picture, high_y + pad)
    traced.left = <int>clamp(low_x - bleed_x, 0, full)
    traced.right = <int>clamp(high_x + bleed_x + 1, 0, full)
    if first_line >= end_line or traced.left >= traced.right:
        return True
    traced.top, traced.bottom = first_line // LINES, (end_line + LINES - 1) // LINES
    traced.color = color
    pack_bounds(traced)
    for line in range(traced.top * LINES, traced.bottom * LINES):
        picture.left[line], picture.right[line] = full, 0
    for k in range(layer.corners):
        if ys[k] == ys[last] or (ys[k] > ys[last]) == (area > 0):
            trace_edge(picture, picture.right, 1, xs, ys, last, k, pad, bleed_x, bleed_y)
        if ys[k] == ys[last] or (ys[k] > ys[last]) != (area > 0):
            trace_edge(picture, picture.left, -1, xs, ys, last, k, pad, bleed_x, bleed_y)
        last = k
    return keep_ends(picture, traced)


cdef inline void trace_edge(
    const Picture* picture, float* side, float outward, const double* xs, const double* ys,
    int a, int b, double pad, double bleed_x, double bleed_y,
) noexcept nogil:
    """Push `side` outward to the edge from corner a to corner b, on each line that it crosses."""
    if ys[b] < ys[a]:
        a, b = b, a
    cdef int first = line_from(picture, ys[a] - pad), end = line_from(picture, ys[b] + pad)
    cdef bint level = ys[b] - ys[a] < 1e-9
    cdef double exact_slope = 0 if level else (xs[b] - xs[a]) / (ys[b] - ys[a])
    # A shallow edge bleeds far along its line, but never past its own ends.
    cdef double reach = 1e30 if level else max(bleed_x, bleed_y * fabs(exact_slope))
    cdef float x = xs[a] + (first - ys[a]) * exact_slope + outward * reach, slope = exact_slope
    cdef float limit
    if outward > 0:
        limit = min(max(xs[a], xs[b]) + bleed_x, picture.width * STEPS)
    else:
        limit = max(min(xs[a], xs[b]) - bleed_x, 0)
    cdef int line
    if picture.avx2:
        push_side_avx2(side, first, end, outward > 0, x, slope, limit)
    elif outward > 0:
        for line in range(first, end):
            side[line] = max(side[line], min(x + slope * (line - first), limit))
    else:
        for line in range(first, end):
            side[line] = min(side[line], max(x + slope * (line - first), limit))


cdef bint keep_ends(Picture* picture, Traced* traced) noexcept nogil:
    """Store the polygon just traced. One that covers the picture becomes its background."""
    cdef int row, line, rows = traced.bottom - traced.top, full = picture.width * STEPS
    cdef int last = picture.height * LINES - 1
    if (
        rows == picture.height
        and max(picture.left[0], picture.left[last]) == 0
        and min(picture.right[0], picture.right[last]) == full
    ):
        picture.traced[0].color, picture.count, picture.ends_used = traced.color, 1, 0
        return True
    cdef void* grown
    if picture.ends_used + rows > picture.ends_room:
        picture.ends_room *= 2
        grown = realloc(picture.ends, picture.ends_room * sizeof(Ends))
        if grown == NULL:
            return False
        picture.ends = <Ends*>grown
    traced.ends = picture.ends_used - traced.top
    cdef Ends* ends = picture.ends + picture.ends_used
    cdef const float* left = picture.left + traced.top * LINES
    cdef const float* right = picture.right + traced.top * LINES
    if picture.avx2:
        round_ends_avx2(ends, left, right, rows, picture.count)
    else:
        for row in range(rows):
            round_ends(ends + row, left + row * LINES, right + row * LINES, picture.count)
    picture.ends_used += rows
    picture.count += 1
    return True


cdef inline void round_ends(
    Ends* ends, const float* left, const float* right, int16_t number
) noexcept nogil:
    cdef int line
    cdef int16_t start, stop, empty
    for line in range(LINES):
        start, stop = <int>(left[line] + <float>0.5), <int>(right[line] + <float>0.5)
        empty = -(stop <= start)
        ends.start[line], ends.stop[line] = start, stop
        ends.under_start[line] = ends.under_stop[line] = number & empty
