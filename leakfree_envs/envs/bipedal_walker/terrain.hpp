// The random course: rolling grass, and in hardcore stumps, stairs and pits. Pure geometry.
//
// Episodes equal Gymnasium's bit for bit, so the order of every sum, product and draw is fixed.
#pragma once

#include <algorithm>
#include <cmath>

#include "leakfree_envs/envs/bipedal_walker/obstacles.hpp"

namespace leakfree::bipedal_walker {

constexpr double SCALE = 30;         // pixels a metre
constexpr double STEP = 14 / SCALE;  // between two points of the ground
constexpr int POINTS = 200, START_PAD = 20;
constexpr double GROUND_LEVEL = 400 / SCALE / 4;
constexpr double FURTHEST = 1e3;  // from the origin, that any of a course may be

// What the generator draws from. Sizes are in STEPs, and a size of 0 leaves that obstacle out.
struct Difficulty {
    struct Range {
        int32_t least, most;
        int draw(Random random) const { return random.integers(least, std::max(least, most) + 1); }
    };

    int32_t grass = 10;  // a stretch is from half of this to one less, and the finish is one early
    double roughness = 1;
    Range stump_size{1, 2}, pit_width{3, 4}, stair_count{3, 4};
    int32_t stair_width = 4;
    double pit_depth = 4, stair_height = 1;

    void fields(Fields& fields) {
        fields.physics("terrain_grass", grass, 2, 100);
        fields.physics("terrain_roughness", roughness, 0, 20);
        fields.physics("stump_size_min", stump_size.least, 0, 20);
        fields.physics("stump_size_max", stump_size.most, 0, 20);
        fields.physics("pit_width_min", pit_width.least, 0, 20);
        fields.physics("pit_width_max", pit_width.most, 0, 20);
        fields.physics("pit_depth", pit_depth, 0.5, 20);
        fields.physics("stair_count_min", stair_count.least, 0, 20);
        fields.physics("stair_count_max", stair_count.most, 0, 20);
        fields.physics("stair_width", stair_width, 1, 20);
        fields.physics("stair_height", stair_height, 0.1, 5);
    }
};

class Terrain {
public:
    enum { HEIGHTS, OBSTACLES };  // the parts of a level

    Difficulty difficulty;
    Obstacles obstacles;
    std::array<Point, POINTS> points{};  // the ground is a line through these
    std::array<std::array<Point, 5>, 10> clouds{};

    void fields(Fields& fields) {
        fields.state("points", points, -FURTHEST, FURTHEST);
        obstacles.fields(fields, FURTHEST);
        fields.state("clouds", clouds, -FURTHEST, FURTHEST);
        if (fields.format == 1) difficulty = {};
        else difficulty.fields(fields);
    }

    static void check(Level& level) {
        constexpr double HULL_HEIGHT = GROUND_LEVEL + 2 * 34 / SCALE;
        const std::vector<double>& heights = level[HEIGHTS].numbers;
        require_within("heights", heights, -FURTHEST, FURTHEST);
        if (level[HEIGHTS].given && heights[START_PAD / 2] > HULL_HEIGHT)
            refuse("heights[%d] is %g, so the walker would start under the ground: its hull starts "
                   "there at %g, and the usual ground is at %g",
                   START_PAD / 2, heights[START_PAD / 2], HULL_HEIGHT, GROUND_LEVEL);
        Obstacles::check(level[OBSTACLES], FURTHEST);
    }

    double finish() const { return (POINTS - difficulty.grass) * STEP; }

    void draw(Random random, bool hardcore, const Level& level) {
        obstacles.clear(hardcore);
        laid_ = 0;
        climb_ = 0;
        lay(GROUND_LEVEL, START_PAD);
        lay_sections(random, hardcore);
        draw_clouds(random);
        if (level[HEIGHTS].given)
            for (int i = 0; i < POINTS; ++i) points[i].y = level[HEIGHTS].numbers[i];
        if (level[HEIGHTS].given || level[OBSTACLES].given) obstacles.replace(level[OBSTACLES]);
        obstacles.outline();
    }

    // A body for each shape: sharing one changes how Box2D times impacts.
    void add_to(World world, double friction) const {
        for (const Block& block : obstacles.blocks) {
            world.add_ground_body();
            world.add_block(&obstacles.outlines[block.first], block.count, friction);
        }
        for (int i = 0; i + 1 < POINTS; ++i) {
            world.add_ground_body();
            world.add_edge(points[i], points[i + 1], friction);
        }
    }

private:
    void lay(double height, int count = 1) {
        for (const int end = laid_ + count; laid_ < end; ++laid_)
            if (laid_ < POINTS) points[laid_] = {laid_ * STEP, height};
    }

    // A section that ends on the very last point still draws the next one's length and kind.
    void lay_sections(Random random, bool hardcore) {
        for (bool obstacle = hardcore; laid_ <= POINTS; obstacle = hardcore && !obstacle) {
            const int length = random.integers(difficulty.grass / 2, difficulty.grass);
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
            climb_ = 0.8 * climb_ + 0.01 * homeward +
                     random.uniform(-1, 1) / SCALE * difficulty.roughness;
            y += climb_;
            lay(y);
        }
        laid_ = end;
    }

    void lay_stump(Random random, Point start) {
        const int size = difficulty.stump_size.draw(random);
        if (size > 0)
            obstacles.add_box({start.x, start.y, start.x + size * STEP, start.y + size * STEP});
        lay(start.y, std::max(size, 1));
    }

    void lay_stairs(Random random, Point start) {
        const int rise = random.random() > 0.5 ? 1 : -1;
        const int stairs = difficulty.stair_count.draw(random), width = difficulty.stair_width;
        const double height = difficulty.stair_height * STEP;
        for (int stair = 0; stair < stairs; ++stair)
            obstacles.add_box({start.x + stair * width * STEP,
                               start.y + (stair * rise - 1) * height,
                               start.x + (stair + 1) * width * STEP,
                               start.y + stair * rise * height});
        lay(start.y);
        for (int point = 1; point < stairs * width; ++point)
            lay(start.y + double(point - rise) / width * rise * height);
    }

    void lay_pit(Random random, Point start) {
        const int width = difficulty.pit_width.draw(random);
        lay(start.y);
        if (width == 0) return;
        const double floor = start.y - difficulty.pit_depth * STEP;
        for (const double offset : {0.0, STEP * width})
            obstacles.add_box({start.x + offset, floor, start.x + STEP + offset, start.y});
        lay(floor, width);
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
