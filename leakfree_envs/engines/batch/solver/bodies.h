// A row of bodies, one to a lane, and the steps that each takes alone.
//
// This header and those that build on it are compiled once for each width, whose `Number` is a
// float or lanes. `solve`, in solving.h, gives the order of their work.
#pragma once

#include "algebra.h"
#include "widths.h"

namespace batch {
namespace {

using Vector = Two<Number>;
using Flags = decltype(Number() == Number());

#define ZERO Number(0.0f)

// The sign of a zero can depend on the lanes beside it. It changes no motion, but it would show in
// saved bytes, so every zero that a world keeps is made positive.
BATCH_INLINE Number kept(Number value) { return value + ZERO; }
BATCH_INLINE Vector kept(Vector value) { return {kept(value.x), kept(value.y)}; }

BATCH_INLINE Number only(Flags where, Number value) { return choose(where, value, ZERO); }
BATCH_INLINE Vector only(Flags where, Vector v) { return {only(where, v.x), only(where, v.y)}; }

struct Body {
    // As in BatchBody. A step changes only the first CHANGED.
    static constexpr int GIVEN = 20, CHANGED = 12;
    Frame<Number> pose;
    Vector velocity;
    Number spin, angle;
    Vector center, local_center;
    Number inverse_mass, inverse_inertia, linear_damping, angular_damping;
    Vector force;
    Number torque, gravity_scale;

    Vector settled_center;
    Number settled_angle;

    BATCH_INLINE Frame<Number> frame_at(Number sin, Number cos) const {
        return {center - rotate(Rotation<Number>{sin, cos}, local_center), sin, cos};
    }
    BATCH_INLINE Frame<Number> frame_as_given() const { return frame_at(pose.sin, pose.cos); }
    BATCH_INLINE Frame<Number> frame_now() const {
        const Rotation<Number> turn = rotation(angle);
        return frame_at(turn.sin, turn.cos);
    }
    BATCH_INLINE void shift(Vector impulse, Number twist) {
        center += inverse_mass * impulse;
        angle = angle + inverse_inertia * twist;
    }

    BATCH_INLINE void accelerate(const Timing<Number>& timing) {
        const Number h = timing.duration, one(1.0f);
        velocity += h * (gravity_scale * timing.gravity + inverse_mass * force);
        spin = spin + h * inverse_inertia * torque;
        velocity = clamp(one - h * linear_damping, ZERO, one) * velocity;
        spin = spin * clamp(one - h * angular_damping, ZERO, one);
    }

    BATCH_INLINE void advance(Number h) {
        const Vector travel = h * velocity;
        const Number turn = h * spin;
        const Flags too_fast = dot(travel, travel) > Number(MAX_TRANSLATION * MAX_TRANSLATION);
        const Flags too_dizzy = turn * turn > Number(MAX_ROTATION * MAX_ROTATION);
        if (any(too_fast | too_dizzy)) {
            velocity =
                choose(too_fast, (Number(MAX_TRANSLATION) / length(travel)) * velocity, velocity);
            spin = choose(too_dizzy, spin * (Number(MAX_ROTATION) / magnitude(turn)), spin);
        }
        center += h * velocity;
        angle = angle + h * spin;
    }

    BATCH_INLINE void finish() {
        velocity = kept(velocity), spin = kept(spin), center = kept(center), angle = kept(angle);
        pose = frame_now();
    }
};

static_assert(offsetof(Body, settled_center) == Body::GIVEN * sizeof(Number) &&
              offsetof(BatchBody, mass) == Body::GIVEN * sizeof(float));

// A body's velocities, copied so that they stay in registers while a constraint works on them.
struct Moving {
    Body& body;
    Vector velocity;
    Number spin;

    BATCH_INLINE explicit Moving(Body& of) : body(of), velocity(of.velocity), spin(of.spin) {}
    BATCH_INLINE void put_back() const { body.velocity = velocity, body.spin = spin; }

    BATCH_INLINE Vector velocity_at(Vector arm) const { return velocity + swing(spin, arm); }
    BATCH_INLINE void push(Vector impulse, Number twist) {
        velocity += body.inverse_mass * impulse;
        spin = spin + body.inverse_inertia * twist;
    }
    BATCH_INLINE void pull(Vector impulse, Number twist) {
        velocity -= body.inverse_mass * impulse;
        spin = spin - body.inverse_inertia * twist;
    }
};

}  // namespace
}  // namespace batch
