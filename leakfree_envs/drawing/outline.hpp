// From a layer's polygons to outlines in the image: which are in view, and where their edges lie.
// Across the image, the unit is a position; down it, a scan line, with line n at y = n.
#pragma once

#include "leakfree_envs/drawing/avx2.hpp"
#include "leakfree_envs/drawing/loops.hpp"
#include "leakfree_envs/drawing/scene.hpp"

namespace leakfree::drawing {

// The edges that bound one polygon, on each side. Each list is padded to twice `pairs`.
struct Outline {
    Extent extent;
    int pairs;
    Edge lefts[MAX_CORNERS + 1], rights[MAX_CORNERS + 1];
};

// How one layer falls on an image.
class Projection {
public:
    // `turn` is the cosine and the sine of the camera's.
    Projection(const Scene& scene, Point turn, const Layer& layer, Size size)
        : layer_(layer), window_(scene.window), snap_(scene.snap) {
        Camera camera = layer.on_screen ? Camera{1, 0, {0, 0}} : scene.camera;
        if (layer.on_screen) turn = {1, 0};
        cos_ = turn.x * camera.zoom, sin_ = turn.y * camera.zoom;
        origin_ = camera.shift;
        origin_ = in_window(layer.position);
        if (layer.angle != 0) {
            cos_ = std::cos(camera.turn + layer.angle) * camera.zoom;
            sin_ = std::sin(camera.turn + layer.angle) * camera.zoom;
        }
        radius_ = layer.bounds ? layer.bounds->radius * std::abs(camera.zoom) + MARGIN : INFINITY;
        double covered = layer.on_screen ? 0 : scene.panel * size.height / window_.y;
        rows = size.height - int(covered);
        full = size.width * STEPS;
        scale_ = {full / window_.x, size.height * LINES / window_.y};
        bleed_ = {layer.bleed.x * scale_.x, layer.bleed.y * scale_.y};
        pad_ = snap_ ? 0.5 * scale_.y : 0;  // a snapped corner fills its whole pixel
    }

    int rows;  // how many, from the top, the layer can show in
    int full;  // the position of the image's right edge

    // A box in the layer's frame that holds the window.
    Box view() const {
        double squared_zoom = cos_ * cos_ + sin_ * sin_;
        if (!(1 / FAR < squared_zoom && squared_zoom < FAR))
            return {-INFINITY, INFINITY, -INFINITY, INFINITY};
        double c = cos_ / squared_zoom, s = sin_ / squared_zoom;
        double dx = window_.x / 2 - origin_.x, dy = window_.y / 2 - origin_.y;
        double wide = window_.x / 2 + MARGIN, tall = window_.y / 2 + MARGIN;
        double x = c * dx + s * dy, reach_x = std::abs(c) * wide + std::abs(s) * tall;
        double y = c * dy - s * dx, reach_y = std::abs(s) * wide + std::abs(c) * tall;
        return {x - reach_x, x + reach_x, y - reach_y, y + reach_y};
    }

    // A bit for each polygon from `first` to `end` whose first corner is near enough to the window.
    uint32_t may_show(size_t first, size_t end) const {
        const double half_width = window_.x / 2, half_height = window_.y / 2;
        uint32_t near = 0;
        for (size_t polygon = first; polygon < end; polygon++) {
            const auto [x, y] = in_window(layer_.points[polygon * layer_.corners]);
            const double outside = std::max(std::abs(x - half_width) - half_width,
                                            std::abs(y - half_height) - half_height);
            near |= uint32_t(!(outside > radius_)) << (polygon - first);
        }
        return near;
    }

    // False if the polygon doesn't show.
    bool trace(size_t polygon, Outline& outline) const {
        const int corners = layer_.corners;
        const Point* points = layer_.points + polygon * corners;
        double xs[MAX_CORNERS] = {}, ys[MAX_CORNERS] = {}, zero_if_finite = 0;
        for (int k = 0; k < corners; k++) {
            auto [x, y] = in_window(points[k]);
            zero_if_finite += x * 0 + y * 0;
            x = clamp(x, -FAR, FAR), y = clamp(y, -FAR, FAR);
            if (snap_) x = int64_t(x) + 0.5, y = int64_t(y) + 0.5;
            if (!layer_.on_screen) y = window_.y - y;
            xs[k] = x * scale_.x, ys[k] = y * scale_.y - 0.5;
        }
        Box box{xs[0], xs[0], ys[0], ys[0]};
        double area = 0;
        for (int k = 1; k < corners; k++) {
            box = {std::min(box.left, xs[k]), std::max(box.right, xs[k]), std::min(box.low, ys[k]),
                   std::max(box.high, ys[k])};
            area += (xs[k - 1] - xs[0]) * (ys[k] - ys[0]) - (xs[k] - xs[0]) * (ys[k - 1] - ys[0]);
        }
        int first = line_below(box.low - pad_), end = line_below(box.high + pad_);
        int16_t left = clamp(box.left - bleed_.x, 0, full);
        int16_t right = clamp(box.right + bleed_.x + 1, 0, full);
        if ((zero_if_finite != 0) | (first >= end) | (left >= right)) return false;
        outline.extent = {int16_t(first / LINES), int16_t((end + LINES - 1) / LINES), left, right};

        int lefts = 0, rights = 0;
        for (int k = 0, last = corners - 1; k < corners; last = k++) {
            bool down = ys[k] > ys[last], level = ys[k] == ys[last];
            int upper = ys[k] < ys[last] ? k : last, lower = k + last - upper;
            Edge &as_left = outline.lefts[lefts], &as_right = outline.rights[rights];
            bool crosses = bound({xs[upper], ys[upper]}, {xs[lower], ys[lower]}, as_left, as_right);
            lefts += crosses & (level | (down != (area > 0)));
            rights += crosses & (level | (down == (area > 0)));
        }
        outline.pairs = (std::max({lefts, rights, 1}) + 1) / 2;
        for (int k = 0; k < 2 * outline.pairs; k++) {
            outline.lefts[k] = k < lefts ? outline.lefts[k] : Edge{};
            outline.rights[k] = k < rights ? outline.rights[k] : Edge{};
        }
        return true;
    }

#ifdef DRAWING_AVX2
    // `trace`, with a lane for each of four corners and for the edge that ends there.
    DRAWING_AVX2 bool trace_quad(size_t polygon, Outline& outline) const;
#endif

private:
    static constexpr double MARGIN = 2;  // window pixels that snapping and bleeding can add
    static constexpr double FAR = 1e15;  // corners are pulled in to here, where pixels are whole

    Point in_window(Point point) const {
        return {cos_ * point.x - sin_ * point.y + origin_.x,
                sin_ * point.x + cos_ * point.y + origin_.y};
    }

    int line_below(double y) const { return int(clamp(y, -1, rows * LINES - 1) + 1); }

    // The edge from `a` down to `b`, as a left and as a right side. False if it crosses no line.
    bool bound(Point a, Point b, Edge& left, Edge& right) const {
        int first = line_below(a.y - pad_), lines = line_below(b.y + pad_) - first;
        bool level = b.y - a.y < 1e-9;
        double slope = level ? 0 : (b.x - a.x) / (b.y - a.y), x = a.x + (first - a.y) * slope;
        // A shallow edge bleeds far along its line, but never past its own ends.
        double reach = level ? 1e30 : std::max(bleed_.x, bleed_.y * std::abs(slope));
        left = {float(first), float(lines), float(x - reach), float(slope),
                float(std::max(std::min(a.x, b.x) - bleed_.x, 0.0))};
        right = {float(first), float(lines), float(x + reach), float(slope),
                 float(std::min(std::max(a.x, b.x) + bleed_.x, double(full)))};
        return lines > 0;
    }

    const Layer& layer_;
    Point window_;
    bool snap_;
    double cos_, sin_;  // times the zoom
    Point origin_, scale_, bleed_;
    double radius_, pad_;
};

}  // namespace leakfree::drawing
