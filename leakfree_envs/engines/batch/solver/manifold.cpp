// An altered version of code from Box2D 2.3.0, by Erin Catto: see LICENSE-Box2D.
//
// Picks the face along which two shapes overlap least, and clips the side that meets it.
#include "manifold.h"

namespace batch {
namespace {

constexpr float BOTH_SKINS = 2.0f * SKIN;

// A feature names a corner or a side of the face's owner, then one of the other shape.
constexpr uint32_t corner(int index) { return uint32_t(index); }
constexpr uint32_t side(int index) { return 0x100u | uint32_t(index); }
constexpr uint32_t feature(uint32_t first, uint32_t second) { return first << 16 | second; }
constexpr uint32_t swapped(uint32_t both) { return both << 16 | both >> 16; }
constexpr int second_index(uint32_t both) { return int(both & 0xff); }

struct End {
    Vec position;
    uint32_t feature;
};

struct Segment {
    End ends[2];

    // Cuts off what lies past a line through the face's corner. False if nothing is left.
    bool clip(Vec outward, float offset, int face_corner) {
        const End a = ends[0], b = ends[1];
        const float past_a = dot(outward, a.position) - offset;
        const float past_b = dot(outward, b.position) - offset;
        if (past_a <= 0 && past_b <= 0) return true;
        if (!(past_a * past_b < 0)) return false;
        ends[0] = past_a <= 0 ? a : b;
        ends[1] = {a.position + (past_a / (past_a - past_b)) * (b.position - a.position),
                   feature(corner(face_corner), side(second_index(a.feature)))};
        return true;
    }
};

struct Face {
    int index;
    float separation;
};

// The ground's face is preferred, so that a resting contact doesn't flip between the two.
bool plainly_better(float body_separation, float ground_separation) {
    return body_separation > 0.98f * ground_separation + 0.001f;
}

void add_point(Manifold& manifold, Vec position, uint32_t feature) {
    ManifoldPoint& point = manifold.points[manifold.count++];
    point.position = position;
    point.feature = manifold.face_on_body ? swapped(feature) : feature;
}

void meet_edge(const Shape& edge, const Polygon& polygon, const Pose& pose, Manifold& manifold) {
    const EdgeSide above = side_of(edge, polygon, pose);
    if (above.is_clear()) return;
    const Shape fixture = polygon;
    const Vec from = edge.corners[0], to = edge.corners[1], up = edge.normals[above.index];
    Vec corners[BATCH_MAX_CORNERS], normals[BATCH_MAX_CORNERS];

    // Box2D also skips sides that neighbouring edges hide. An edge that stands alone hides none.
    Face best = {0, -FLT_MAX};
    for (int i = 0; i < fixture.count; ++i) {
        corners[i] = to_world(pose, fixture.corners[i]);
        normals[i] = rotate(pose, fixture.normals[i]);
        const float separation =
            lesser(dot(normals[i], from - corners[i]), dot(normals[i], to - corners[i]));
        best.index = separation > best.separation ? i : best.index;
        best.separation = greater(separation, best.separation);
    }
    if (best.separation > BOTH_SKINS) return;

    manifold.face_on_body = plainly_better(best.separation, above.height);
    const Shape placed = {corners, normals, fixture.count, {}};
    const Shape& owner = manifold.face_on_body ? placed : edge;
    const int start = manifold.face_on_body ? best.index : above.index, end = owner.after(start);
    Segment segment;
    if (manifold.face_on_body) {
        const uint32_t both = feature(corner(0), side(start));
        segment = {{{from, both}, {to, both}}};
    } else {
        const int first = furthest(normals, fixture.count, -up), second = placed.after(first);
        segment = {{{corners[first], feature(side(0), corner(first))},
                    {corners[second], feature(side(0), corner(second))}}};
    }

    const Vec normal = owner.normals[start], back = right_of(normal);
    if (!segment.clip(back, dot(back, owner.corners[start]), start)) return;
    if (!segment.clip(-back, dot(-back, owner.corners[end]), end)) return;

    const Shape& unplaced = manifold.face_on_body ? fixture : edge;
    manifold.normal = unplaced.normals[start];
    manifold.face_point = unplaced.corners[start];
    for (const End& point : segment.ends) {
        if (dot(normal, point.position - owner.corners[start]) <= BOTH_SKINS) {
            const Vec at = manifold.face_on_body ? point.position : to_local(pose, point.position);
            add_point(manifold, at, point.feature);
        }
    }
}

struct Placed {
    const Shape& shape;
    const Pose& pose;

    Vec corner_at(int index) const { return to_world(pose, shape.corners[index]); }
};

Face face_of(const Placed& owner, int index, const Placed& other) {
    const Vec normal = rotate(owner.pose, owner.shape.normals[index]);
    const int deepest =
        furthest(other.shape.corners, other.shape.count, -unrotate(other.pose, normal));
    return {index, dot(other.corner_at(deepest) - owner.corner_at(index), normal)};
}

// Climbs from the face that looks at the other shape. It may stop short of the best, as 2.3.0 does.
Face clearest_face(const Placed& owner, const Placed& other) {
    const Shape& shape = owner.shape;
    const Vec apart =
        to_world(other.pose, other.shape.centroid) - to_world(owner.pose, shape.centroid);
    const int facing = furthest(shape.normals, shape.count, unrotate(owner.pose, apart));
    const Face start = face_of(owner, facing, other);
    const Face behind = face_of(owner, shape.before(facing), other);
    const Face ahead = face_of(owner, shape.after(facing), other);

    const bool back = behind.separation > start.separation && behind.separation > ahead.separation;
    if (!back && !(ahead.separation > start.separation)) return start;
    for (Face best = back ? behind : ahead;;) {
        const int index = back ? shape.before(best.index) : shape.after(best.index);
        const Face next = face_of(owner, index, other);
        if (!(next.separation > best.separation)) return best;
        best = next;
    }
}

void meet_polygon(const Placed& ground, const Placed& fixture, Manifold& manifold) {
    const Face on_ground = clearest_face(ground, fixture);
    if (on_ground.separation > BOTH_SKINS) return;
    const Face on_body = clearest_face(fixture, ground);
    if (on_body.separation > BOTH_SKINS) return;

    manifold.face_on_body = plainly_better(on_body.separation, on_ground.separation);
    const Placed& owner = manifold.face_on_body ? fixture : ground;
    const Placed& other = manifold.face_on_body ? ground : fixture;
    const int start = (manifold.face_on_body ? on_body : on_ground).index;
    const int end = owner.shape.after(start);

    const Vec towards = unrotate(other.pose, rotate(owner.pose, owner.shape.normals[start]));
    const int first = furthest(other.shape.normals, other.shape.count, -towards);
    const int second = other.shape.after(first);
    Segment segment = {{{other.corner_at(first), feature(side(start), corner(first))},
                        {other.corner_at(second), feature(side(start), corner(second))}}};

    const Vec local_from = owner.shape.corners[start], local_to = owner.shape.corners[end];
    const Vec local_along = normalized(local_to - local_from);
    const Vec along = rotate(owner.pose, local_along), normal = right_of(along);
    const Vec from = owner.corner_at(start), to = owner.corner_at(end);
    if (!segment.clip(-along, BOTH_SKINS - dot(along, from), start)) return;
    if (!segment.clip(along, dot(along, to) + BOTH_SKINS, end)) return;

    manifold.normal = right_of(local_along);
    manifold.face_point = 0.5f * (local_from + local_to);
    for (const End& point : segment.ends) {
        if (dot(normal, point.position) - dot(normal, from) <= BOTH_SKINS) {
            add_point(manifold, to_local(other.pose, point.position), point.feature);
        }
    }
}

}  // namespace

Manifold find_manifold(const Shape& ground, const Polygon& fixture, const Pose& pose) {
    Manifold manifold = {};
    if (ground.count == 2) {
        meet_edge(ground, fixture, pose, manifold);
    } else {
        meet_polygon({ground, AT_ORIGIN}, {fixture, pose}, manifold);
    }
    return manifold;
}

}  // namespace batch
