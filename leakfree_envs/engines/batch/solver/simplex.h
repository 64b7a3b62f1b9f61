// The gap between two sets of corners, by the method of Gilbert, Johnson and Keerthi.
//
// The simplex's three sides are weighed at once, in lanes. The signs of those weights index a table
// of which corner or side is nearest the origin, so one path serves a line and a triangle.
#pragma once

#include <array>

#include "shapes.h"

namespace batch {
namespace {

// Sides 0, 1 and 2 run from vertex 0 to 1, from 0 to 2, and from 1 to 2.
struct Nearest {
    uint8_t count, kept[2], side;
};

// Indexed by three bits each for: a side's start has weight, its end has, the origin is beyond it.
constexpr std::array<Nearest, 512> NEAREST = [] {
    std::array<Nearest, 512> table = {};
    for (unsigned signs = 0; signs < 512; ++signs) {
        const unsigned starts = signs & 7, ends = signs >> 3 & 7,
                       inner = starts & ends & signs >> 6;
        table[signs] = !(ends & 3)                     ? Nearest{1, {0, 0}, 0}
                       : inner & 1                     ? Nearest{2, {0, 1}, 0}
                       : inner & 2                     ? Nearest{2, {0, 2}, 1}
                       : !(starts & 1) && !(ends & 4) ? Nearest{1, {1, 1}, 0}
                       : !(starts & 6)                 ? Nearest{1, {2, 2}, 0}
                       : inner & 4                     ? Nearest{2, {2, 1}, 2}
                                                       : Nearest{3, {0, 1}, 0};
    }
    return table;
}();

// It starts empty, and one search's result starts the next.
class Simplex {
  public:
    struct Vertex {
        int first, second;  // a corner of each shape
        Vec on_first, on_second;

        Vec apart() const { return on_second - on_first; }
    };
    Vertex vertices[3] = {};
    int count = 0;

    // Without the radii: 0 if the shapes overlap.
    template <class FirstPose>
    float gap(const Shape& first, const FirstPose& first_pose, const Shape& second,
              const Pose& pose) {
        const auto vertex = [&](int i, int j) {
            return Vertex{i, j, to_world(first_pose, first.corner(i)),
                          to_world(pose, second.corner(j))};
        };
        const float old_span = span();
        for (int i = 0; i < count; ++i) vertices[i] = vertex(vertices[i].first, vertices[i].second);
        if (const float now = span();
            now < 0.5f * old_span || 2.0f * old_span < now || now < EPSILON) {
            count = 0;
        }
        if (count == 0) vertices[count++] = vertex(0, 0);

        for (int round = 0; round < MAX_ROUNDS; ++round) {
            uint32_t tried = ~0u;  // nine bits for each vertex
            for (int i = 0; i < count; ++i) tried = tried << 9 | name(vertices[i]);
            if (count > 1) reduce();
            if (count == 3) return 0;

            const Vec away = away_from_origin();
            if (dot(away, away) < EPSILON * EPSILON) break;
            const Vertex next = vertex(first.corner_against(unrotate(first_pose, -away)),
                                       second.corner_against(unrotate(pose, away)));
            const uint32_t sought = name(next);
            if (((tried & 511) == sought) | ((tried >> 9 & 511) == sought) |
                ((tried >> 18 & 511) == sought)) {
                break;
            }
            vertices[count++] = next;
        }
        if (count != 2) return count == 1 ? length(vertices[0].apart()) : 0;
        const Vertex &s = vertices[0], &t = vertices[1];
        const Vec shares = (1.0f / (weights.x + weights.y)) * weights;
        return length((shares.x * s.on_first + shares.y * t.on_first) -
                      (shares.x * s.on_second + shares.y * t.on_second));
    }

  private:
    static constexpr int MAX_ROUNDS = 20;

    static uint32_t name(const Vertex& of) {
        return uint32_t(of.first * BATCH_MAX_CORNERS + of.second);
    }

    // A line that has changed much since the last search is a poor start.
    float span() const {
        return count == 2 ? length(vertices[0].apart() - vertices[1].apart()) : 1;
    }

    // A line is a triangle whose last two vertices are the same.
    BATCH_INLINE void reduce() {
        const Vec a = vertices[0].apart(), b = vertices[1].apart(), c = vertices[count - 1].apart();
        const Two<Quad> from = {Quad{a.x, a.x, b.x, 0}, Quad{a.y, a.y, b.y, 0}};
        const Two<Quad> to = {Quad{b.x, c.x, c.x, 0}, Quad{b.y, c.y, c.y, 0}};
        const Quad starts = dot(to, to - from), ends = -dot(from, to - from);
        const float winding = cross(b - a, c - a);
        const Quad beyond = Quad{winding, -winding, winding, 0} * cross(from, to);
        const Nearest nearest = NEAREST[quad_bits(starts > 0) | quad_bits(ends > 0) << 3 |
                                        (quad_bits(beyond <= 0) & 7) << 6];
        if (nearest.count == 3) return;
        const Vertex s = vertices[nearest.kept[0]], t = vertices[nearest.kept[1]];
        vertices[0] = s, vertices[1] = t;
        count = nearest.count;
        const int side = nearest.side;
        weights = side == 2 ? Vec{ends[2], starts[2]} : Vec{starts[side], ends[side]};
    }

    Vec away_from_origin() const {
        const Vec start = vertices[0].apart();
        if (count == 1) return start;
        const Vec line = vertices[1].apart() - start;
        return cross(line, start) < 0 ? right_of(line) : left_of(line);
    }

    Vec weights = {1, 0};  // of a line's ends, in its nearest point to the origin
};

}  // namespace
}  // namespace batch
