// An altered version of code from Box2D 2.3.0, by Erin Catto: see LICENSE-Box2D.
//
// Conservative advancement: find an axis that separates the shapes, move on to the time at which
// the gap along it closes, and look again from there.
#include "distance.h"

namespace batch {
namespace {

constexpr int MAX_AXES = 20;
constexpr int MAX_CORNERS_TRIED = 16;
constexpr int MAX_ROOT_STEPS = 50;
constexpr float NEAR = IMPACT_GAP + IMPACT_TOLERANCE, TOO_NEAR = IMPACT_GAP - IMPACT_TOLERANCE;

struct Moment {
    float time;
    Pose pose;
};

struct Motion {
    Sweep sweep;
    Vec local_center;

    Moment at(float time) const {
        const Vec center = (1.0f - time) * sweep.from + time * sweep.to;
        const float angle = (1.0f - time) * sweep.from_angle + time * sweep.to_angle;
        return {time, pose_around(center, rotation(angle), local_center)};
    }
};

struct Witnesses {
    Vec on_ground, on_body;  // each in its own shape's frame
};

class Axis {
  public:
    Axis(const Shape& ground, const Shape& fixture, const Simplex& nearest, const Pose& pose)
        : ground(ground), fixture(fixture) {
        const Simplex::Vertex &first = nearest.vertices[0], &second = nearest.vertices[1];
        points = {first.on_ground, fixture.corners[first.body_corner]};
        if (nearest.count == 1) {
            kind = BETWEEN_CORNERS;
            direction = normalized(first.apart);
            return;
        }
        kind = first.ground_corner == second.ground_corner ? BODY_FACE : GROUND_FACE;
        Vec& start = kind == BODY_FACE ? points.on_body : points.on_ground;
        const Vec end = kind == BODY_FACE ? fixture.corners[second.body_corner] : second.on_ground;
        direction = normalized(right_of(end - start));
        start = 0.5f * (start + end);
        if (gap(points, pose) < 0) direction = -direction;
    }

    Witnesses deepest(const Pose& pose) const {
        Witnesses found = points;
        if (kind != GROUND_FACE) {
            const Vec to_body = kind == BODY_FACE ? -rotate(pose, direction) : direction;
            found.on_ground = ground.corners[furthest(ground.corners, ground.count, to_body)];
        }
        if (kind != BODY_FACE) {
            const Vec to_ground = unrotate(pose, -direction);
            found.on_body = fixture.corners[furthest(fixture.corners, fixture.count, to_ground)];
        }
        return found;
    }

    float gap(const Witnesses& between, const Pose& pose) const {
        const Vec apart = to_world(pose, between.on_body) - between.on_ground;
        return kind == BODY_FACE ? dot(-apart, rotate(pose, direction)) : dot(apart, direction);
    }

  private:
    const Shape &ground, &fixture;
    enum { BETWEEN_CORNERS, GROUND_FACE, BODY_FACE } kind;
    Vec direction;
    Witnesses points;
};

struct Reading {
    float time, gap;
};

// Takes turns at bisection and the secant rule.
std::optional<Moment> find_closing(const Motion& motion, const Axis& axis, const Witnesses& points,
                                   Reading open, Reading closed) {
    for (int step = 0; step < MAX_ROOT_STEPS; ++step) {
        const float time = step % 2 == 0
                               ? 0.5f * (open.time + closed.time)
                               : open.time + (IMPACT_GAP - open.gap) * (closed.time - open.time) /
                                                 (closed.gap - open.gap);
        const Moment moment = motion.at(time);
        const float gap = axis.gap(points, moment.pose);
        if (std::fabs(gap - IMPACT_GAP) < IMPACT_TOLERANCE) return moment;
        (gap > IMPACT_GAP ? open : closed) = {time, gap};
    }
    return std::nullopt;
}

}  // namespace

std::optional<float> find_impact(const Shape& ground, const Shape& fixture, Vec local_center,
                                 Sweep sweep) {
    const float whole_turns = 2.0f * PI * std::floor(sweep.from_angle / (2.0f * PI));
    sweep.from_angle -= whole_turns;
    sweep.to_angle -= whole_turns;
    const Motion motion = {sweep, local_center};
    const Moment end = motion.at(1);

    Moment now = motion.at(0);
    Simplex nearest;
    for (int axes = 0; axes < MAX_AXES; ++axes) {
        const float distance = find_distance(ground, fixture, now.pose, nearest);
        if (distance <= 0) return std::nullopt;  // already inside: left to the position solver
        if (distance < NEAR) return now.time;

        const Axis axis(ground, fixture, nearest, now.pose);
        Moment later = end;
        for (int corners = 0; corners < MAX_CORNERS_TRIED; ++corners) {
            const Witnesses points = axis.deepest(later.pose);
            const float later_gap = axis.gap(points, later.pose);
            if (later_gap > NEAR) return std::nullopt;
            if (later_gap > TOO_NEAR) {
                now = later;
                break;
            }
            const float gap = axis.gap(points, now.pose);
            if (gap < TOO_NEAR) return std::nullopt;
            if (gap <= NEAR) return now.time;
            later = find_closing(motion, axis, points, {now.time, gap}, {later.time, later_gap})
                        .value_or(later);
        }
    }
    return std::nullopt;
}

}  // namespace batch
