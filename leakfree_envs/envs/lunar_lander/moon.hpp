// The ground: random hills either side of a flat pad.
#pragma once

#include <algorithm>

#include "leakfree_envs/envs/runner/task.hpp"

namespace leakfree::lunar_lander {

constexpr double SCALE = 30;  // pixels a metre
constexpr double WIDTH = 600 / SCALE, HEIGHT = 400 / SCALE;
constexpr int SLOPES = 10;
constexpr double SLOPE_WIDTH = WIDTH / SLOPES, PAD_HEIGHT = HEIGHT / 4;

struct Moon {
    std::array<Point, SLOPES + 1> skyline{};

    void draw(Random random) {
        constexpr int COUNT = SLOPES + 2;
        double raw[COUNT];
        for (double& height : raw) height = random.uniform(0, HEIGHT / 2);
        std::fill(raw + 3, raw + 8, PAD_HEIGHT);
        for (int i = 0; i <= SLOPES; ++i) {
            const double before = raw[i > 0 ? i - 1 : COUNT - 1];
            skyline[i] = {SLOPE_WIDTH * i, 0.33 * (before + raw[i] + raw[i + 1])};
        }
    }

    void add_to(World world) const {
        world.add_ground_body();
        world.add_edge({0, 0}, {WIDTH, 0}, 0.2);
        for (int i = 0; i < SLOPES; ++i) world.add_edge(skyline[i], skyline[i + 1], 0.1);
    }
};

}  // namespace leakfree::lunar_lander
