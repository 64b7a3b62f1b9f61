// The ground: random hills either side of a flat pad.
#pragma once

#include <algorithm>
#include <cmath>

#include "leakfree_envs/envs/runner/task.hpp"

namespace leakfree::lunar_lander {

constexpr double SCALE = 30;  // pixels a metre
constexpr double WIDTH = 600 / SCALE, HEIGHT = 400 / SCALE;
constexpr int SLOPES = 10;
constexpr double SLOPE_WIDTH = WIDTH / SLOPES, PAD_HEIGHT = HEIGHT / 4;
constexpr Point USUAL_HELIPAD{WIDTH / 2, PAD_HEIGHT};

struct Moon {
    enum { HEIGHTS, HELIPAD };  // the parts of a level

    std::array<Point, SLOPES + 1> skyline{};

    static void check(const Level& level) {
        require_within("heights", level[HEIGHTS].numbers, 0, HEIGHT);
        if (!level[HELIPAD].given) return;
        const Point pad = helipad(level);
        require_within("the helipad's x", pad.x, SLOPE_WIDTH, WIDTH - SLOPE_WIDTH);
        require_within("the helipad's y", pad.y, 0, HEIGHT);
    }

    static Point helipad(const Level& level) {
        return level[HELIPAD].given ? level[HELIPAD].point(0) : USUAL_HELIPAD;
    }

    void draw(Random random, double roughness, const Level& level) {
        constexpr int COUNT = SLOPES + 2;
        const Point pad = helipad(level);
        const LevelPart& heights = level[HEIGHTS];
        double raw[COUNT];
        for (double& height : raw) {
            height = random.uniform(0, HEIGHT / 2);
            if (roughness != 1) height = PAD_HEIGHT + (height - PAD_HEIGHT) * roughness;
        }
        const int middle = int(std::lround(pad.x / SLOPE_WIDTH));
        for (int i = middle - 2; i <= middle + 2; ++i) raw[(i + COUNT) % COUNT] = pad.y;
        for (int i = 0; i <= SLOPES; ++i) {
            const double before = raw[i > 0 ? i - 1 : COUNT - 1];
            const double drawn = std::clamp(0.33 * (before + raw[i] + raw[i + 1]), 0.0, HEIGHT);
            skyline[i] = {SLOPE_WIDTH * i, heights.given ? heights.numbers[i] : drawn};
        }
    }

    void add_to(World world) const {
        world.add_ground_body();
        world.add_edge({0, 0}, {WIDTH, 0}, 0.2);
        for (int i = 0; i < SLOPES; ++i) world.add_edge(skyline[i], skyline[i + 1], 0.1);
    }
};

}  // namespace leakfree::lunar_lander
