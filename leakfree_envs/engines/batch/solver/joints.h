// A row of joints of one kind, one to a lane. In a lane that has none, every mass is zero.
#pragma once

#include <type_traits>

#include "bodies.h"

namespace batch {
namespace {

struct Three {
    Vector linear;
    Number angular;
};

// As in BatchJoint. A step changes only those from FIRST_CHANGED on.
struct JointNumbers {
    static constexpr int COUNT = 20, FIRST_CHANGED = 12;
    Vector anchor_a, anchor_b;
    Number rest, lower, upper, motor_speed, motor_strength;
    Vector axis;
    Number frequency;
    Vector impulse;
    Number third_impulse, motor_impulse;
    Number limit, rod_mass, damping_ratio, unused;

    BATCH_INLINE Flags is_sprung() const { return frequency > ZERO; }
    BATCH_INLINE Flags is_locked(float slop) const {
        return magnitude(upper - lower) < Number(2.0f * slop);
    }

    // Decides the limit for this step's velocities, and forgets an impulse that was another's.
    BATCH_INLINE void choose_limit(Flags heeded, Number position, float slop) {
        const Number reached =
            choose(position <= lower, Number(-1.0f), only(position >= upper, Number(1.0f)));
        const Number now = only(heeded, choose(is_locked(slop), Number(2.0f), reached));
        third_impulse = only((now != ZERO) & (now == limit), third_impulse);
        limit = now;
    }

    BATCH_INLINE void carry(Number share) {
        impulse = share * impulse;
        third_impulse = share * third_impulse, motor_impulse = share * motor_impulse;
    }
};

static_assert(sizeof(JointNumbers) == JointNumbers::COUNT * sizeof(Number) &&
              offsetof(BatchJoint, body_a) == JointNumbers::COUNT * sizeof(float));

// A symmetric system of three unknowns, which can also be solved for its first two alone.
struct System {
    Number k11, k12, k22, k13, k23, k33;
    Number inverse_det2, inverse_det3, minor1, minor2, minor3;

    BATCH_INLINE void invert(Flags present) {
        minor1 = k22 * k33 - k23 * k23;
        minor2 = k23 * k13 - k12 * k33;
        minor3 = k12 * k23 - k22 * k13;
        inverse_det2 = only(present, inverse_or_zero(k11 * k22 - k12 * k12));
        inverse_det3 = only(present, inverse_or_zero(k11 * minor1 + k12 * minor2 + k13 * minor3));
    }
    BATCH_INLINE Vector solve(Vector v) const {
        return inverse_det2 * Vector{k22 * v.x - k12 * v.y, k11 * v.y - k12 * v.x};
    }
    BATCH_INLINE Three solve(Vector v, Number z) const {
        const Number x = v.x, y = v.y;
        return {{inverse_det3 * (x * minor1 + y * minor2 + z * minor3),
                 inverse_det3 * (k11 * (y * k33 - z * k23) + k12 * (z * k13 - x * k33) +
                                 k13 * (x * k23 - y * k13))},
                inverse_det3 * (k11 * (k22 * z - k23 * y) + k12 * (k23 * x - k12 * z) +
                                k13 * (k12 * y - k22 * x))};
    }
};

// Where a joint holds its two bodies.
struct Arms {
    Vector a, b;

    template <class Turn>
    BATCH_INLINE static Arms of(const JointNumbers& joint, const Body& first, const Turn& turn_a,
                                const Body& second, const Turn& turn_b) {
        return {rotate(turn_a, joint.anchor_a - first.local_center),
                rotate(turn_b, joint.anchor_b - second.local_center)};
    }
    BATCH_INLINE static Arms now(const JointNumbers& joint, const Body& first, const Body& second) {
        return of(joint, first, rotation(first.angle), second, rotation(second.angle));
    }

    BATCH_INLINE Vector gap(const Body& first, const Body& second) const {
        return second.center + b - first.center - a;
    }
    // The velocity that would keep the anchors together.
    BATCH_INLINE Vector needed(const Moving& first, const Moving& second) const {
        return first.velocity - second.velocity_at(b) + swing(first.spin, a);
    }
    BATCH_INLINE void apply(Moving& first, Moving& second, Vector impulse) const {
        first.pull(impulse, cross(a, impulse));
        second.push(impulse, cross(b, impulse));
    }
    BATCH_INLINE void apply(Moving& first, Moving& second, Vector impulse, Number twist) const {
        first.pull(impulse, cross(a, impulse) + twist);
        second.push(impulse, cross(b, impulse) + twist);
    }

    // How the anchors and the angle between the bodies respond.
    BATCH_INLINE System system(const Body& first, const Body& second, Flags present) const {
        const Number masses = first.inverse_mass + second.inverse_mass;
        const Number ia = first.inverse_inertia, ib = second.inverse_inertia;
        System k;
        k.k11 = masses + a.y * a.y * ia + b.y * b.y * ib;
        k.k12 = -a.y * a.x * ia - b.y * b.x * ib;
        k.k22 = masses + a.x * a.x * ia + b.x * b.x * ib;
        k.k13 = -a.y * ia - b.y * ib;
        k.k23 = a.x * ia + b.x * ib;
        k.k33 = ia + ib;
        k.invert(present);
        return k;
    }
};

BATCH_INLINE void twist(Moving& first, Moving& second, Number by) {
    first.spin = first.spin - first.body.inverse_inertia * by;
    second.spin = second.spin + second.body.inverse_inertia * by;
}

struct Motor {
    Number speed, mass, most;

    BATCH_INLINE void prepare(const JointNumbers& joint, Number response, Number h) {
        speed = joint.motor_speed;
        mass = inverse_or_zero(response);
        most = only((joint.limit != Number(2.0f)) & (response != ZERO), h * joint.motor_strength);
    }
    // Gives the impulse that it adds to `total`.
    BATCH_INLINE Number drive(Number& total, Number speed_now) const {
        const Number before = total;
        total = clamp(before - mass * (speed_now - speed), -most, most);
        return total - before;
    }
};

struct Spring {
    Number softness, bias, mass;

    BATCH_INLINE void prepare(const JointNumbers& joint, Number response, Number error, Number h) {
        const Number rigid = inverse_or_zero(response), omega = Number(2.0f * PI) * joint.frequency;
        const Number damping = Number(2.0f) * rigid * joint.damping_ratio * omega;
        const Number stiffness = rigid * omega * omega;
        softness = inverse_or_zero(h * (damping + h * stiffness));
        bias = error * h * stiffness * softness;
        mass = inverse_or_zero(response + softness);
    }
    BATCH_INLINE Number impulse(Number speed, Number total) const {
        return -mass * (speed + bias + softness * total);
    }
};

// The totals that a limit may have. It can only push, unless it is locked.
struct Stop {
    Number least, most;

    BATCH_INLINE void prepare(Number limit) {
        least = only(limit > ZERO, Number(-INFINITY));
        most = only((limit < ZERO) | (limit == Number(2.0f)), Number(INFINITY));
    }
};

struct Hinge {
    Arms arms;
    Motor motor;
    System k;
    Stop stop;
    bool at_limit;  // in any lane

    BATCH_INLINE void prepare(JointNumbers& joint, Flags present, Moving& a, Moving& b,
                              const Timing<Number>& timing) {
        arms = Arms::of(joint, a.body, a.body.pose, b.body, b.body.pose);
        k = arms.system(a.body, b.body, present);
        const Flags turns = present & (k.k33 != ZERO);
        joint.choose_limit(turns, b.body.angle - a.body.angle - joint.rest, ANGULAR_SLOP);
        joint.motor_impulse = only(turns, joint.motor_impulse);
        motor.prepare(joint, k.k33, timing.duration);
        stop.prepare(joint.limit);
        stop.least = choose(joint.limit == ZERO, Number(INFINITY), stop.least);  // never holds
        at_limit = any(joint.limit != ZERO);

        joint.carry(timing.carried);
        const Vector impulse = joint.impulse;
        a.pull(impulse, cross(arms.a, impulse) + joint.motor_impulse + joint.third_impulse);
        b.push(impulse, cross(arms.b, impulse) + joint.motor_impulse + joint.third_impulse);
    }

    // Gives the impulse that it added at the anchor.
    BATCH_INLINE Vector solve_velocity(JointNumbers& joint, Moving& a, Moving& b) const {
        twist(a, b, motor.drive(joint.motor_impulse, b.spin - a.spin));
        const Vector needed = arms.needed(a, b);
        Three added;
        if (at_limit) {
            added = k.solve(needed, a.spin - b.spin);
            const Number before = joint.third_impulse;
            Number total = before + added.angular;
            const Flags holds = (total >= stop.least) & (total <= stop.most);
            if (!std::is_same_v<Number, float> || !all(holds)) {
                const Vector released = k.solve(needed + before * Vector{k.k13, k.k23});
                added = {choose(holds, added.linear, released),
                         choose(holds, added.angular, -before)};
                total = only(holds, total);
            }
            joint.third_impulse = total;
            arms.apply(a, b, added.linear, added.angular);
        } else {
            added.linear = k.solve(needed);
            arms.apply(a, b, added.linear);
        }
        joint.impulse += added.linear;
        return added.linear;
    }

    BATCH_INLINE static Flags solve_position(const JointNumbers& joint, Flags present, Body& a,
                                             Body& b) {
        const Number ia = a.inverse_inertia, ib = b.inverse_inertia;
        Number excess = ZERO;
        if (any(joint.limit != ZERO)) {
            const Flags locked = joint.limit == Number(2.0f);
            const Number outward = lesser(joint.limit, Number(1.0f));
            const Number stop = choose(joint.limit == Number(1.0f), joint.upper, joint.lower);
            excess = outward * (b.angle - a.angle - joint.rest - stop);
            const Number error = clamp(choose(locked, excess, excess - Number(ANGULAR_SLOP)),
                                       only(locked, Number(-MAX_ANGULAR_CORRECTION)),
                                       Number(MAX_ANGULAR_CORRECTION));
            excess = choose(locked, magnitude(excess), excess);
            const Number back = outward * inverse_or_zero(ia + ib) * error;
            a.angle = a.angle + ia * back;
            b.angle = b.angle - ib * back;
        }

        const Arms arms = Arms::now(joint, a, b);
        const Vector ra = arms.a, rb = arms.b, gap = only(present, arms.gap(a, b));
        const Number masses = a.inverse_mass + b.inverse_mass;
        System k;  // not Arms::system, whose products are in another order
        k.k11 = masses + ia * ra.y * ra.y + ib * rb.y * rb.y;
        k.k12 = -(ia * ra.x * ra.y) - ib * rb.x * rb.y;
        k.k22 = masses + ia * ra.x * ra.x + ib * rb.x * rb.x;
        k.inverse_det2 = inverse_or_zero(k.k11 * k.k22 - k.k12 * k.k12);
        const Vector impulse = k.solve(gap);
        a.shift(impulse, cross(ra, impulse));
        b.shift(-impulse, -cross(rb, impulse));
        return (dot(gap, gap) <= Number(LINEAR_SLOP_SQUARED)) & (excess <= Number(ANGULAR_SLOP));
    }
};

struct Weld {
    Arms arms;
    Spring spring;                        // of no mass, where the weld is rigid
    Number m11, m12, m22, m13, m23, m33;  // the last three are zero, where it isn't

    BATCH_INLINE void prepare(JointNumbers& joint, Flags present, Moving& a, Moving& b,
                              const Timing<Number>& timing) {
        arms = Arms::of(joint, a.body, a.body.pose, b.body, b.body.pose);
        const System k = arms.system(a.body, b.body, present);
        const Flags sprung = joint.is_sprung();
        spring.prepare(joint, k.k33, b.body.angle - a.body.angle - joint.rest, timing.duration);
        spring.mass = only(sprung, spring.mass);
        const Number two = k.inverse_det2, three = only(!sprung, k.inverse_det3);
        m11 = choose(sprung, two * k.k22, three * k.minor1);
        m12 = choose(sprung, -two * k.k12, three * k.minor2);
        m22 = choose(sprung, two * k.k11, three * (k.k11 * k.k33 - k.k13 * k.k13));
        m13 = three * k.minor3;
        m23 = three * (k.k13 * k.k12 - k.k11 * k.k23);
        m33 = three * (k.k11 * k.k22 - k.k12 * k.k12);

        joint.carry(timing.carried);
        arms.apply(a, b, joint.impulse, joint.third_impulse);
    }

    BATCH_INLINE void solve_velocity(JointNumbers& joint, Moving& a, Moving& b) const {
        const Number sprung = spring.impulse(b.spin - a.spin, joint.third_impulse);
        twist(a, b, sprung);
        const auto [x, y] = arms.needed(a, b);
        const Number z = a.spin - b.spin, rigid = x * m13 + y * m23 + z * m33;
        const Vector impulse = {x * m11 + y * m12 + z * m13, x * m12 + y * m22 + z * m23};
        joint.impulse += impulse;
        joint.third_impulse = joint.third_impulse + sprung + rigid;
        arms.apply(a, b, impulse, rigid);
    }

    BATCH_INLINE static Flags solve_position(const JointNumbers& joint, Flags present, Body& a,
                                             Body& b) {
        const Arms arms = Arms::now(joint, a, b);
        const System k = arms.system(a, b, present);
        const Flags rigid = present & !joint.is_sprung();
        const Vector gap = only(present, arms.gap(a, b));
        const Number bend = only(rigid, b.angle - a.angle - joint.rest);
        const Three whole = k.solve(gap, bend);
        const Vector impulse = choose(rigid, whole.linear, k.solve(gap));
        const Number back = only(rigid, whole.angular);
        a.shift(impulse, cross(arms.a, impulse) + back);
        b.shift(-impulse, -(cross(arms.b, impulse) + back));
        return (dot(gap, gap) <= Number(LINEAR_SLOP_SQUARED)) &
               (magnitude(bend) <= Number(ANGULAR_SLOP));
    }
};

struct Rod {
    Arms arms;
    Vector along;
    Spring spring;

    BATCH_INLINE void prepare(JointNumbers& joint, Flags present, Moving& a, Moving& b,
                              const Timing<Number>& timing) {
        const Body &first = a.body, &second = b.body;
        arms = Arms::of(joint, first, first.pose, second, second.pose);
        const Vector gap = arms.gap(first, second);
        const Number size = length(gap);
        along = only(present & (size > Number(LINEAR_SLOP)), (Number(1.0f) / size) * gap);
        const Number lever_a = cross(arms.a, along), lever_b = cross(arms.b, along);
        const Number response = first.inverse_mass + first.inverse_inertia * lever_a * lever_a +
                                second.inverse_mass + second.inverse_inertia * lever_b * lever_b;
        spring.prepare(joint, response, size - joint.rest, timing.duration);
        joint.rod_mass = spring.mass;

        joint.carry(timing.carried);
        arms.apply(a, b, joint.third_impulse * along);
    }

    BATCH_INLINE void solve_velocity(JointNumbers& joint, Moving& a, Moving& b) const {
        const Number speed = dot(along, b.velocity_at(arms.b) - a.velocity_at(arms.a));
        const Number impulse = spring.impulse(speed, joint.third_impulse);
        joint.third_impulse = joint.third_impulse + impulse;
        arms.apply(a, b, impulse * along);
    }

    BATCH_INLINE static Flags solve_position(const JointNumbers& joint, Flags present, Body& a,
                                             Body& b) {
        const Arms arms = Arms::now(joint, a, b);
        const Vector gap = arms.gap(a, b);
        const Number size = length(gap), most(MAX_LINEAR_CORRECTION);
        const Number stretch = only(size >= Number(EPSILON), size) - joint.rest;
        const Number error = only(present & !joint.is_sprung(), clamp(stretch, -most, most));
        const Vector impulse = (joint.rod_mass * error) * normalized(gap);
        a.shift(impulse, cross(arms.a, impulse));
        b.shift(-impulse, -cross(arms.b, impulse));
        return magnitude(error) < Number(LINEAR_SLOP);
    }
};

// Its unknowns are the impulse across the axis, the twist, and the impulse along the axis.
struct Slider {
    struct Line {
        Vector direction;
        Number lever_a, lever_b;

        BATCH_INLINE Number speed(const Moving& a, const Moving& b) const {
            return dot(direction, b.velocity - a.velocity) + lever_b * b.spin - lever_a * a.spin;
        }
    };
    struct Lines {
        Line along, across;
        System k;

        template <class Turn>
        BATCH_INLINE void lay(const JointNumbers& joint, Flags present, const Body& a,
                              const Turn& turn, const Body& b, const Arms& arms, Vector gap) {
            const auto line = [&](Vector local) {
                const Vector direction = rotate(turn, local);
                return Line{direction, cross(gap + arms.a, direction), cross(arms.b, direction)};
            };
            along = line(joint.axis), across = line(left_of(joint.axis));
            const Number masses = a.inverse_mass + b.inverse_mass;
            const Number ia = a.inverse_inertia, ib = b.inverse_inertia;
            k.k11 = masses + ia * across.lever_a * across.lever_a +
                    ib * across.lever_b * across.lever_b;
            k.k12 = ia * across.lever_a + ib * across.lever_b;
            k.k13 = ia * across.lever_a * along.lever_a + ib * across.lever_b * along.lever_b;
            k.k22 = choose(ia + ib == ZERO, Number(1.0f), ia + ib);
            k.k23 = ia * along.lever_a + ib * along.lever_b;
            k.k33 =
                masses + ia * along.lever_a * along.lever_a + ib * along.lever_b * along.lever_b;
            k.invert(present);
        }

        struct Effect {
            Vector impulse;
            Number on_a, on_b;
        };
        BATCH_INLINE Effect effect(Vector held, Number pushed) const {
            return {held.x * across.direction + pushed * along.direction,
                    held.x * across.lever_a + held.y + pushed * along.lever_a,
                    held.x * across.lever_b + held.y + pushed * along.lever_b};
        }
        BATCH_INLINE void apply(Moving& a, Moving& b, Vector held, Number pushed) const {
            const Effect all = effect(held, pushed);
            a.pull(all.impulse, all.on_a);
            b.push(all.impulse, all.on_b);
        }
    };

    Lines lines;
    Motor motor;
    Stop stop;

    BATCH_INLINE void prepare(JointNumbers& joint, Flags present, Moving& a, Moving& b,
                              const Timing<Number>& timing) {
        const Arms arms = Arms::of(joint, a.body, a.body.pose, b.body, b.body.pose);
        const Vector gap = b.body.center - a.body.center + arms.b - arms.a;
        lines.lay(joint, present, a.body, a.body.pose, b.body, arms, gap);
        joint.choose_limit(present, dot(lines.along.direction, gap), LINEAR_SLOP);
        motor.prepare(joint, lines.k.k33, timing.duration);
        stop.prepare(joint.limit);

        joint.carry(timing.carried);
        lines.apply(a, b, joint.impulse, joint.motor_impulse + joint.third_impulse);
    }

    BATCH_INLINE void solve_velocity(JointNumbers& joint, Moving& a, Moving& b) const {
        const Line& along = lines.along;
        const System& k = lines.k;
        const Number drive = motor.drive(joint.motor_impulse, along.speed(a, b));
        a.pull(drive * along.direction, drive * along.lever_a);
        b.push(drive * along.direction, drive * along.lever_b);

        const Vector needed = {-lines.across.speed(a, b), a.spin - b.spin};
        const Number before = joint.third_impulse;
        joint.third_impulse =
            clamp(before + k.solve(needed, -along.speed(a, b)).angular, stop.least, stop.most);
        const Number pushed = joint.third_impulse - before;
        const Vector held = k.solve(needed - pushed * Vector{k.k13, k.k23});
        const Vector total = joint.impulse + held;
        lines.apply(a, b, choose(joint.limit != ZERO, total - joint.impulse, held), pushed);
        joint.impulse = total;
    }

    BATCH_INLINE static Flags solve_position(const JointNumbers& joint, Flags present, Body& a,
                                             Body& b) {
        const Rotation<Number> turn = rotation(a.angle);
        const Arms arms = Arms::of(joint, a, turn, b, rotation(b.angle));
        const Vector gap = arms.gap(a, b);
        Lines lines;
        lines.lay(joint, present, a, turn, b, arms, gap);
        const Vector astray =
            only(present, Vector{dot(lines.across.direction, gap), b.angle - a.angle - joint.rest});

        const Number travel = dot(lines.along.direction, gap);
        const Number slop(LINEAR_SLOP), most(MAX_LINEAR_CORRECTION);
        const Flags locked = joint.is_locked(LINEAR_SLOP), low = travel <= joint.lower;
        const Flags stopped = present & (locked | low | (travel >= joint.upper));
        const Number past = choose(locked, travel, travel - choose(low, joint.lower, joint.upper));
        const Number error = choose(locked, clamp(past, -most, most),
                                    choose(low, clamp(past + slop, -most, ZERO),
                                           clamp(past - slop, ZERO, most)));

        const Three whole = lines.k.solve(-astray, -error);
        const Lines::Effect all = lines.effect(
            choose(stopped, whole.linear, lines.k.solve(-astray)), only(stopped, whole.angular));
        a.shift(-all.impulse, -all.on_a);
        b.shift(all.impulse, all.on_b);
        return (greater(magnitude(astray.x), only(stopped, magnitude(past))) <= slop) &
               (magnitude(astray.y) <= Number(ANGULAR_SLOP));
    }
};

struct Joint {
    JointNumbers numbers;
    union {
        Hinge hinge;
        Slider slider;
        Rod rod;
        Weld weld;
    };
    uint32_t lanes;
    uint16_t a, b;
    Kind kind;

    template <class Visit> BATCH_INLINE void visit(Visit visit) {
        if (kind == HINGE) return visit(hinge);
        if (kind == SLIDER) return visit(slider);
        return kind == ROD ? visit(rod) : visit(weld);
    }
};

}  // namespace
}  // namespace batch
