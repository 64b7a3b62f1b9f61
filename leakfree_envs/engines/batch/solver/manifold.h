// Where a fixture touches a piece of ground: a face of one, and up to two points of the other.
#pragma once

#include "shapes.h"

namespace batch {

struct ManifoldPoint {
    Vec position;      // in the frame of the shape that doesn't own the face
    uint32_t feature;  // which corner met which side: impulses carry over while it stays the same
    float normal_impulse, tangent_impulse;
};

struct Manifold {
    uint8_t count;
    bool face_on_body;       // or on the ground
    Vec normal, face_point;  // in the frame of the shape that owns the face
    ManifoldPoint points[2];
};

struct EdgeSide {
    int index;     // of the edge's normal that points to the fixture's centroid
    float height;  // of the fixture's lowest corner on that side

    bool is_clear() const { return height > 2.0f * SKIN; }
};

// The first test of a fixture against an edge, which settles most pairs.
inline EdgeSide side_of(const Shape& edge, const Polygon& fixture, const Pose& pose) {
    const Vec from = edge.corners[0];
    const int back = !(dot(edge.normals[0], to_world(pose, fixture.centroid) - from) >= 0);
    const Two<Quad> up = spread(edge.normals[back]);
    const auto heights = [&](Two<Quad> corners) {
        return dot(up, to_world(spread(pose), corners) - spread(from));
    };
    return {back, least(lesser(heights(fixture.quads[0]), heights(fixture.quads[1])))};
}

// Leaves the impulses at 0.
Manifold find_manifold(const Shape& ground, const Polygon& fixture, const Pose& pose);

}  // namespace batch
