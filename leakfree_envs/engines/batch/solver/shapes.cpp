// An altered version of code from Box2D 2.3.0, by Erin Catto: see LICENSE-Box2D.
#include "shapes.h"

namespace batch {

constexpr float THIRD = 1.0f / 3.0f;

int convex_hull(const Vec* points, int count, Vec* hull) {
    int first = 0;
    for (int i = 1; i < count; ++i) {
        const Vec point = points[i], best = points[first];
        if (point.x > best.x || (point.x == best.x && point.y < best.y)) first = i;
    }
    int size = 0, current = first;
    do {
        if (size == count) return 0;  // rounding has sent the wrap round a second time
        hull[size++] = points[current];
        int next = 0;
        for (int i = 1; i < count; ++i) {
            const Vec so_far = points[next] - points[current], other = points[i] - points[current];
            const float turn = cross(so_far, other);
            const bool further_in_line = turn == 0 && dot(other, other) > dot(so_far, so_far);
            if (next == current || turn < 0 || further_in_line) next = i;
        }
        current = next;
    } while (current != first);
    return size < 3 ? 0 : size;
}

void find_normals(const Vec* corners, int count, Vec* normals) {
    if (count == 2) {
        normals[0] = right_of(normalized(corners[1] - corners[0]));
        normals[1] = -normals[0];
        return;
    }
    for (int i = 0; i < count; ++i) {
        normals[i] = normalized(right_of(corners[i + 1 < count ? i + 1 : 0] - corners[i]));
    }
}

Vec find_centroid(const Vec* corners, int count) {
    Vec moment = {0, 0};
    float area = 0;
    for (int i = 0; i < count; ++i) {
        const Vec a = corners[i], b = corners[i + 1 < count ? i + 1 : 0];
        const float triangle = 0.5f * cross(a, b);
        area += triangle;
        moment += triangle * THIRD * (a + b);
    }
    return (1.0f / area) * moment;
}

MassData find_mass(const Shape& polygon, float density) {
    Vec middle = {0, 0};
    for (int i = 0; i < polygon.count; ++i) middle += polygon.corners[i];
    middle = (1.0f / float(polygon.count)) * middle;

    Vec moment = {0, 0};
    float area = 0, second_moment = 0;
    for (int i = 0; i < polygon.count; ++i) {
        const Vec a = polygon.corners[i] - middle, b = polygon.corners[polygon.after(i)] - middle;
        const float doubled = cross(a, b), triangle = 0.5f * doubled;
        area += triangle;
        moment += triangle * THIRD * (a + b);
        const float along_x = a.x * a.x + b.x * a.x + b.x * b.x;
        const float along_y = a.y * a.y + b.y * a.y + b.y * b.y;
        second_moment += (0.25f * THIRD * doubled) * (along_x + along_y);
    }
    const float mass = density * area;
    const Vec offset = (1.0f / area) * moment, center = offset + middle;
    const float shift = dot(center, center) - dot(offset, offset);
    return {mass, center, density * second_moment + mass * shift};
}

}  // namespace batch
