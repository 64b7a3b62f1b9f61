// Where two shapes touch: a face of one, and up to two points of the other.
#pragma once

#include "shapes.h"
#include "widths.h"

namespace batch {

struct Placed {
    Shape shape;
    Pose pose;

    Vec corner(int index) const { return to_world(pose, shape.corner(index)); }
};

struct Manifold {
    Touch<float> touch;
    uint32_t features[2];  // which corner met which side: impulses carry over while it is the same
};

struct EdgeSide {
    int index;     // of the edge's normal that points to the polygon's centroid
    float height;  // of the polygon's lowest corner on that side

    bool is_clear() const { return height > 2.0f * SKIN; }
};

// The first test of a polygon against an edge, which settles most pairs.
inline EdgeSide side_of(Vec start, Vec normal, const Shape& polygon, const Pose& pose) {
    const bool back = !(dot(normal, to_world(pose, polygon.centroid) - start) >= 0);
    const Two<Quad> up = spread((back ? -1.0f : 1.0f) * normal);
    Quad heights = spread(FLT_MAX);
    for (int i = 0; i < polygon.four_count(); ++i) {
        const Two<Quad> corners = to_world(spread(pose), polygon.fours[i].corners);
        heights = lesser(heights, dot(up, corners - spread(start)));
    }
    return {back, least(heights)[0]};
}

// A is an edge before a polygon before a circle. Writes the face and the points, with no impulses.
void find_manifold(const Placed& a, const Placed& b, Manifold&);

}  // namespace batch
