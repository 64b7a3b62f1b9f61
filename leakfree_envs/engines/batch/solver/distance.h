// How far a fixture is from a piece of ground, and when a moving one reaches it.
#pragma once

#include <optional>

#include "shapes.h"

namespace batch {

// Up to three differences between a corner of the fixture and one of the ground, whose hull comes
// nearest to the origin. It starts empty, and one search's result can start the next.
struct Simplex {
    struct Vertex {
        int ground_corner, body_corner;
        Vec on_ground, on_body, apart;
        float weight;
    };
    Vertex vertices[3];
    int count = 0;
};

// The gap between the bare shapes, without their skins: 0 if they overlap.
float find_distance(const Shape& ground, const Shape& fixture, const Pose& pose, Simplex& simplex);

// A body's steady motion over what is left of a step.
struct Sweep {
    Vec from, to;  // of the center of mass
    float from_angle, to_angle;
};

// The share of the sweep after which the gap is IMPACT_GAP, if it comes to that.
std::optional<float> find_impact(const Shape& ground, const Shape& fixture, Vec local_center,
                                 Sweep sweep);

}  // namespace batch
