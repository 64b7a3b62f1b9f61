// The search for an impact: find an axis that parts the shapes, move on to the time at which the
// gap along it closes, and look again from there.
#include "distance.h"

#include "simplex.h"

namespace batch {
namespace {

constexpr int MAX_AXES = 20, MAX_ROOT_STEPS = 50;

struct Steady {
    Sweep sweep;

    explicit Steady(const Sweep& given) : sweep(given) {
        const float whole_turns = 2.0f * PI * std::floor(sweep.from_angle / (2.0f * PI));
        sweep.from_angle -= whole_turns, sweep.to_angle -= whole_turns;
    }
    Pose at(float time) const {
        const float angle = (1.0f - time) * sweep.from_angle + time * sweep.to_angle;
        return pose_around((1.0f - time) * sweep.from + time * sweep.to, rotation(angle),
                           sweep.local_center);
    }
};

struct Still {
    Origin at(float) const { return {}; }
};

template <class GroundMotion> class Search {
  public:
    const Shape &ground, &fixture;
    GroundMotion ground_motion;
    Steady motion;
    bool ground_is_b;
    float target = impact_gap(ground.radius + fixture.radius);

    std::optional<float> run() const {
        const float near = target + IMPACT_TOLERANCE, too_near = target - IMPACT_TOLERANCE;
        const Moment end = at(1);
        Moment now = at(0);
        Simplex nearest;
        for (int axes = 0; axes < MAX_AXES; ++axes) {
            const float distance = nearest.gap(ground, now.ground, fixture, now.body);
            if (distance <= 0) return std::nullopt;  // already inside: left to the position solver
            if (distance < near) return now.time;

            Axis axis = axis_of(nearest, now);
            Moment later = end;
            for (int corners = 0; corners < BATCH_MAX_CORNERS; ++corners) {
                aim_at_deepest(axis, later);
                const float later_gap = axis.gap(later);
                if (later_gap > near) return std::nullopt;
                if (later_gap > too_near) {
                    now = later;
                    break;
                }
                const float gap = axis.gap(now);
                if (gap < too_near) return std::nullopt;
                if (gap <= near) return now.time;
                close_in(axis, {now.time, gap}, {later.time, later_gap}, later);
            }
        }
        return std::nullopt;
    }

  private:
    struct Moment {
        float time;
        decltype(ground_motion.at(0)) ground;
        Pose body;
    };
    Moment at(float time) const { return {time, ground_motion.at(time), motion.at(time)}; }

    // A direction from the ground to the body, which turns with its owner, and a point on each.
    struct Axis {
        enum { NEITHER, GROUND, BODY } owner;
        Vec direction, on_ground, on_body;

        Vec in_world(const Moment& moment) const {
            return owner == BODY     ? rotate(moment.body, direction)
                   : owner == GROUND ? rotate(moment.ground, direction)
                                     : direction;
        }
        float gap(const Moment& moment) const {
            return dot(to_world(moment.body, on_body) - to_world(moment.ground, on_ground),
                       in_world(moment));
        }
    };

    Axis axis_of(const Simplex& nearest, const Moment& now) const {
        const Simplex::Vertex &s = nearest.vertices[0], &t = nearest.vertices[1];
        Axis axis = {Axis::NEITHER, {}, ground.corner(s.first), fixture.corner(s.second)};
        if (nearest.count == 1) {
            axis.direction = normalized(s.apart());
            return axis;
        }
        const bool on_body = ground_is_b ? s.second != t.second : s.first == t.first;
        Vec& start = on_body ? axis.on_body : axis.on_ground;
        const Vec end = on_body ? fixture.corner(t.second) : ground.corner(t.first);
        axis.owner = on_body ? Axis::BODY : Axis::GROUND;
        axis.direction = normalized(right_of(on_body ? start - end : end - start));
        start = 0.5f * (start + end);
        if (axis.gap(now) < 0) axis.direction = -axis.direction;
        return axis;
    }

    void aim_at_deepest(Axis& axis, const Moment& moment) const {
        const Vec direction = axis.in_world(moment);
        if (axis.owner != Axis::GROUND) {
            axis.on_ground =
                ground.corner(ground.corner_against(unrotate(moment.ground, -direction)));
        }
        if (axis.owner != Axis::BODY) {
            axis.on_body = fixture.corner(fixture.corner_against(unrotate(moment.body, direction)));
        }
    }

    struct Reading {
        float time, gap;
    };
    // Takes turns at bisection and the secant rule. Sets `found` if they reach the target.
    void close_in(const Axis& axis, Reading open, Reading closed, Moment& found) const {
        for (int step = 0; step < MAX_ROOT_STEPS; ++step) {
            const Moment moment =
                at(step % 2 == 0 ? 0.5f * (open.time + closed.time)
                                 : open.time + (target - open.gap) * (closed.time - open.time) /
                                                   (closed.gap - open.gap));
            const float gap = axis.gap(moment);
            if (std::fabs(gap - target) < IMPACT_TOLERANCE) return void(found = moment);
            (gap > target ? open : closed) = {moment.time, gap};
        }
    }
};

// The simplex's gap is between a point of each shape, so it is never less than this one.
bool a_side_parts(const Placed& owner, const Placed& other) {
    const Pose seen = relative_to(owner.pose, other.pose);
    Quad extents = spread(0.0f), widest = spread(-FLT_MAX);
    for (int i = 0; i < owner.shape.four_count(); ++i) {
        const Four& four = owner.shape.fours[i];
        Quad gaps = spread(FLT_MAX);
        for (int j = 0; j < other.shape.count; ++j) {
            const Two<Quad> apart = spread(to_world(seen, other.shape.corner(j))) - four.corners;
            gaps = lesser(gaps, dot(four.normals, apart));
            extents = greater(extents, magnitude(apart.x) + magnitude(apart.y));
        }
        widest = greater(widest, gaps);
    }
    const auto size = [](Vec v) { return magnitude(v.x) + magnitude(v.y); };
    const float extent = size(owner.pose.position) + size(other.pose.position) +
                         size(owner.shape.corner(0)) + size(other.shape.corner(0)) -
                         least(-extents)[0];
    return quad_bits(widest > owner.shape.radius + other.shape.radius + SKIN + ROUNDING * extent);
}

}  // namespace

bool overlap(const Placed& a, const Placed& b, bool likely) {
    if (!likely && a_side_parts(a, b)) return false;
    const float gap = Simplex().gap(a.shape, a.pose, b.shape, b.pose);
    return !(gap - (a.shape.radius + b.shape.radius) >= 10.0f * EPSILON);
}

std::optional<float> find_impact(const Shape& ground, const Sweep* of_ground, const Shape& fixture,
                                 const Sweep& sweep, bool ground_is_b) {
    if (!of_ground) return Search<Still>{ground, fixture, {}, Steady(sweep), ground_is_b}.run();
    return Search<Steady>{ground, fixture, Steady(*of_ground), Steady(sweep), ground_is_b}.run();
}

}  // namespace batch
