// Casts the walker's rays at the terrain, on either engine.
//
// The arithmetic is single precision and in the order of Box2D's own ray casts, by Erin Catto, so
// that the readings are the same to the bit.
#pragma once

#include "leakfree_envs/engines/batch/prefetch.hpp"
#include "leakfree_envs/envs/bipedal_walker/terrain.hpp"

namespace leakfree::bipedal_walker {

constexpr int RAYS = 10;

// How far across and how far down a ray points. None points left or up.
inline Point ray_direction(int ray) {
    static const auto directions = [] {
        std::array<Point, RAYS> all;
        for (int i = 0; i < RAYS; ++i) {
            volatile double turn = 1.5 * i / 10.0;  // so that the C library works it, as for stock
            all[i] = {std::sin(turn), std::cos(turn)};
        }
        return all;
    }();
    return directions[ray];
}

class Scan {
public:
    Scan(BatchVec eye, double range) : eye_(eye) {
        std::fill(nearest_, nearest_ + LANES, MISS);
        for (int ray = 0; ray < RAYS; ++ray) {
            const Point direction = ray_direction(ray);
            dx_[ray] = float(eye.x + direction.x * range) - eye.x;
            dy_[ray] = float(eye.y - direction.y * range) - eye.y;
        }
        left_ = eye.x - MARGIN;
        right_ = eye.x + range + MARGIN;
    }

    // How far along each ray its first hit is: 1 if there is none.
    void read(const Terrain& terrain, std::array<float, RAYS>& fractions) {
        const int first = point_before(left_), end = point_before(right_ + STEP);
        for (int i = first; i < end; ++i) hit_edge(terrain.points[i], terrain.points[i + 1]);
        for (const Block& block : terrain.obstacles.blocks)
            if (block.right >= left_ && block.left <= right_)
                hit_block(&terrain.obstacles.outlines[block.first], block.count);
        std::copy_n(nearest_, RAYS, fractions.begin());
    }

    static void prefetch(const Terrain& terrain, double x, double range) {
        batch::prefetch(&terrain.points[point_before(x - MARGIN)],
                        &terrain.points[point_before(x + range + STEP)] + 1);
        batch::prefetch(terrain.obstacles.blocks);
    }

private:
    static constexpr int LANES = 12;  // whole vectors; the spare rays have no length, so they miss
    static constexpr float MISS = 1;
    static constexpr double MARGIN = 0.01;  // far more than rounding can move a hit

    static int point_before(double x) { return int(std::clamp(x / STEP, 0.0, POINTS - 1.0)); }

    static BatchVec normal_of(BatchVec along) {
        const float shrink = 1.0f / std::sqrt(along.x * along.x + along.y * along.y);
        return {along.y * shrink, -along.x * shrink};
    }

    // No branches, so that the compiler takes four rays at a time.
    void hit_edge(Point from, Point to) {
        const BatchVec eye = eye_, start{float(from.x), float(from.y)};
        const BatchVec along{float(to.x) - start.x, float(to.y) - start.y};
        const BatchVec normal = normal_of(along);
        const float gap = normal.x * (start.x - eye.x) + normal.y * (start.y - eye.y);
        const float squared_length = along.x * along.x + along.y * along.y;
        for (int ray = 0; ray < LANES; ++ray) {
            const float fraction = gap / (normal.x * dx_[ray] + normal.y * dy_[ray]);
            const float hit_x = eye.x + fraction * dx_[ray] - start.x;
            const float hit_y = eye.y + fraction * dy_[ray] - start.y;
            // Box2D compares this over the squared length with 0 and 1, to the same effect.
            const float share = hit_x * along.x + hit_y * along.y;
            const bool hit = (fraction >= 0) & (fraction < nearest_[ray]) & (share >= 0) &
                             (share <= squared_length);
            nearest_[ray] = hit ? fraction : nearest_[ray];
        }
    }

    void hit_block(const BatchVec* corners, int count) {
        BatchVec normals[BATCH_MAX_CORNERS];
        float gaps[BATCH_MAX_CORNERS];
        for (int face = 0; face < count; ++face) {
            const BatchVec a = corners[face], b = corners[face + 1 < count ? face + 1 : 0];
            normals[face] = normal_of({b.x - a.x, b.y - a.y});
            gaps[face] = normals[face].x * (a.x - eye_.x) + normals[face].y * (a.y - eye_.y);
        }
        for (int ray = 0; ray < RAYS; ++ray) {
            const float hit = entry(normals, gaps, count, dx_[ray], dy_[ray]);
            nearest_[ray] = std::min(nearest_[ray], hit);
        }
    }

    static float entry(const BatchVec* normals, const float* gaps, int faces, float dx, float dy) {
        float enters = 0, leaves = 1;
        bool entered = false;
        for (int face = 0; face < faces; ++face) {
            const float gap = gaps[face], closing = normals[face].x * dx + normals[face].y * dy;
            if (closing < 0 && gap < enters * closing) {
                enters = gap / closing;
                entered = true;
            } else if (closing > 0 && gap < leaves * closing) {
                leaves = gap / closing;
            }
            if (leaves < enters || (closing == 0 && gap < 0)) return MISS;
        }
        return entered ? enters : MISS;
    }

    BatchVec eye_;
    double left_, right_;
    float dx_[LANES] = {}, dy_[LANES] = {}, nearest_[LANES];
};

}  // namespace leakfree::bipedal_walker
