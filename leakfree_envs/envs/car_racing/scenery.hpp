// What CarRacing's picture holds, and where its camera is.
#pragma once

#include <cstdio>

#include "leakfree_envs/drawing/label.hpp"
#include "leakfree_envs/drawing/painter.hpp"
#include "leakfree_envs/envs/car_racing/car.hpp"
#include "leakfree_envs/envs/car_racing/track.hpp"

namespace leakfree::car_racing {

constexpr drawing::Point WINDOW = {1000, 800};
constexpr drawing::Size PICTURE_SIZE = {96, 96};

using Rgb = std::array<double, 3>;
using Quad = std::array<drawing::Point, 4>;

inline drawing::Color truncated(const Rgb& rgb) {
    auto level = [&](int channel) { return uint8_t(drawing::clamp(rgb[channel], 0, 255)); };
    return {level(0), level(1), level(2)};
}

constexpr Quad box(double x0, double y0, double x1, double y1) {
    return {{{x0, y0}, {x1, y0}, {x1, y1}, {x0, y1}}};
}

// Polygons that stay where they are for an episode or longer.
struct Paving {
    std::vector<drawing::Point> points;  // four for each
    std::vector<drawing::Color> colors;
    drawing::Bounds bounds;
};

// One moment's scene, with the polygons that move. It points into itself and into `road`.
class Shot {
public:
    static constexpr int BELOW_SKIDS = 3;  // layers

    drawing::Scene scene;

    Shot(const World& world, const Car& car, const Paving& road, const Rgb& ground,
         const Rgb& grass, double seconds)
        : ground_(truncated(ground)) {
        const BatchBody& hull = world.body(HULL);
        scene = {WINDOW, BLACK, camera(hull, seconds), true, PANEL_HEIGHT, layers_, 0};
        static const Paving patches = grass_patches();
        std::fill_n(grass_, PATCHES, truncated(grass));
        add({FIELD.data(), &ground_, 1, 4, SMOOTH_BLEED, nullptr, {}, 0, false});
        add({patches.points.data(),
             grass_,
             PATCHES,
             4,
             SMOOTH_BLEED,
             &patches.bounds,
             {},
             0,
             false});
        add({road.points.data(),
             road.colors.data(),
             road.colors.size(),
             4,
             SMOOTH_BLEED,
             &road.bounds,
             {},
             0,
             false});
        for (int wheel = 0; wheel < WHEELS; wheel++)
            add_wheel(wheels_[wheel], world.body(FIRST_WHEEL + wheel), car.phase[wheel], car.built);
        add_hull(hull, car.built);
        add_dashboard(world, car);
    }

    Shot(const Shot&) = delete;

private:
    static constexpr drawing::Color BLACK = {0, 0, 0}, RED = {204, 0, 0};
    static constexpr drawing::Color HULL_COLORS[] = {RED, RED, RED, RED};
    static constexpr drawing::Color WHEEL_COLORS[] = {BLACK, {77, 77, 77}};
    // How far pygame's paint spreads past an edge, with and without its anti-aliased outline.
    static constexpr drawing::Point SMOOTH_BLEED = {0.6, 0.55}, PLAIN_BLEED = {0.3, 0};
    static constexpr Quad FIELD = box(-PLAYFIELD, -PLAYFIELD, PLAYFIELD, PLAYFIELD);
    static constexpr int PATCHES = 400, GAUGES = 8;
    static constexpr double PANEL_HEIGHT = 100;

    static drawing::Camera camera(const BatchBody& hull, double seconds) {
        constexpr double FIRST_ZOOM = 0.1 * SCALE, ZOOM = 2.7 * SCALE;
        constexpr drawing::Point CAR_ON_SCREEN = {500, 200};
        const double zoom = seconds < 1 ? FIRST_ZOOM * (1 - seconds) + ZOOM * seconds : ZOOM;
        const double x = hull.pose.position.x, y = hull.pose.position.y, angle = hull.angle;
        const double c = zoom * std::cos(angle), s = zoom * std::sin(angle);
        return {
            zoom, -angle, {CAR_ON_SCREEN.x - (c * x + s * y), CAR_ON_SCREEN.y - (c * y - s * x)}};
    }

    static Paving grass_patches() {
        constexpr double SIDE = PLAYFIELD / 20;
        Paving patches;
        for (int x = -20; x < 20; x += 2)
            for (int y = -20; y < 20; y += 2)
                for (auto corner : box(SIDE * x, SIDE * y, SIDE * x + SIDE, SIDE * y + SIDE))
                    patches.points.push_back(corner);
        patches.bounds.measure(patches.points.data(), PATCHES, 4);
        return patches;
    }

    void add_hull(const BatchBody& hull, const Sizes& sizes) {
        drawing::Point* next = hull_;
        for (const HullPart& part : HULL_PARTS) {
            Point corners[HULL_CORNERS];
            sizes.outline(part, corners);
            for (const auto [x, y] : corners) *next++ = {x, y};
        }
        add_on(hull, hull_, HULL_COLORS, std::size(HULL_PARTS), HULL_CORNERS);
    }

    void add(const drawing::Layer& layer) { layers_[scene.layer_count++] = layer; }

    void add_on(const BatchBody& body, const drawing::Point* points, const drawing::Color* colors,
                size_t polygons, int corners) {
        const drawing::Point position = {body.pose.position.x, body.pose.position.y};
        add({points, colors, polygons, corners, PLAIN_BLEED, nullptr, position, body.angle, false});
    }

    // A tyre, and its stripe unless that is all beneath it.
    void add_wheel(drawing::Point (&points)[8], const BatchBody& body, double phase,
                   const Sizes& sizes) {
        constexpr double STRIPE_ARC = 1.2;  // radians of the tyre
        bool shows = false;
        auto edge = [&](double turned) {
            const bool beneath = std::sin(turned) > 0;
            shows |= !beneath;
            const double along = std::cos(turned);
            return sizes.radius() * (beneath ? std::copysign(1, along) : along);
        };
        const double start = edge(phase), end = edge(phase + STRIPE_ARC);
        const Quad stripe = box(-sizes.half_width(), start, sizes.half_width(), end);
        const std::array<Point, 4> tyre = sizes.wheel_outline();
        for (int k = 0; k < 4; k++) points[k] = {tyre[k].x, tyre[k].y}, points[4 + k] = stripe[k];
        add_on(body, points, WHEEL_COLORS, shows ? 2 : 1, 4);
    }

    void add_dashboard(const World& world, const Car& car) {
        constexpr double CELL_WIDTH = 25, CELL_HEIGHT = 20, BOTTOM = WINDOW.y;  // its grid
        constexpr double AT_REST = 1e-4;  // a gauge below this is not drawn
        size_t count = 0;
        auto put = [&](const Quad& quad, drawing::Color color) {
            std::copy(quad.begin(), quad.end(), gauges_ + 4 * count);
            gauge_colors_[count++] = color;
        };
        auto upright = [&](int column, double reading, double gain, drawing::Color color) {
            const double left = column * CELL_WIDTH;
            const double top = BOTTOM - (CELL_HEIGHT + CELL_HEIGHT * (gain * reading));
            if (std::abs(reading) > AT_REST)
                put(box(left, top, left + CELL_WIDTH, BOTTOM - CELL_HEIGHT), color);
        };
        auto level = [&](int column, double reading, double gain, drawing::Color color) {
            const double start = column * CELL_WIDTH, end = (column + gain * reading) * CELL_WIDTH;
            if (std::abs(reading) > AT_REST)
                put(box(start, BOTTOM - 4 * CELL_HEIGHT, end, BOTTOM - 2 * CELL_HEIGHT), color);
        };
        const BatchBody& hull = world.body(HULL);
        put(box(0, BOTTOM - PANEL_HEIGHT, WINDOW.x, BOTTOM), BLACK);
        upright(5, std::hypot(double(hull.velocity.x), hull.velocity.y), 0.02, {255, 255, 255});
        for (int wheel = 0; wheel < WHEELS; wheel++)
            upright(7 + wheel, car.omega[wheel], 0.01, {uint8_t(wheel < 2 ? 0 : 51), 0, 255});
        level(20, world.joint_angle(0), -10, {0, 255, 0});
        level(30, hull.spin, -0.8, {255, 0, 0});
        add({gauges_, gauge_colors_, count, 4, {0.5, 0}, nullptr, {}, 0, true});
    }

    drawing::Layer layers_[BELOW_SKIDS + WHEELS + 2];
    drawing::Color ground_, grass_[PATCHES], gauge_colors_[GAUGES];
    drawing::Point hull_[std::size(HULL_PARTS) * HULL_CORNERS], wheels_[WHEELS][8];
    drawing::Point gauges_[4 * GAUGES];
};

// Writes the score as the dashboard shows it, and gives its top left corner in the window.
inline drawing::Point set_score(const drawing::Digits& digits, double score,
                                drawing::GrayImage& image) {
    char text[DBL_MAX_10_EXP + 3];
    std::snprintf(text, sizeof text, "%04.0f", score);
    digits.set(text, image);
    return {double(60 - image.size.width / 2), double(750 - image.size.height / 2)};
}

// Paints shots at the size of an observation.
class Photographer {
public:
    explicit Photographer(const drawing::Digits& digits) : digits_(&digits) {}

    void paint(drawing::Painter& painter, const Shot& shot, double score, uint8_t* out) {
        painter.paint(shot.scene, PICTURE_SIZE, DARKENING, out);
        const double shown = std::nearbyint(score);
        if (shown != shown_ || std::signbit(shown) != std::signbit(shown_)) {  // -0.1 reads "-000"
            thread_local drawing::GrayImage image;
            const drawing::Point corner = set_score(*digits_, shown, image);
            label_.shrink(image, corner, WINDOW, PICTURE_SIZE, DARKENING);
            shown_ = shown;
        }
        label_.add_to(out);
    }

    // pygame's shrinking filter truncates, and so turns a flat 102 into 100.
    static constexpr int DARKENING = 2;

private:
    const drawing::Digits* digits_;
    drawing::Label label_;
    double shown_ = NAN;
};

}  // namespace leakfree::car_racing
