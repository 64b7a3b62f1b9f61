# distutils: language=c++
# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""The painter of painter.hpp, for scenes that are put together in Python. See _raster.pyi."""

import numpy as np


cdef extern from * nogil:
    """
    static void format_picture(const leakfree::drawing::FrameFormat& format, const uint8_t* picture,
                               size_t bytes, uint8_t* out, bool plain) {
        leakfree::drawing::FrameFormat::Scratch scratch;
        format.make([&](uint8_t* rgb) { std::copy_n(picture, bytes, rgb); }, scratch, out, plain);
    }
    """
    void format_picture(const FrameFormat&, const uint8_t*, size_t, uint8_t*, bint) except +


cdef class Layer:
    cdef readonly object points, colors
    cdef NativeLayer native
    cdef Bounds bounds
    # These hold the arrays' buffers, so that nobody can move them.
    cdef const double[:, :, ::1] _points
    cdef const uint8_t[:, ::1] _colors

    def __cinit__(self, points, colors, *, bint on_screen=False, bleed=(0.0, 0.0)):
        stored = np.array(points, dtype=np.float64, order="C")
        shape = stored.shape
        if len(shape) != 3 or shape[2] != 2 or not 1 <= shape[1] <= MAX_CORNERS:
            raise ValueError(f"points must have shape (n, 1 to {MAX_CORNERS}, 2), not {shape}")
        across, down = bleed
        if not (0 <= across <= 1 and 0 <= down <= 1):
            raise ValueError(f"bleed must be between 0 and 1, not {bleed}")
        stored.flags.writeable = False
        self._points = self.points = stored
        self._colors = self.colors = np.empty((shape[0], 3), dtype=np.uint8)
        self.colors[:] = colors
        self.native = NativeLayer(
            <const Point*>&self._points[0, 0, 0], <const Color*>&self._colors[0, 0], shape[0],
            shape[1], Point(across, down), &self.bounds, Point(0, 0), 0, on_screen,
        )
        self.bounds.measure(self.native.points, shape[0], shape[1])

    @property
    def on_screen(self):
        return self.native.on_screen

    @property
    def x(self):
        return self.native.position.x

    @property
    def y(self):
        return self.native.position.y

    @property
    def angle(self):
        return self.native.angle

    def place(self, double x, double y, double angle):
        self.native.position, self.native.angle = Point(x, y), angle


cdef class Label:
    cdef readonly object image
    cdef readonly int left, top
    cdef GrayImage native

    def __cinit__(self, image not None, int left, int top):
        read_gray(image, self.native)
        self.image, self.left, self.top = image, left, top


cdef class Digits:
    def __cinit__(self, glyphs, advances):
        cdef int k, following
        for k in range(11):
            read_gray(glyphs[k], self.native.glyphs[k])
            for following in range(12):
                self.native.advances[k][following] = max(advances[k][following], 0)

    def image(self, str number not None):
        cdef GrayImage image
        cdef bytes text = number.encode()
        self.native.set(string_view(text, len(text)), image)
        return copy_gray(image)


def paint(scene, int width, int height, int darken, bint plain=False):
    cdef NativeScene native
    native.window.x, native.window.y = scene.size
    native.background.red, native.background.green, native.background.blue = scene.background
    zoom, turn, shift_x, shift_y = scene.camera
    native.camera = Camera(zoom, turn, Point(shift_x, shift_y))
    native.snap, native.panel = scene.snap, 0
    require_size(width, height)
    if not (width <= native.window.x < 1e6 and height <= native.window.y < 1e6):
        raise ValueError(f"cannot shrink a window of {scene.size} to {width}×{height}")
    if not 0 <= darken <= 255:
        raise ValueError(f"darken must be 0 to 255, not {darken}")

    cdef tuple layers = tuple(scene.layers)  # keeps them alive while the GIL is released
    cdef vector[NativeLayer] natives
    cdef size_t polygons = 0
    for layer in layers:
        if not isinstance(layer, Layer):
            raise TypeError(f"a scene holds layers, not {layer!r}")
        natives.push_back((<Layer>layer).native)
        polygons += natives.back().polygons
    if polygons > MAX_POLYGONS:
        raise ValueError(f"a scene holds at most {MAX_POLYGONS} polygons, not {polygons}")
    native.layers, native.layer_count = natives.data(), natives.size()

    image = np.empty((height, width, 3), np.uint8)
    cdef uint8_t[:, :, ::1] pixels = image
    cdef Size size = Size(width, height)
    cdef Painter painter
    with nogil:
        painter.paint(native, size, darken, &pixels[0, 0, 0], plain)
    cdef Label label = scene.label
    cdef NativeLabel shrunk
    if label is not None:
        shrunk.shrink(label.native, Point(label.left, label.top), native.window, size, darken)
        shrunk.add_to(&pixels[0, 0, 0])
    return image


def frame(const uint8_t[:, :, ::1] picture not None, bint gray, int width, int height,
          bint plain=False):
    require_size(width, height)
    require_size(picture.shape[1], picture.shape[0])
    if picture.shape[2] != 3:
        raise ValueError(f"a picture has 3 channels, not {picture.shape[2]}")
    image = np.empty([height, width] if gray else [height, width, 3], np.uint8)
    cdef uint8_t[::1] out = image.reshape(-1)
    cdef FrameFormat format = FrameFormat(
        Size(picture.shape[1], picture.shape[0]), gray, Size(width, height)
    )
    format_picture(format, &picture[0, 0, 0], picture.size, &out[0], plain)
    return image


cdef require_size(Py_ssize_t width, Py_ssize_t height):
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE):
        raise ValueError(f"an image is 1 to {MAX_SIDE} pixels each way, not {width}×{height}")


cdef read_gray(const uint8_t[:, ::1] levels, GrayImage& image):
    image.levels.assign(&levels[0, 0], &levels[0, 0] + levels.shape[0] * levels.shape[1])
    image.size = Size(levels.shape[1], levels.shape[0])


cdef object copy_gray(const GrayImage& image):
    levels = (<const char*>image.levels.const_data())[:image.levels.size()]
    return np.frombuffer(levels, np.uint8).reshape(image.size.height, image.size.width)


cdef object copy_layer(const NativeLayer& layer):
    points = (<const char*>layer.points)[:layer.polygons * layer.corners * sizeof(Point)]
    colors = (<const char*>layer.colors)[:layer.polygons * sizeof(Color)]
    copy = Layer(
        np.frombuffer(points).reshape(layer.polygons, layer.corners, 2),
        np.frombuffer(colors, np.uint8).reshape(layer.polygons, 3),
        on_screen=layer.on_screen,
        bleed=(layer.bleed.x, layer.bleed.y),
    )
    copy.place(layer.position.x, layer.position.y, layer.angle)
    return copy
