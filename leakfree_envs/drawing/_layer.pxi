# Part of _raster.pyx: the polygons that it paints.


cdef class Layer:
    """Convex polygons that move together, painted in order. See _raster.pyi."""

    cdef readonly object points, colors
    cdef readonly double x, y, angle
    cdef readonly bint on_screen
    cdef double bleed_x, bleed_y, radius
    cdef Box* groups  # around each GROUP of polygons, wherever they have been
    cdef double[:, :, ::1] _points
    cdef const uint8_t[:, ::1] _colors

    def __cinit__(self, points, colors, *, bint on_screen=False, bleed=(0.0, 0.0)):
        stored = np.array(points, dtype=np.float64, order="C")
        shape = stored.shape
        if len(shape) != 3 or shape[2] != 2 or not 1 <= shape[1] <= MAX_CORNERS:
            raise ValueError(f"points must have shape (n, 1 to {MAX_CORNERS}, 2), not {shape}")
        self._points = stored
        self.points = stored.view()
        self.points.flags.writeable = False
        self.colors = np.empty((shape[0], 3), dtype=np.uint8)
        self.colors[:] = colors
        self._colors = self.colors
        self.on_screen = on_screen
        self.bleed_x, self.bleed_y = bleed
        if not (0 <= self.bleed_x <= 1 and 0 <= self.bleed_y <= 1):
            raise ValueError(f"bleed must be between 0 and 1, not {bleed}")
        self.groups = <Box*>malloc((self.count() // GROUP + 1) * sizeof(Box))
        if self.groups == NULL:
            raise MemoryError
        cdef Py_ssize_t i
        for i in range(self.count()):
            if i % GROUP == 0:
                self.groups[i // GROUP] = Box(INFINITY, -INFINITY, INFINITY, -INFINITY)
            self.widen_bounds(i)

    def __dealloc__(self):
        free(self.groups)

    cdef void widen_bounds(self, Py_ssize_t index) noexcept:
        cdef const double* p = &self._points[index, 0, 0]
        cdef Py_ssize_t k
        cdef Box* box = &self.groups[index // GROUP]
        cdef double distance
        for k in range(self._points.shape[1]):
            distance = fabs(p[2 * k] - p[0]) + fabs(p[2 * k + 1] - p[1])
            if distance > self.radius:
                self.radius = distance
            box.left, box.right = min(box.left, p[2 * k]), max(box.right, p[2 * k])
            box.low, box.high = min(box.low, p[2 * k + 1]), max(box.high, p[2 * k + 1])

    cdef Py_ssize_t count(self) noexcept:
        return self._points.shape[0]

    def place(self, double x, double y, double angle):
        self.x, self.y, self.angle = x, y, angle

    def set_box(self, Py_ssize_t index, double x0, double y0, double x1, double y1):
        cdef double* p = self.quad(index)
        p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7] = x0, y0, x1, y0, x1, y1, x0, y1
        self.widen_bounds(index)

    def hide(self, Py_ssize_t index):
        self.quad(index)[0] = NOT_A_NUMBER

    cdef double* quad(self, Py_ssize_t index) except NULL:
        if not 0 <= index < self._points.shape[0] or self._points.shape[1] != 4:
            raise IndexError(f"the layer has no four-cornered polygon {index}")
        return &self._points[index, 0, 0]
