# Part of _raster.pyx: a grey image added to the finished pixels.


cdef bint add_label(
    const Picture* picture, uint8_t* out, const uint8_t[:, ::1] label, int left, int top
) noexcept nogil:
    """Lighten each pixel by the mean of `label` over its area."""
    cdef Py_ssize_t columns = label.shape[1], lines = label.shape[0], row, x, k, line
    cdef double tall = picture.window_height / picture.height
    cdef double wide = picture.window_width / picture.width
    cdef double start, light
    cdef float share
    cdef int channel, level, width = picture.width, height = picture.height
    cdef const uint8_t* source
    cdef uint8_t* pixel
    cdef float* sums = <float*>malloc((columns + 1) * sizeof(float))
    if sums == NULL:
        return False
    for row in range(cell(top / tall, height), cell((top + lines) / tall + 1, height)):
        for k in range(columns):
            sums[k] = 0
        start = row * tall - top
        for line in range(cell(start, lines), cell(start + tall + 1, lines)):
            share, source = overlap(line, start, tall), &label[line, 0]
            for k in range(columns):
                sums[k] += share * source[k]
        for x in range(cell(left / wide, width), cell((left + columns) / wide + 1, width)):
            start, light = x * wide - left, 0
            for k in range(cell(start, columns), cell(start + wide + 1, columns)):
                light += overlap(k, start, wide) * sums[k]
            level = <int>clamp(light / (tall * wide) + 0.5 - picture.darken * 0.75, 0, 255)
            pixel = out + 3 * (row * width + x)
            for channel in range(3):
                pixel[channel] = min(pixel[channel] + level, 255)
    free(sums)
    return True


cdef inline Py_ssize_t cell(double position, Py_ssize_t count) noexcept nogil:
    return <Py_ssize_t>clamp(position, 0, count)


cdef inline double overlap(double index, double start, double length) noexcept nogil:
    """How much of cell `index` lies in the `length` from `start`."""
    return max(min(index + 1, start + length) - max(index, start), 0)
