// Measures all of a shape's sides at once, in fours, and then chooses among the measurements.
#include "manifold.h"

namespace batch {
namespace {

constexpr float BOTH_SKINS = 2.0f * SKIN;

// A feature names a corner or a side of A, then one of B.
constexpr uint32_t corner(int index) { return uint32_t(index); }
constexpr uint32_t side(int index) { return 0x100u | uint32_t(index); }
constexpr uint32_t feature(uint32_t first, uint32_t second) { return first << 16 | second; }

// ---- A circle meets one point. ----

struct Meeting {
    Manifold& manifold;
    Vec center;  // in the circle's own frame
    float reach;

    bool reaches(Vec apart) const { return !(dot(apart, apart) > reach * reach); }
    void at_face(Vec normal, Vec point, uint32_t part) const {
        Touch<float>& touch = manifold.touch;
        touch.point_count = 1;
        touch.normal = normal, touch.face_point = point, touch.points[0] = center;
        manifold.features[0] = feature(part, corner(0));
    }
    void at_point(Vec point, uint32_t part) const {
        at_face({0, 0}, point, part);
        manifold.touch.round = 1;
    }
};

void edge_meets_circle(const Shape& edge, Vec center, const Meeting& meeting) {
    const Vec start = edge.corner(0), end = edge.corner(1), along = end - start;
    const float to_end = dot(along, end - center), from_start = dot(along, center - start);
    if (from_start <= 0 || to_end <= 0) {
        const int nearest = !(from_start <= 0);
        if (meeting.reaches(center - edge.corner(nearest))) {
            meeting.at_point(edge.corner(nearest), corner(nearest));
        }
    } else if (meeting.reaches(center - (1.0f / dot(along, along)) *
                                            (to_end * start + from_start * end))) {
        meeting.at_face(edge.normal(!(dot(left_of(along), center - start) < 0)), start, side(0));
    }
}

void polygon_meets_circle(const Shape& polygon, Vec center, const Meeting& meeting) {
    const auto [face, depth] = polygon.first_least(
        [&](const Four& four) { return dot(four.normals, four.corners - spread(center)); });
    if (-depth > meeting.reach) return;
    const Vec start = polygon.corner(face), end = polygon.corner(polygon.after(face));
    const Vec normal = polygon.normal(face), middle = 0.5f * (start + end);
    if (!(-depth < EPSILON)) {
        const bool before = dot(center - start, end - start) <= 0;
        if (before || dot(center - end, start - end) <= 0) {
            const Vec tip = before ? start : end;
            if (meeting.reaches(center - tip)) meeting.at_face(normalized(center - tip), tip, 0);
            return;
        }
        if (dot(center - middle, normal) > meeting.reach) return;
    }
    meeting.at_face(normal, middle, 0);
}

// ---- A face meets the part of a side that lies over it. ----

bool favours_b(float gap_a, float gap_b) { return gap_b > 0.98f * gap_a + 0.001f; }

// Its features name the face's owner first.
struct Segment {
    Vec ends[2];
    uint32_t features[2];

    // Cuts off what lies past a line through the face's corner. False if nothing is left.
    bool cut(Vec outward, float offset, int face_corner) {
        const Vec s = ends[0], t = ends[1];
        const float past_s = dot(outward, s) - offset, past_t = dot(outward, t) - offset;
        if (past_s <= 0 && past_t <= 0) return true;
        if (!(past_s * past_t < 0)) return false;
        const int inside = !(past_s <= 0);
        const uint32_t crossing = feature(corner(face_corner), side(features[0] & 0xff));
        ends[0] = ends[inside], features[0] = features[inside];
        ends[1] = s + (past_s / (past_s - past_t)) * (t - s), features[1] = crossing;
        return true;
    }

    template <class Height, class Local>
    void keep_near(Manifold& manifold, Height height, Local local) const {
        int count = 0;
        for (int i = 0; i < 2; ++i) {
            if (!(height(ends[i]) <= BOTH_SKINS)) continue;
            manifold.touch.points[count] = local(ends[i]);
            manifold.features[count++] =
                manifold.touch.face_on_b ? features[i] << 16 | features[i] >> 16 : features[i];
        }
        manifold.touch.point_count = float(count);
    }
};

// The polygon's pose is in the edge's frame.
void edge_meets_polygon(const Shape& edge, const Shape& polygon, const Pose& pose,
                        Manifold& manifold) {
    const Vec start = edge.corner(0), end = edge.corner(1);
    const EdgeSide above = side_of(start, edge.normal(0), polygon, pose);
    if (above.is_clear()) return;

    Four fours[MOST_FOURS];
    for (int i = 0; i < polygon.four_count(); ++i) {
        fours[i] = {to_world(spread(pose), polygon.fours[i].corners),
                    rotate(spread(pose), polygon.fours[i].normals)};
    }
    const Shape placed = {fours, polygon.count, SKIN, {}};
    const auto [clearest, depth] = placed.first_least([&](const Four& four) {
        return greater(dot(four.normals, four.corners - spread(start)),
                       dot(four.normals, four.corners - spread(end)));
    });
    if (-depth > BOTH_SKINS) return;

    const bool on_b = favours_b(above.height, -depth);
    const Shape& owner = on_b ? placed : edge;
    const int face = on_b ? clearest : above.index, next = owner.after(face);
    const Vec normal = owner.normal(face), back = right_of(normal), from = owner.corner(face);
    Segment segment;
    if (on_b) {
        segment = {{start, end}, {feature(corner(0), side(face)), feature(corner(0), side(face))}};
    } else {
        const int first = placed.side_against(normal), second = placed.after(first);
        segment = {{placed.corner(first), placed.corner(second)},
                   {feature(side(0), corner(first)), feature(side(0), corner(second))}};
    }
    if (!segment.cut(back, dot(back, from), face)) return;
    if (!segment.cut(-back, dot(-back, owner.corner(next)), next)) return;

    const Shape& unplaced = on_b ? polygon : edge;
    Touch<float>& touch = manifold.touch;
    touch.face_on_b = on_b;
    touch.normal = unplaced.normal(face), touch.face_point = unplaced.corner(face);
    segment.keep_near(
        manifold, [&](Vec point) { return dot(normal, point - from); },
        [&](Vec point) { return on_b ? point : to_local(pose, point); });
}

// The gap from each side of one polygon to the other's deepest corner.
struct Gaps {
    union {
        Quad fours[MOST_FOURS];
        float each[BATCH_MAX_CORNERS];
    };
    int face;

    Gaps(const Placed& owner, const Placed& other) {
        const Shape& shape = owner.shape;
        const Frame<Quad> mine = spread(owner.pose), theirs = spread(other.pose);
        for (int i = 0; i < shape.four_count(); ++i) {
            const Two<Quad> normals = rotate(mine, shape.fours[i].normals);
            const Two<Quad> seen = unrotate(theirs, normals);
            Two<Quad> deepest = spread(other.shape.corner(0));
            Quad lowest = dot(deepest, seen);
            for (int j = 1; j < other.shape.count; ++j) {
                const Two<Quad> candidate = spread(other.shape.corner(j));
                const Quad height = dot(candidate, seen);
                deepest = choose(height < lowest, candidate, deepest);
                lowest = lesser(height, lowest);
            }
            fours[i] =
                dot(to_world(theirs, deepest) - to_world(mine, shape.fours[i].corners), normals);
        }

        // The climb may stop short of the widest gap, as it does in Box2D 2.3.0.
        const Vec apart =
            to_world(other.pose, other.shape.centroid) - to_world(owner.pose, shape.centroid);
        face = shape.side_against(-unrotate(owner.pose, apart));
        const float behind = each[shape.before(face)];
        const bool back = behind > each[face] && behind > each[shape.after(face)];
        for (int next;
             next = back ? shape.before(face) : shape.after(face), each[next] > each[face];) {
            face = next;
        }
    }
    float best() const { return each[face]; }
};

void polygon_meets_polygon(const Placed& a, const Placed& b, Manifold& manifold) {
    const Gaps from_a(a, b);
    if (from_a.best() > BOTH_SKINS) return;
    const Gaps from_b(b, a);
    if (from_b.best() > BOTH_SKINS) return;

    const bool on_b = favours_b(from_a.best(), from_b.best());
    const Placed &owner = on_b ? b : a, &other = on_b ? a : b;
    const int face = (on_b ? from_b : from_a).face, next = owner.shape.after(face);
    const int first = other.shape.side_against(
        unrotate(other.pose, rotate(owner.pose, owner.shape.normal(face))));
    const int second = other.shape.after(first);
    Segment segment = {{other.corner(first), other.corner(second)},
                       {feature(side(face), corner(first)), feature(side(face), corner(second))}};

    const Vec local_along = normalized(owner.shape.corner(next) - owner.shape.corner(face));
    const Vec along = rotate(owner.pose, local_along), normal = right_of(along);
    const Vec from = owner.corner(face);
    if (!segment.cut(-along, BOTH_SKINS - dot(along, from), face)) return;
    if (!segment.cut(along, dot(along, owner.corner(next)) + BOTH_SKINS, next)) return;

    Touch<float>& touch = manifold.touch;
    touch.face_on_b = on_b;
    touch.normal = right_of(local_along);
    touch.face_point = 0.5f * (owner.shape.corner(face) + owner.shape.corner(next));
    segment.keep_near(
        manifold, [&](Vec point) { return dot(normal, point) - dot(normal, from); },
        [&](Vec point) { return to_local(other.pose, point); });
}

}  // namespace

void find_manifold(const Placed& a, const Placed& b, Manifold& manifold) {
    Touch<float>& touch = manifold.touch;
    touch.point_count = touch.face_on_b = touch.round = 0;
    for (int i = 0; i < 2; ++i) {
        touch.points[i] = {0, 0};
        touch.normal_impulses[i] = touch.tangent_impulses[i] = 0;
    }
    if (!b.shape.is_circle()) {
        if (!a.shape.is_edge()) return polygon_meets_polygon(a, b, manifold);
        return edge_meets_polygon(a.shape, b.shape, relative_to(a.pose, b.pose), manifold);
    }
    const Meeting meeting = {manifold, b.shape.corner(0), a.shape.radius + b.shape.radius};
    if (a.shape.is_circle()) {
        if (meeting.reaches(b.corner(0) - a.corner(0))) meeting.at_point(a.shape.corner(0), 0);
    } else if (a.shape.is_edge()) {
        edge_meets_circle(a.shape, to_local(a.pose, b.corner(0)), meeting);
    } else {
        polygon_meets_circle(a.shape, to_local(a.pose, b.corner(0)), meeting);
    }
}

}  // namespace batch
