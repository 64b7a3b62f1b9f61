from libc.stdint cimport uint8_t
from libcpp.string_view cimport string_view
from libcpp.vector cimport vector


cdef extern from "leakfree_envs/drawing/painter.hpp" namespace "leakfree::drawing" nogil:
    enum:
        MAX_CORNERS
        MAX_POLYGONS
        MAX_SIDE

    cdef struct Point:
        double x, y

    cdef struct Color:
        uint8_t red, green, blue

    cdef struct Size:
        int width, height

    cdef cppclass Bounds:
        void measure(const Point* points, size_t polygons, int corners) except +

    cdef struct NativeLayer "leakfree::drawing::Layer":
        const Point* points
        const Color* colors
        size_t polygons
        int corners
        Point bleed
        const Bounds* bounds
        Point position
        double angle
        bint on_screen

    cdef struct Camera:
        double zoom, turn
        Point shift

    cdef struct NativeScene "leakfree::drawing::Scene":
        Point window
        Color background
        Camera camera
        bint snap
        double panel
        const NativeLayer* layers
        size_t layer_count

    cdef cppclass Painter:
        void paint(const NativeScene&, Size, int darken, uint8_t* out, bint plain) except +


cdef extern from "leakfree_envs/drawing/label.hpp" namespace "leakfree::drawing" nogil:
    cdef cppclass GrayImage:
        vector[uint8_t] levels
        Size size

    cdef cppclass NativeDigits "leakfree::drawing::Digits":
        GrayImage glyphs[11]
        int advances[11][12]
        void set(string_view number, GrayImage& image) except +

    cdef cppclass NativeLabel "leakfree::drawing::Label":
        void shrink(const GrayImage&, Point corner, Point window, Size, int darken) except +
        void add_to(uint8_t* picture)


cdef extern from "leakfree_envs/drawing/frames.hpp" namespace "leakfree::drawing" nogil:
    cdef cppclass FrameFormat:
        FrameFormat()
        FrameFormat(Size picture, bint gray, Size size) except +


cdef class Digits:
    cdef NativeDigits native


cdef object copy_layer(const NativeLayer& layer)
cdef object copy_gray(const GrayImage& image)
