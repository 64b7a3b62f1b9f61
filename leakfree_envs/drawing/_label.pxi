# Part of _raster.pyx: a grey image added to the finished pixels.


cdef class Label:
    """A grey image in the window. See _raster.pyi."""

    cdef readonly object image
    cdef readonly int left, top
    cdef const uint8_t[:, ::1] light
    # The image shrunk to pixels, which is kept since a label lasts for several frames.
    cdef tuple shrunk_for
    cdef bytearray levels
    cdef Py_ssize_t first_row, end_row, first_x, end_x

    def __cinit__(self, image not None, int left, int top):
        self.light = self.image = image
        self.left, self.top = left, top

    cdef add_to(self, const Picture* picture, uint8_t* out):
        sizes = (
            picture.width, picture.height, picture.window_width, picture.window_height,
            picture.darken,
        )
        if sizes != self.shrunk_for:
            self.shrunk_for = None
            self.shrink(picture)
            self.shrunk_for = sizes
        cdef const uint8_t* level = self.levels
        cdef uint8_t* pixel
        cdef Py_ssize_t row, x, channel
        for row in range(self.first_row, self.end_row):
            for x in range(self.first_x, self.end_x):
                pixel = out + 3 * (row * picture.width + x)
                for channel in range(3):
                    pixel[channel] = min(pixel[channel] + level[0], 255)
                level += 1

    cdef shrink(self, const Picture* picture):
        """Find the mean of the image over each pixel that it touches."""
        cdef Py_ssize_t columns = self.light.shape[1], lines = self.light.shape[0], row, x, k, line
        cdef double tall = picture.window_height / picture.height
        cdef double wide = picture.window_width / picture.width
        self.first_row = cell(self.top / tall, picture.height)
        self.end_row = cell((self.top + lines) / tall + 1, picture.height)
        self.first_x = cell(self.left / wide, picture.width)
        self.end_x = cell((self.left + columns) / wide + 1, picture.width)
        self.levels = bytearray((self.end_row - self.first_row) * (self.end_x - self.first_x))
        cdef uint8_t* level = self.levels
        cdef double start, light
        cdef float share
        cdef const uint8_t* source
        cdef float* sums = <float*>malloc((columns + 1) * sizeof(float))
        if sums == NULL:
            raise MemoryError
        for row in range(self.first_row, self.end_row):
            memset(sums, 0, columns * sizeof(float))
            start = row * tall - self.top
            for line in range(cell(start, lines), cell(start + tall + 1, lines)):
                share, source = overlap(line, start, tall), &self.light[line, 0]
                for k in range(columns):
                    sums[k] += share * source[k]
            for x in range(self.first_x, self.end_x):
                start, light = x * wide - self.left, 0
                for k in range(cell(start, columns), cell(start + wide + 1, columns)):
                    light += overlap(k, start, wide) * sums[k]
                level[0] = <int>clamp(light / (tall * wide) + 0.5 - picture.darken * 0.75, 0, 255)
                level += 1
        free(sums)


def stamp(uint8_t[:, ::1] image not None, const uint8_t[:, ::1] glyph not None, Py_ssize_t left):
    cdef Py_ssize_t row, k, columns = glyph.shape[1]
    if glyph.shape[0] > image.shape[0] or not 0 <= left <= image.shape[1] - columns:
        raise ValueError(f"the glyph does not fit in the image at column {left}")
    cdef uint8_t* target
    cdef const uint8_t* source
    for row in range(glyph.shape[0]):
        target, source = &image[row, left], &glyph[row, 0]
        for k in range(columns):
            target[k] |= source[k]


cdef inline Py_ssize_t cell(double position, Py_ssize_t count) noexcept nogil:
    return <Py_ssize_t>clamp(position, 0, count)


cdef inline double overlap(double index, double start, double length) noexcept nogil:
    """How much of cell `index` lies in the `length` from `start`."""
    return max(min(index + 1, start + length) - max(index, start), 0)
