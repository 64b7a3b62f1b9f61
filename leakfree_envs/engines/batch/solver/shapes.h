// Convex outlines, and the boxes around them.
#pragma once

#include "quad.h"

namespace batch {

// An outline of any capacity, borrowed. With two corners it is an edge.
struct Shape {
    const Vec* corners;
    const Vec* normals;
    int count;
    Vec centroid;

    int after(int corner) const { return corner + 1 < count ? corner + 1 : 0; }
    int before(int corner) const { return corner > 0 ? corner - 1 : count - 1; }
};

template <int Capacity> struct Outline {
    int count;
    Vec corners[Capacity];  // anticlockwise
    Vec normals[Capacity];  // of the side that starts at each corner
    Vec centroid;

    operator Shape() const { return {corners, normals, count, centroid}; }
};

// A fixture's outline, with its corners once more in fours. The first fills any empty places.
struct Polygon : Outline<BATCH_MAX_CORNERS> {
    Two<Quad> quads[BATCH_MAX_CORNERS / 4];

    void fill_quads() {
        for (int i = 0; i < BATCH_MAX_CORNERS; ++i) {
            const Vec corner = corners[i < count ? i : 0];
            quads[i / 4].x.each[i % 4] = corner.x;
            quads[i / 4].y.each[i % 4] = corner.y;
        }
    }
};

struct Box {
    Vec low, high;

    bool overlaps(const Box& other) const {
        return (low.x <= other.high.x) & (other.low.x <= high.x) & (low.y <= other.high.y) &
               (other.low.y <= high.y);
    }
    bool contains(const Box& other) const {
        return (low.x <= other.low.x) & (low.y <= other.low.y) & (other.high.x <= high.x) &
               (other.high.y <= high.y);
    }
    Box joined(const Box& other) const {
        return {{lesser(low.x, other.low.x), lesser(low.y, other.low.y)},
                {greater(high.x, other.high.x), greater(high.y, other.high.y)}};
    }
    Box grown(float margin) const {
        return {low - Vec{margin, margin}, high + Vec{margin, margin}};
    }
};

constexpr Box EMPTY_BOX = {{FLT_MAX, FLT_MAX}, {-FLT_MAX, -FLT_MAX}};

inline Box box_around(const Shape& shape, const Pose& pose) {
    Box box = EMPTY_BOX;
    for (int i = 0; i < shape.count; ++i) {
        const Vec corner = to_world(pose, shape.corners[i]);
        box = box.joined({corner, corner});
    }
    return box;
}

inline Box box_around(const Shape& shape) {
    Box box = EMPTY_BOX;
    for (int i = 0; i < shape.count; ++i) box = box.joined({shape.corners[i], shape.corners[i]});
    return box;
}

// The first of the `count` vectors that reaches furthest in a direction.
inline int furthest(const Vec* vectors, int count, Vec direction) {
    int best = 0;
    float reach = dot(vectors[0], direction);
    for (int i = 1; i < count; ++i) {
        const float candidate = dot(vectors[i], direction);
        best = candidate > reach ? i : best;
        reach = greater(candidate, reach);
    }
    return best;
}

struct MassData {
    float mass;
    Vec center;
    float inertia;  // about the body's origin
};

// Writes the hull of `count` points from its rightmost corner, and gives its size: 0 if it is flat.
int convex_hull(const Vec* points, int count, Vec* hull);
void find_normals(const Vec* corners, int count, Vec* normals);
Vec find_centroid(const Vec* corners, int count);
MassData find_mass(const Shape& polygon, float density);

}  // namespace batch
