// One position iteration: each contact, then each joint, moves its bodies to mend its error.
#pragma once

#include "algebra.h"
#include "constraints.h"

namespace batch {
namespace {

template <class T> BATCH_INLINE void shift(PlacedBody<T>& body, Two<T> arm, Two<T> impulse) {
    body.center += body.inverse_mass * impulse;
    body.angle = body.angle + body.inverse_inertia * cross(arm, impulse);
}

// Gives the least separation that it found, or 0.
template <class T>
BATCH_INLINE T separate(const PlacedContact<T>& contact, PlacedBody<T>& body, bool two_points,
                        float rate) {
    const T zero(0.0f);
    const auto on_body = contact.face_on_body != zero;
    T least = zero;
    for (int i = 0; i < (two_points ? 2 : 1); ++i) {
        const Rotation<T> turn = rotation(body.angle);
        const Frame<T> frame = {body.center - rotate(turn, body.local_center), turn.sin, turn.cos};
        const Two<T> carried =
            to_world(frame, choose(on_body, contact.face_point, contact.points[i]));
        const Two<T> point = choose(on_body, contact.points[i], carried);
        const Two<T> apart = carried - choose(on_body, contact.points[i], contact.face_point);
        const Two<T> normal = choose(on_body, -rotate(turn, contact.normal), contact.normal);
        const T separation =
            choose(contact.point_count > T(float(i)), dot(apart, normal) - T(SKIN) - T(SKIN), zero);
        least = lesser(least, separation);

        const T error =
            clamp(T(rate) * (separation + T(LINEAR_SLOP)), T(-MAX_LINEAR_CORRECTION), zero);
        const Two<T> arm = point - body.center;
        const T lever = cross(arm, normal);
        const T response = body.inverse_mass + body.inverse_inertia * lever * lever;
        shift(body, arm, (-error / response) * normal);
    }
    return least;
}

// Says whether the joint was within its tolerances.
template <class T>
BATCH_INLINE auto rejoin(const PlacedJoint<T>& joint, PlacedBody<T>& a, PlacedBody<T>& b,
                         bool at_limit) {
    const T ia = a.inverse_inertia, ib = b.inverse_inertia;
    T excess(0.0f);
    if (at_limit) {
        excess = joint.outward * (b.angle - a.angle - joint.reference_angle - joint.limit_angle);
        const T error = clamp(excess - T(ANGULAR_SLOP), T(0.0f), T(MAX_ANGULAR_CORRECTION));
        const T twist = joint.outward * joint.motor_mass * error;
        a.angle = a.angle + ia * twist;
        b.angle = b.angle - ib * twist;
    }

    const Two<T> ra = rotate(rotation(a.angle), joint.arm_a);
    const Two<T> rb = rotate(rotation(b.angle), joint.arm_b);
    const Two<T> gap = b.center + rb - a.center - ra;
    const T masses = a.inverse_mass + b.inverse_mass;
    const T k11 = masses + ia * ra.y * ra.y + ib * rb.y * rb.y;
    const T k12 = -(ia * ra.x * ra.y) - ib * rb.x * rb.y;
    const T k22 = masses + ia * ra.x * ra.x + ib * rb.x * rb.x;
    const Two<T> impulse = inverse_or_zero(k11 * k22 - k12 * k12) *
                           Two<T>{k22 * gap.x - k12 * gap.y, k11 * gap.y - k12 * gap.x};
    shift(a, ra, impulse);
    shift(b, rb, -impulse);
    return (dot(gap, gap) <= T(LINEAR_SLOP_SQUARED)) & (excess <= T(ANGULAR_SLOP));
}

// Says whether everything was within its tolerances, which makes this the last iteration.
template <class T>
BATCH_INLINE auto iterate_positions(const Pattern& pattern, PlacedBody<T>* bodies,
                                    const PlacedJoint<T>* joints,
                                    const PlacedContact<T>* contacts) {
    T least(0.0f);
    for (int i = 0; i < pattern.contact_count; ++i) {
        const ContactSlot slot = pattern.contacts[i];
        least = lesser(
            least, separate(contacts[i], bodies[slot.body], slot.two_points, CORRECTION_RATE));
    }
    auto settled = least >= T(-3.0f * LINEAR_SLOP);
    for (int i = 0; i < pattern.joint_count; ++i) {
        const JointSlot slot = pattern.joints[i];
        settled = settled & rejoin(joints[i], bodies[slot.a], bodies[slot.b], slot.at_limit);
    }
    return settled;
}

}  // namespace
}  // namespace batch
