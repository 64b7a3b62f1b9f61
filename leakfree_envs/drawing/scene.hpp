// A picture as the painter takes it: layers of convex polygons, seen through a camera.
// Layers and scenes own nothing, so a task can assemble one on the stack for each frame.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace leakfree::drawing {

constexpr int MAX_CORNERS = 16;
constexpr int MAX_POLYGONS = 32000;  // in a scene, so that a polygon's number fits 15 bits
constexpr int MAX_SIDE = 1023;       // of an image, so that a position across it fits 15 bits

struct Point {
    double x, y;
};

struct Color {
    using Scalar = uint8_t;
    uint8_t red, green, blue;
};

struct Size {
    int width, height;
};

struct Box {
    double left = INFINITY, right = -INFINITY, low = INFINITY, high = -INFINITY;
};

// Where a long run of polygons lies, so that the painter can pass over those out of view.
struct Bounds {
    static constexpr size_t GROUP = 10;

    std::vector<Box> groups;  // one around each GROUP of polygons
    double radius = 0;        // no corner is further than this from its polygon's first

    void measure(const Point* points, size_t polygons, int corners) {
        groups.assign((polygons + GROUP - 1) / GROUP, Box{});
        radius = 0;
        for (size_t polygon = 0; polygon < polygons; polygon++, points += corners) {
            Box& box = groups[polygon / GROUP];
            for (int k = 0; k < corners; k++) {
                auto [x, y] = points[k];
                radius = std::max(radius, std::abs(x - points->x) + std::abs(y - points->y));
                box = {std::min(box.left, x), std::max(box.right, x), std::min(box.low, y),
                       std::max(box.high, y)};
            }
        }
    }
};

// Convex polygons that move together, painted in order. A polygon with fewer corners repeats its
// last one, and one with a corner that isn't finite is not painted.
struct Layer {
    const Point* points;
    const Color* colors;
    size_t polygons;
    int corners;
    Point bleed;           // how many window pixels the paint spreads past an edge
    const Bounds* bounds;  // may be null
    Point position;
    double angle;
    bool on_screen;  // points are window pixels from the top left, and ignore the camera
};

// A world point is scaled and turned about the origin, then shifted from the window's bottom left.
struct Camera {
    double zoom, turn;
    Point shift;
};

struct Scene {
    Point window;  // its width and height
    Color background;
    Camera camera;
    bool snap;     // truncate corners to whole pixels, as pygame does
    double panel;  // the height of a strip along the bottom that layers on screen cover entirely
    const Layer* layers;  // back to front
    size_t layer_count;
};

// `value` brought into the range. A NaN becomes `low`.
inline double clamp(double value, double low, double high) {
    value = value > low ? value : low;
    return value < high ? value : high;
}

}  // namespace leakfree::drawing
