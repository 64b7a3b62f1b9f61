// Rays, one to a lane, against one fixture after another. Each width compiles this.
#pragma once

#include "bodies.h"

namespace batch {
namespace {

struct Hits {
    Flags found;
    Number fraction;
    Vector normal;
};

BATCH_INLINE Vector everywhere(Vec v) { return {Number(v.x), Number(v.y)}; }

BATCH_INLINE Vec corner_of(const Target& target, int i, int offset = 0) {
    const float* x = target.fours + i / 4 * 16 + i % 4 + offset;
    return {x[0], x[4]};
}
BATCH_INLINE Vec normal_of(const Target& target, int i) { return corner_of(target, i, 8); }

// The rays of these two are in the shape's frame.
BATCH_INLINE Hits hit_edge(const Target& edge, Vector start, Vector along) {
    const Vector from = everywhere(corner_of(edge, 0)), normal = everywhere(normal_of(edge, 0));
    const Vec side = corner_of(edge, 1) - corner_of(edge, 0);
    const Number height = dot(normal, from - start), fraction = height / dot(normal, along);
    const Number share =
        dot(start + fraction * along - from, everywhere(side)) / Number(dot(side, side));
    return {Flags((fraction >= ZERO) & (share >= ZERO) & (share <= Number(1.0f))), fraction,
            choose(height > ZERO, -normal, normal)};
}

BATCH_INLINE Hits hit_polygon(const Target& polygon, Vector start, Vector along) {
    Hits entry = {mask_of(0), ZERO, {ZERO, ZERO}};
    Number exit(1.0f);
    Flags missed = mask_of(0);
    for (int i = 0; i < polygon.count; ++i) {
        const Vector normal = everywhere(normal_of(polygon, i));
        const Number height = dot(normal, everywhere(corner_of(polygon, i)) - start);
        const Number closing = dot(normal, along), fraction = height / closing;
        const Flags enters = (closing < ZERO) & (height < entry.fraction * closing);
        exit = choose((closing > ZERO) & (height < exit * closing), fraction, exit);
        entry = {Flags(entry.found | enters), choose(enters, fraction, entry.fraction),
                 choose(enters, normal, entry.normal)};
        missed = missed | ((closing == ZERO) & (height < ZERO)) | (exit < entry.fraction);
    }
    entry.found = entry.found & !missed;
    return entry;
}

BATCH_INLINE Hits hit_circle(const Target& circle, Vector start, Vector along) {
    const Vec local = corner_of(circle, 0);
    const Vector offset = start - everywhere(circle.pose ? to_world(*circle.pose, local) : local);
    const Number toward = dot(offset, along), squared = dot(along, along);
    const Number outside = dot(offset, offset) - Number(circle.radius * circle.radius);
    const Number reach = -(toward + root(toward * toward - squared * outside));
    const Number fraction = reach / squared;
    return {Flags((squared >= Number(EPSILON)) & (reach >= ZERO) & (reach <= squared)), fraction,
            normalized(offset + fraction * along)};
}

BATCH_INLINE Hits hit(const Target& target, Vector start, Vector end) {
    if (target.count == 1) return hit_circle(target, start, end - start);
    const Pose& pose = target.pose ? *target.pose : AT_ORIGIN;
    const Frame<Number> frame = {everywhere(pose.position), Number(pose.sin), Number(pose.cos)};
    if (target.pose) start = to_local(frame, start), end = to_local(frame, end);
    Hits hits = target.count == 2 ? hit_edge(target, start, end - start)
                                  : hit_polygon(target, start, end - start);
    // Box2D leaves an edge's normal in the edge's own frame. This one is turned, like the others.
    if (target.pose) hits.normal = rotate(frame, hits.normal);
    return hits;
}

void cast(void* const* each, const Target* targets, size_t count) {
    Rays<Number> rays;
    gather<0, 8>(&rays, each);
    for (const Target* target = targets; target < targets + count; ++target) {
        const Hits hits = hit(*target, rays.start, rays.end);
        const Flags nearer = hits.found & (hits.fraction <= rays.fraction);
        rays.fraction = choose(nearer, hits.fraction, rays.fraction);
        rays.normal = choose(nearer, hits.normal, rays.normal);
        rays.name = choose(nearer, Number(target->name), rays.name);
    }
    scatter<4, 4>(&rays, each);
}

}  // namespace
}  // namespace batch
