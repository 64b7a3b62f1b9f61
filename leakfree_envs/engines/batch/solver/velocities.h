// One velocity iteration: each joint, then each contact, is given the impulse that it lacks.
#pragma once

#include "algebra.h"
#include "constraints.h"

namespace batch {
namespace {

template <class T> BATCH_INLINE void push(MovingBody<T>& body, Two<T> impulse, T twist) {
    body.velocity += body.inverse_mass * impulse;
    body.spin = body.spin + body.inverse_inertia * twist;
}

template <class T> BATCH_INLINE void pull(MovingBody<T>& body, Two<T> impulse, T twist) {
    body.velocity -= body.inverse_mass * impulse;
    body.spin = body.spin - body.inverse_inertia * twist;
}

template <class T> BATCH_INLINE Two<T> velocity_at(const MovingBody<T>& body, Two<T> arm) {
    return body.velocity + swing(body.spin, arm);
}

template <class T> BATCH_INLINE Two<T> anchor_impulse(const MovingJoint<T>& j, Two<T> needed) {
    return {j.inverse_det2 * (j.k22 * needed.x - j.k12 * needed.y),
            j.inverse_det2 * (j.k11 * needed.y - j.k12 * needed.x)};
}

// Gives the impulse that it added at the anchor.
template <class T>
BATCH_INLINE Two<T> solve_joint(MovingJoint<T>& j, MovingBody<T>& a, MovingBody<T>& b,
                                bool at_limit) {
    const T wanted = j.motor_impulse - j.motor_mass * (b.spin - a.spin - j.motor_speed);
    const T allowed = clamp(wanted, -j.max_motor_impulse, j.max_motor_impulse);
    const T drive = allowed - j.motor_impulse;
    j.motor_impulse = allowed;
    a.spin = a.spin - a.inverse_inertia * drive;
    b.spin = b.spin + b.inverse_inertia * drive;

    // Negated, so that no later step has to be. Rounding is the same for either sign.
    const Two<T> needed = a.velocity - velocity_at(b, j.arm_b) + swing(a.spin, j.arm_a);
    Two<T> impulse;
    if (at_limit) {
        // Cramer's rule on the anchor and the angle together.
        const T x = needed.x, y = needed.y, z = a.spin - b.spin;
        impulse.x = j.inverse_det3 * (x * j.minor1 + y * j.minor2 + z * j.minor3);
        impulse.y = j.inverse_det3 * (j.k11 * (y * j.k33 - z * j.k23) +
                                      j.k12 * (z * j.k13 - x * j.k33) +
                                      j.k13 * (x * j.k23 - y * j.k13));
        T twist = j.inverse_det3 * (j.k11 * (j.k22 * z - j.k23 * y) +
                                    j.k12 * (j.k23 * x - j.k12 * z) +
                                    j.k13 * (j.k12 * y - j.k22 * x));
        T total = j.limit_impulse + twist;
        const auto holds = (total >= j.least_limit_impulse) & (total <= j.most_limit_impulse);
        if (!all(holds)) {  // a limit can only push, so here it lets go
            const Two<T> released = needed + j.limit_impulse * Two<T>{j.k13, j.k23};
            impulse = choose(holds, impulse, anchor_impulse(j, released));
            twist = choose(holds, twist, -j.limit_impulse);
            total = choose(holds, total, T(0.0f));
        }
        j.limit_impulse = total;
        pull(a, impulse, cross(j.arm_a, impulse) + twist);
        push(b, impulse, cross(j.arm_b, impulse) + twist);
    } else {
        impulse = anchor_impulse(j, needed);
        pull(a, impulse, cross(j.arm_a, impulse));
        push(b, impulse, cross(j.arm_b, impulse));
    }
    j.impulse += impulse;
    return impulse;
}

template <class T>
BATCH_INLINE void solve_friction(const MovingContact<T>& contact, MovingPoint<T>& point,
                                 MovingBody<T>& body) {
    const Two<T> tangent = right_of(contact.normal);
    const T slip = dot(velocity_at(body, point.arm), tangent);
    const T grip = contact.friction * point.normal_impulse;
    const T total = clamp(point.tangent_impulse - point.tangent_mass * slip, -grip, grip);
    const Two<T> impulse = (total - point.tangent_impulse) * tangent;
    point.tangent_impulse = total;
    push(body, impulse, cross(point.arm, impulse));
}

// The normal impulses at two points: the first that works of both pushing, one, the other, neither.
template <class T>
BATCH_INLINE Two<T> solve_both_points(const MovingContact<T>& c, Two<T> old, Two<T> speed) {
    const T zero(0.0f);
    const Two<T> unpushed =
        speed - Two<T>{c.k11 * old.x + c.k12 * old.y, c.k12 * old.x + c.k22 * old.y};
    const Two<T> both = -Two<T>{c.m11 * unpushed.x + c.m12 * unpushed.y,
                                c.m12 * unpushed.x + c.m22 * unpushed.y};
    const auto both_push = (both.x >= zero) & (both.y >= zero);
    if (all(both_push)) return both;

    const T first = -(c.points[0].normal_mass * unpushed.x);
    const T second = -(c.points[1].normal_mass * unpushed.y);
    Two<T> total = choose((unpushed.x >= zero) & (unpushed.y >= zero), Two<T>{zero, zero}, old);
    total = choose((second >= zero) & (c.k12 * second + unpushed.x >= zero), Two<T>{zero, second},
                   total);
    total = choose((first >= zero) & (c.k12 * first + unpushed.y >= zero), Two<T>{first, zero},
                   total);
    return choose(both_push, both, total);
}

template <class T>
BATCH_INLINE void solve_contact(MovingContact<T>& contact, MovingBody<T>& body, bool two_points) {
    MovingPoint<T>&first = contact.points[0], &second = contact.points[1];
    solve_friction(contact, first, body);
    if (two_points) solve_friction(contact, second, body);

    const T speed = dot(velocity_at(body, first.arm), contact.normal);
    const T alone = greater(first.normal_impulse - first.normal_mass * speed, T(0.0f));
    if (!two_points) {
        const Two<T> impulse = (alone - first.normal_impulse) * contact.normal;
        first.normal_impulse = alone;
        push(body, impulse, cross(first.arm, impulse));
        return;
    }
    const Two<T> old = {first.normal_impulse, second.normal_impulse};
    const Two<T> speeds = {speed, dot(velocity_at(body, second.arm), contact.normal)};
    const Two<T> total = choose(contact.point_count == T(2.0f),
                                solve_both_points(contact, old, speeds), Two<T>{alone, old.y});
    const Two<T> at_first = (total.x - old.x) * contact.normal;
    const Two<T> at_second = (total.y - old.y) * contact.normal;
    first.normal_impulse = total.x;
    second.normal_impulse = total.y;
    push(body, at_first + at_second, cross(first.arm, at_first) + cross(second.arm, at_second));
}

// Writes the impulse that each joint added at its anchor to `added`, if that is given.
template <class T>
BATCH_INLINE void iterate_velocities(const Pattern& pattern, MovingBody<T>* bodies,
                                     MovingJoint<T>* joints, MovingContact<T>* contacts,
                                     Two<T>* added = nullptr) {
    for (int i = 0; i < pattern.joint_count; ++i) {
        const JointSlot slot = pattern.joints[i];
        MovingBody<T> a = bodies[slot.a], b = bodies[slot.b];  // copies, to stay in registers
        const Two<T> impulse = solve_joint(joints[i], a, b, slot.at_limit);
        if (added) added[i] = impulse;
        bodies[slot.a].velocity = a.velocity, bodies[slot.a].spin = a.spin;
        bodies[slot.b].velocity = b.velocity, bodies[slot.b].spin = b.spin;
    }
    for (int i = 0; i < pattern.contact_count; ++i) {
        const ContactSlot slot = pattern.contacts[i];
        MovingBody<T> body = bodies[slot.body];
        solve_contact(contacts[i], body, slot.two_points);
        bodies[slot.body].velocity = body.velocity, bodies[slot.body].spin = body.spin;
    }
}

}  // namespace
}  // namespace batch
