#include "shapes.h"

#include <algorithm>

namespace batch {
namespace {

// Wraps the points from the rightmost. Rounding decides between points that are nearly in line.
bool wrap(const Vec* points, int count, Outline& outline) {
    const Vec* const end = points + count;
    const Vec* const first = std::min_element(
        points, end, [](Vec a, Vec b) { return a.x > b.x || (a.x == b.x && a.y < b.y); });
    outline.count = 0;
    for (const Vec* here = first; outline.count < count;) {
        outline.corners[outline.count++] = *here;
        const Vec* next = here == points ? points + 1 : points;
        for (const Vec* other = next + 1; other < end; ++other) {
            const Vec so_far = *next - *here, instead = *other - *here;
            const float turn = cross(so_far, instead);
            if (turn == 0 ? dot(instead, instead) > dot(so_far, so_far) : turn < 0) next = other;
        }
        if (next == first) return outline.count >= 3;
        here = next;
    }
    return false;  // rounding has sent the wrap round a second time
}

// Sums over the triangles from a point to each side.
struct Fan {
    float area = 0, second_moment = 0;
    Vec moment = {0, 0};

    template <class Corner> Fan(int count, Corner corner) {
        constexpr float THIRD = 1.0f / 3.0f;
        for (int i = 0; i < count; ++i) {
            const Vec e = corner(i), f = corner(i + 1 < count ? i + 1 : 0);
            const float doubled = cross(e, f);
            area += 0.5f * doubled;
            moment += 0.5f * doubled * THIRD * (e + f);
            second_moment +=
                0.25f * THIRD * doubled *
                ((e.x * e.x + f.x * e.x + f.x * f.x) + (e.y * e.y + f.y * e.y + f.y * f.y));
        }
    }
    Vec offset() const { return (1.0f / area) * moment; }
};

}  // namespace

bool complete_outline(Outline& outline, bool sensor) {
    const int count = outline.count;
    const Vec* corners = outline.corners;
    outline.is_box = false;
    outline.radius = SKIN;
    outline.centroid = {0, 0};
    if (count == 2) {
        outline.normals[0] = normalized(right_of(corners[1] - corners[0]));
        outline.normals[1] = -outline.normals[0];
        return true;
    }
    for (int i = 0; i < count; ++i) {
        outline.normals[i] = normalized(right_of(corners[i + 1 < count ? i + 1 : 0] - corners[i]));
    }
    if (sensor) return true;  // nothing reads its centroid
    const Fan fan(count, [corners](int i) { return corners[i]; });
    outline.centroid = fan.offset();
    return fan.area > EPSILON && is_finite(outline.centroid);
}

bool make_outline(const BatchFixtureDef& definition, const Vec* points, Outline& outline) {
    const int count = definition.point_count;
    const auto [x, y] = definition.size;
    switch (definition.kind) {
        case BATCH_EDGE:
            outline.count = 2;
            std::copy_n(points + definition.first_point, 2, outline.corners);
            return complete_outline(outline, definition.fixture.sensor);
        case BATCH_POLYGON:
            return 3 <= count && count <= BATCH_MAX_CORNERS &&
                   wrap(points + definition.first_point, count, outline) &&
                   complete_outline(outline, definition.fixture.sensor);
        case BATCH_CIRCLE:
            outline = {1, false, x, definition.center, {definition.center}, {}};
            return x > 0;
        default:
            outline = {4, true, SKIN, definition.center, {{-x, -y}, {x, -y}, {x, y}, {-x, y}},
                       {{0, -1}, {1, 0}, {0, 1}, {-1, 0}}};
            const Pose pose = pose_around(definition.center, rotation(definition.angle), {0, 0});
            for (int i = 0; i < 4; ++i) {
                outline.corners[i] = to_world(pose, outline.corners[i]);
                outline.normals[i] = rotate(pose, outline.normals[i]);
            }
            return x > 0 && y > 0;
    }
}

MassData find_mass(const Shape& shape, float density) {
    if (shape.is_circle()) {
        const Vec center = shape.corner(0);
        const float r = shape.radius, mass = density * PI * r * r;
        return {mass, center, mass * (0.5f * r * r + dot(center, center))};
    }
    Vec middle = {0, 0};
    for (int i = 0; i < shape.count; ++i) middle += shape.corner(i);
    middle = (1.0f / float(shape.count)) * middle;

    const Fan fan(shape.count, [&](int i) { return shape.corner(i) - middle; });
    const float mass = density * fan.area;
    const Vec offset = fan.offset(), center = offset + middle;
    return {mass, center,
            density * fan.second_moment + mass * (dot(center, center) - dot(offset, offset))};
}

}  // namespace batch
