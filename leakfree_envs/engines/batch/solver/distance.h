// How far apart two shapes are, and when a moving one reaches the ground.
#pragma once

#include <optional>

#include "boxes.h"
#include "manifold.h"

namespace batch {

// Whether the shapes meet, radii included. `likely` changes only how long the answer takes.
bool overlap(const Placed&, const Placed&, bool likely);

// A body's steady motion over what is left of a step.
struct Sweep {
    Vec from, to;  // of the center of mass
    float from_angle, to_angle;
    Vec local_center;
};

// The share of the sweep after which the body hits the ground, if it does. Ground that is at the
// origin has no sweep.
std::optional<float> find_impact(const Shape& ground, const Sweep* of_ground, const Shape& fixture,
                                 const Sweep&, bool ground_is_b);

// The gap between the corners at which an impact stops a body.
inline float impact_gap(float radii) { return greater(LINEAR_SLOP, radii - 3.0f * LINEAR_SLOP); }

constexpr float ROUNDING = 32 * EPSILON;  // of the largest coordinate or angle, in placing a corner

// A gap between the corners at which the search finds nothing: see docs/reference/batch-engine.md.
inline float clear_gap(const Box& ground, const Shape& fixture, float ground_radius) {
    const Box own = box_around(fixture, Origin{});
    const float sizes = length(ground.high() - ground.low()) + length(own.high() - own.low());
    const float extent = ground.extent() + sizes + fixture.radius;
    return impact_gap(ground_radius + fixture.radius) + IMPACT_TOLERANCE + ROUNDING * extent +
           greater(0.75f * LINEAR_SLOP, root(EPSILON * extent * sizes));
}

}  // namespace batch
