// Convex outlines, kept as fours of corners so that a test takes four corners or sides at once.
#pragma once

#include "algebra.h"

namespace batch {

// Corners, and the normals of the sides that start at them. A shape's first fills spare places.
struct Four {
    Two<Quad> corners, normals;
};

constexpr int MOST_FOURS = BATCH_MAX_CORNERS / 4;

// Borrowed. With one corner it is a circle, with two an edge, and else anticlockwise.
struct Shape {
    const Four* fours;
    int count;
    float radius;
    Vec centroid;

    bool is_circle() const { return count == 1; }
    bool is_edge() const { return count == 2; }
    int four_count() const { return (count + 3) >> 2; }
    int after(int corner) const { return corner + 1 < count ? corner + 1 : 0; }
    int before(int corner) const { return corner > 0 ? corner - 1 : count - 1; }
    Vec corner(unsigned i) const {
        return {fours[i / 4].corners.x[i & 3], fours[i / 4].corners.y[i & 3]};
    }
    Vec normal(unsigned i) const {
        return {fours[i / 4].normals.x[i & 3], fours[i / 4].normals.y[i & 3]};
    }

    struct Best {
        int index;
        float value;
    };
    // The first corner or side with the least of `measure(four)`.
    template <class Measure> BATCH_INLINE Best first_least(Measure measure) const {
        const auto within = [&](int i) {
            const Quad values = measure(fours[i]), lowest = least(values);
            return Best{4 * i + (__builtin_ctz(quad_bits(values == lowest) | 16) & 3), lowest[0]};
        };
        Best best = within(0);
        for (int i = 1; i < four_count(); ++i) {
            if (const Best next = within(i); next.value < best.value) best = next;
        }
        best.index = best.index < count ? best.index : 0;  // a NaN can favour a spare place
        return best;
    }
    BATCH_INLINE int corner_against(Vec direction) const {
        const Two<Quad> each = spread(direction);
        return first_least([&](const Four& four) { return dot(four.corners, each); }).index;
    }
    BATCH_INLINE int side_against(Vec direction) const {
        const Two<Quad> each = spread(direction);
        return first_least([&](const Four& four) { return dot(four.normals, each); }).index;
    }
};

// A shape as it is made or saved, before a world stores it.
struct Outline {
    int count;
    bool is_box;
    float radius;
    Vec centroid;
    Vec corners[BATCH_MAX_CORNERS], normals[BATCH_MAX_CORNERS];
};

// False if the shape is flat, or has too many corners.
bool make_outline(const BatchFixtureDef&, const Vec* points, Outline&);
// Gives an edge or a polygon the rest from its corners. False if a solid polygon has no area.
bool complete_outline(Outline&, bool sensor);

struct MassData {
    float mass;
    Vec center;
    float inertia;  // about the body's origin
};

MassData find_mass(const Shape&, float density);

}  // namespace batch
