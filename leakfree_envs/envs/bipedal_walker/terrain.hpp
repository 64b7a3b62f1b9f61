// The random course: rolling grass, and in hardcore stumps, stairs and pits. Pure geometry.
//
// Episodes equal Gymnasium's bit for bit, so the order of every sum, product and draw is fixed.
#pragma once

#include <algorithm>
#include <cmath>

#include "leakfree_envs/envs/runner/task.hpp"

namespace leakfree::bipedal_walker {

constexpr double SCALE = 30;         // pixels a metre
constexpr double STEP = 14 / SCALE;  // between two points of the ground
constexpr int POINTS = 200, START_PAD = 20;
constexpr double GROUND_LEVEL = 400 / SCALE / 4, FINISH = (POINTS - 10) * STEP;

struct Block {
    using Scalar = double;
    double left, bottom, right, top;
};

class Terrain {
public:
    static constexpr size_t MOST_BLOCKS = 64;  // stairs, the densest, have 4 in 21 points

    std::array<Point, POINTS> points{};  // the ground is a line through these
    std::vector<Block> blocks;           // from left to right
    std::array<std::array<Point, 5>, 10> clouds{};

    void draw(Random random, bool hardcore) {
        blocks.clear();
        blocks.reserve(hardcore ? MOST_BLOCKS : 0);
        laid_ = 0;
        climb_ = 0;
        lay(GROUND_LEVEL, START_PAD);
        lay_sections(random, hardcore);
        draw_clouds(random);
    }

    // A body for each shape: sharing one changes how Box2D times impacts.
    void add_to(World world, double friction) const {
        for (const auto& [left, bottom, right, top] : blocks) {
            world.add_ground_body();
            world.add_block({{right, bottom}, {right, top}, {left, top}, {left, bottom}}, friction);
        }
        for (int i = 0; i + 1 < POINTS; ++i) {
            world.add_ground_body();
            world.add_edge(points[i], points[i + 1], friction);
        }
    }

private:
    static constexpr int STAIR_WIDTH = 4;  // points
    static constexpr double PIT_DEPTH = 4 * STEP;

    void lay(double height, int count = 1) {
        for (const int end = laid_ + count; laid_ < end; ++laid_)
            if (laid_ < POINTS) points[laid_] = {laid_ * STEP, height};
    }

    // A section that ends on the very last point still draws the next one's length and kind.
    void lay_sections(Random random, bool hardcore) {
        for (bool obstacle = hardcore; laid_ <= POINTS; obstacle = hardcore && !obstacle) {
            const int length = random.integers(5, 10);
            const int kind = obstacle ? random.integers(1, 4) : 0;
            if (laid_ == POINTS) return;
            const Point start{laid_ * STEP, points[laid_ - 1].y};
            if (kind == 0) lay_grass(random, start.y, length);
            if (kind == 1) lay_stump(random, start);
            if (kind == 2) lay_stairs(random, start);
            if (kind == 3) lay_pit(random, start);
        }
    }

    void lay_grass(Random random, double y, int length) {
        const int end = laid_ + length;
        lay(y);
        while (laid_ < std::min(end, POINTS)) {
            const int homeward = (y < GROUND_LEVEL) - (y > GROUND_LEVEL);
            climb_ = 0.8 * climb_ + 0.01 * homeward + random.uniform(-1, 1) / SCALE;
            y += climb_;
            lay(y);
        }
        laid_ = end;
    }

    void lay_stump(Random random, Point start) {
        const int size = random.integers(1, 3);
        blocks.push_back({start.x, start.y, start.x + size * STEP, start.y + size * STEP});
        lay(start.y, size);
    }

    void lay_stairs(Random random, Point start) {
        const int rise = random.random() > 0.5 ? 1 : -1;
        const int stairs = random.integers(3, 5);
        for (int stair = 0; stair < stairs; ++stair)
            blocks.push_back({start.x + stair * STAIR_WIDTH * STEP,
                              start.y + (stair * rise - 1) * STEP,
                              start.x + (stair + 1) * STAIR_WIDTH * STEP,
                              start.y + stair * rise * STEP});
        lay(start.y);
        for (int point = 1; point < stairs * STAIR_WIDTH; ++point)
            lay(start.y + double(point - rise) / STAIR_WIDTH * rise * STEP);
    }

    void lay_pit(Random random, Point start) {
        const int width = random.integers(3, 5);
        for (const double offset : {0.0, STEP * width})
            blocks.push_back(
                {start.x + offset, start.y - PIT_DEPTH, start.x + STEP + offset, start.y});
        lay(start.y);
        lay(start.y - PIT_DEPTH, width);
        lay(start.y);
    }

    void draw_clouds(Random random) {
        for (auto& cloud : clouds) {
            const double x = random.uniform(0, POINTS) * STEP;
            for (int corner = 0; corner < 5; ++corner) {
                const double turn = 3.14 * 2 * corner / 5;
                cloud[corner].x = x + 15 * STEP * std::sin(turn) + random.uniform(0, 5 * STEP);
                cloud[corner].y =
                    3 * GROUND_LEVEL + 5 * STEP * std::cos(turn) + random.uniform(0, 5 * STEP);
            }
        }
    }

    int laid_ = 0;  // points, counting those that a section has past the end
    double climb_ = 0;
};

}  // namespace leakfree::bipedal_walker
