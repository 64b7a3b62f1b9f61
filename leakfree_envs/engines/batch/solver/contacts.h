// A row of contacts, one to a lane. A lane that has none holds zeros, and adds zero to its bodies.
//
// The second side is always a body. The first is another if `Both`, and otherwise the ground.
#pragma once

#include <type_traits>

#include "bodies.h"

namespace batch {
namespace {

struct Contact {
    static constexpr int GIVEN = 20, FIRST_IMPULSE = 8;
    struct Point {
        Number normal_impulse, tangent_impulse;
        Vector arm_b;
        Number normal_mass, tangent_mass, bounce;
    };

    Point points[2];
    Vector normal;  // toward the second side
    Number friction;
    Number paired;  // 1 where two points are solved together
    Number k11, k12, k22, m11, m12, m22;  // how they respond to each other, and the inverse
    Vector arms_a[2];

    Touch<Number> touch;
    Frame<Number> ground;
    uint16_t a, b;
    bool both, two_points, round;  // the last two, in any lane

    // Where a point of the manifold is, for both sides standing as given.
    struct Site {
        Vector on_face, point, outward;
        Flags second_owns;
    };
    BATCH_INLINE Site site(int index, const Frame<Number>& first,
                           const Frame<Number>& second) const {
        const Flags second_owns = touch.face_on_b != touch.ground_is_b;
        const Vector on_first =
            to_world(first, choose(second_owns, touch.points[index], touch.face_point));
        const Vector on_second =
            to_world(second, choose(second_owns, touch.face_point, touch.points[index]));
        return {choose(second_owns, on_second, on_first), choose(second_owns, on_first, on_second),
                choose(second_owns, rotate(second, touch.normal), rotate(first, touch.normal)),
                second_owns};
    }

    template <bool Both>
    BATCH_INLINE Number response(const Body& first, const Body& second, Vector arm_a, Vector arm_b,
                                 Vector other_a, Vector other_b, Vector along) const {
        const Number turning = second.inverse_inertia * cross(arm_b, along) * cross(other_b, along);
        if constexpr (!Both) return second.inverse_mass + turning;
        return first.inverse_mass + second.inverse_mass +
               first.inverse_inertia * cross(arm_a, along) * cross(other_a, along) + turning;
    }

    template <bool Both> BATCH_INLINE void prepare(const Body& first, const Body& second) {
        const Frame<Number> frame_a = Both ? first.frame_as_given() : ground;
        const Frame<Number> frame_b = second.frame_as_given();
        const Flags on_b = touch.face_on_b != ZERO;
        const Number owners = choose(on_b, touch.radius_b, touch.radius_a);
        const Number others = choose(on_b, touch.radius_a, touch.radius_b);
        friction = touch.friction;
        for (int i = 0; i <= int(two_points); ++i) {
            Site at = site(i, frame_a, frame_b);
            const Vector apart = at.point - at.on_face;
            Vector surface = at.point + (owners - dot(apart, at.outward)) * at.outward;
            if (round) {
                const Flags is_round = touch.round != ZERO;
                const Vector line = choose(dot(apart, apart) > Number(EPSILON * EPSILON),
                                           normalized(apart), Vector{Number(1.0f), ZERO});
                at.outward = choose(is_round, line, at.outward);
                surface = choose(is_round, at.on_face + owners * line, surface);
            }
            if (i == 0) normal = choose(at.second_owns, -at.outward, at.outward);

            const Flags exists = touch.point_count > Number(float(i));
            const Vector middle = Number(0.5f) * (surface + (at.point - others * at.outward));
            Point& point = points[i];
            const Vector arm_a = arms_a[i] = middle - first.center;
            const Vector arm_b = point.arm_b = middle - second.center;
            const auto mass_along = [&](Vector along) {
                return only(exists, Number(1.0f) / response<Both>(first, second, arm_a, arm_b,
                                                                  arm_a, arm_b, along));
            };
            point.normal_mass = mass_along(normal);
            point.tangent_mass = mass_along(right_of(normal));
            Vector closing = second.velocity + swing(second.spin, arm_b);
            if (Both) closing = closing - first.velocity - swing(first.spin, arm_a);
            const Number speed = dot(normal, closing);
            point.bounce = only(speed < Number(-BOUNCING_SPEED), -touch.restitution * speed);
            point.normal_impulse = point.tangent_impulse = ZERO;
        }
        if (two_points) pair_points<Both>(first, second);
    }

    // Two points that say nearly the same are solved as one. Positions still use both.
    template <bool Both> BATCH_INLINE void pair_points(const Body& first, const Body& second) {
        const auto between = [&](int i, int j) {
            return response<Both>(first, second, arms_a[i], points[i].arm_b, arms_a[j],
                                  points[j].arm_b, normal);
        };
        k11 = between(0, 0), k12 = between(0, 1), k22 = between(1, 1);
        const Number det = k11 * k22 - k12 * k12;
        const Flags distinct = (touch.point_count == Number(2.0f)) &
                               (k11 * k11 < Number(MAX_CONDITION_NUMBER) * det);
        const Number scale = only(distinct, Number(1.0f) / det);
        m11 = scale * k22, m12 = -scale * k12, m22 = scale * k11;
        paired = only(distinct, Number(1.0f));
        points[1].tangent_mass = only(distinct, points[1].tangent_mass);
    }

    template <bool Both> struct Sides {
        struct Still {
            BATCH_INLINE explicit Still(Body&) {}
        };
        Contact& contact;
        std::conditional_t<Both, Moving, Still> first;
        Moving second;

        BATCH_INLINE Sides(Contact& of, Body* bodies)
            : contact(of), first(bodies[of.a]), second(bodies[of.b]) {}

        BATCH_INLINE void put_back() const {
            if constexpr (Both) first.put_back();
            second.put_back();
        }
        BATCH_INLINE Number speed(int i, Vector along) const {
            Vector closing = second.velocity_at(contact.points[i].arm_b);
            if constexpr (Both) {
                closing = closing - first.velocity - swing(first.spin, contact.arms_a[i]);
            }
            return dot(closing, along);
        }
        BATCH_INLINE void apply(int i, Vector impulse) {
            if constexpr (Both) first.pull(impulse, cross(contact.arms_a[i], impulse));
            second.push(impulse, cross(contact.points[i].arm_b, impulse));
        }
        BATCH_INLINE void apply_at_both(Vector one, Vector two) {
            if constexpr (Both) {
                first.pull(one + two,
                           cross(contact.arms_a[0], one) + cross(contact.arms_a[1], two));
            }
            second.push(one + two, cross(contact.points[0].arm_b, one) +
                                       cross(contact.points[1].arm_b, two));
        }
    };

    template <bool Both> BATCH_INLINE void warm_start(Body* bodies, Number carried) {
        Sides<Both> sides(*this, bodies);
        for (int i = 0; i <= int(two_points); ++i) {
            Point& point = points[i];
            const Number share = i == 0 ? carried : paired * carried;
            point.normal_impulse = share * touch.normal_impulses[i];
            point.tangent_impulse = share * touch.tangent_impulses[i];
            sides.apply(i,
                        point.normal_impulse * normal + point.tangent_impulse * right_of(normal));
        }
        sides.put_back();
    }

    BATCH_INLINE void keep_impulses() {
        for (int i = 0; i <= int(two_points); ++i) {
            const Flags solved = (i == 0 ? touch.point_count : paired) != ZERO;
            Number &pushed = touch.normal_impulses[i], &rubbed = touch.tangent_impulses[i];
            pushed = choose(solved, kept(points[i].normal_impulse), pushed);
            rubbed = choose(solved, kept(points[i].tangent_impulse), rubbed);
        }
    }

    template <bool Both> BATCH_INLINE void rub(Sides<Both>& sides, int i) {
        Point& point = points[i];
        const Vector tangent = right_of(normal);
        const Number grip = friction * point.normal_impulse;
        const Number total = clamp(
            point.tangent_impulse - point.tangent_mass * sides.speed(i, tangent), -grip, grip);
        sides.apply(i, (total - point.tangent_impulse) * tangent);
        point.tangent_impulse = total;
    }

    // The first that works of: both points pushing, one, the other, and neither.
    BATCH_INLINE Vector totals_at_both(Vector old, Vector speeds) const {
        const Vector unpushed =
            speeds - Vector{k11 * old.x + k12 * old.y, k12 * old.x + k22 * old.y};
        const Vector together = -Vector{m11 * unpushed.x + m12 * unpushed.y,
                                        m12 * unpushed.x + m22 * unpushed.y};
        const Flags both_push = (together.x >= ZERO) & (together.y >= ZERO);
        if (std::is_same_v<Number, float> && all(both_push)) return together;

        const Number one = -(points[0].normal_mass * unpushed.x);
        const Number two = -(points[1].normal_mass * unpushed.y);
        Vector total = choose((unpushed.x >= ZERO) & (unpushed.y >= ZERO), Vector{ZERO, ZERO}, old);
        total = choose((two >= ZERO) & (k12 * two + unpushed.x >= ZERO), Vector{ZERO, two}, total);
        total = choose((one >= ZERO) & (k12 * one + unpushed.y >= ZERO), Vector{one, ZERO}, total);
        return choose(both_push, together, total);
    }

    template <bool Both> BATCH_INLINE void solve_velocity(Body* bodies) {
        Sides<Both> sides(*this, bodies);
        Point &one = points[0], &two = points[1];
        rub(sides, 0);
        if (two_points) rub(sides, 1);

        const Number speed = sides.speed(0, normal) - one.bounce;
        const Number alone = greater(one.normal_impulse - one.normal_mass * speed, ZERO);
        if (!two_points) {
            sides.apply(0, (alone - one.normal_impulse) * normal);
            one.normal_impulse = alone;
            return sides.put_back();
        }
        const Vector old = {one.normal_impulse, two.normal_impulse};
        const Vector speeds = {speed, sides.speed(1, normal) - two.bounce};
        const Vector total =
            choose(paired != ZERO, totals_at_both(old, speeds), Vector{alone, old.y});
        one.normal_impulse = total.x, two.normal_impulse = total.y;
        sides.apply_at_both((total.x - old.x) * normal, (total.y - old.y) * normal);
        sides.put_back();
    }

    // Gives the least gap that it found, or 0.
    template <bool Both> BATCH_INLINE Number solve_position(Body* bodies, float rate) const {
        Body &first = bodies[a], &second = bodies[b];
        Number least = ZERO;
        for (int i = 0; i <= int(two_points); ++i) {
            Site at = site(i, Both ? first.frame_now() : ground, second.frame_now());
            const Vector apart = at.point - at.on_face;
            if (round) {
                const Flags is_round = touch.round != ZERO;
                at.outward = choose(is_round, normalized(apart), at.outward);
                at.point = choose(is_round, Number(0.5f) * (at.on_face + at.point), at.point);
            }
            const Flags exists = touch.point_count > Number(float(i));
            const Number gap =
                only(exists, dot(apart, at.outward) - touch.radius_a - touch.radius_b);
            least = lesser(least, gap);

            const Number error = clamp(Number(rate) * (gap + Number(LINEAR_SLOP)),
                                       Number(-MAX_LINEAR_CORRECTION), ZERO);
            const Vector along = choose(at.second_owns, -at.outward, at.outward);
            const Vector arm_a = at.point - first.center, arm_b = at.point - second.center;
            const Number k = response<Both>(first, second, arm_a, arm_b, arm_a, arm_b, along);
            const Vector impulse = only(exists, -error / k) * along;
            if (Both) first.shift(-impulse, -cross(arm_a, impulse));
            second.shift(impulse, cross(arm_b, impulse));
        }
        return least;
    }
};

static_assert(sizeof(Touch<float>) == Contact::GIVEN * sizeof(float));

}  // namespace
}  // namespace batch
