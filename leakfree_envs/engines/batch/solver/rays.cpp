// Rays go four at a time, against the fixtures whose fat boxes are near those four.
#include <algorithm>

#include "world.h"

namespace batch {
namespace {

struct Hits {
    QuadMask found;
    Quad fraction;
    Two<Quad> normal;
};

// The rays of these two are in the shape's frame.
Hits hit_edge(const Shape& edge, Two<Quad> start, Two<Quad> along) {
    const Two<Quad> from = spread(edge.corner(0)), normal = spread(edge.normal(0));
    const Vec side = edge.corner(1) - edge.corner(0);
    const Quad height = dot(normal, from - start), fraction = height / dot(normal, along);
    const Quad share = dot(start + fraction * along - from, spread(side)) / dot(side, side);
    return {(fraction >= 0) & (share >= 0) & (share <= 1), fraction,
            choose(height > 0, -normal, normal)};
}

Hits hit_polygon(const Shape& polygon, Two<Quad> start, Two<Quad> along) {
    Hits entry = {};
    Quad exit = spread(1.0f);
    QuadMask missed = {};
    for (int i = 0; i < polygon.count; ++i) {
        const Two<Quad> normal = spread(polygon.normal(i));
        const Quad height = dot(normal, spread(polygon.corner(i)) - start);
        const Quad closing = dot(normal, along), fraction = height / closing;
        const QuadMask enters = (closing < 0) & (height < entry.fraction * closing);
        exit = choose((closing > 0) & (height < exit * closing), fraction, exit);
        entry = {entry.found | enters, choose(enters, fraction, entry.fraction),
                 choose(enters, normal, entry.normal)};
        missed |= ((closing == 0) & (height < 0)) | (exit < entry.fraction);
    }
    entry.found &= ~missed;
    return entry;
}

Hits hit_circle(Vec center, float radius, Two<Quad> start, Two<Quad> along) {
    const Two<Quad> offset = start - spread(center);
    const Quad toward = dot(offset, along), squared = dot(along, along);
    const Quad reach =
        -(toward + root(toward * toward - squared * (dot(offset, offset) - radius * radius)));
    const Quad fraction = reach / squared;
    return {(squared >= EPSILON) & (reach >= 0) & (reach <= squared), fraction,
            normalized(offset + fraction * along)};
}

Hits hit(const Placed& fixture, Two<Quad> start, Two<Quad> end) {
    const Shape& shape = fixture.shape;
    if (shape.is_circle()) return hit_circle(fixture.corner(0), shape.radius, start, end - start);
    const Frame<Quad> frame = spread(fixture.pose);
    const Two<Quad> from = to_local(frame, start), along = to_local(frame, end) - from;
    // Box2D leaves an edge's normal in the edge's own frame. This one is turned, like the others.
    Hits hits = shape.is_edge() ? hit_edge(shape, from, along) : hit_polygon(shape, from, along);
    hits.normal = rotate(frame, hits.normal);
    return hits;
}

}  // namespace

void cast_rays(const World& world, const Vec* starts, const Vec* ends, size_t count, unsigned mask,
               BatchHit* results) {
    for (size_t first = 0; first < count; first += 4) {
        const size_t rays = std::min(count - first, size_t(4));
        const auto four = [&](const Vec* points) {
            const auto at = [&](size_t i) { return points[first + (i < rays ? i : 0)]; };
            return Two<Quad>{Quad{at(0).x, at(1).x, at(2).x, at(3).x},
                             Quad{at(0).y, at(1).y, at(2).y, at(3).y}};
        };
        const Two<Quad> start = four(starts), end = four(ends);
        FourBoxes bounds;
        bounds.include(start), bounds.include(end);

        Hits nearest = {{}, spread(1.0f), {}};
        QuadMask nearest_fixture = QuadMask{} + int(BATCH_MAX_FIXTURES);
        for (const bool ground : {true, false}) {
            const Fixtures& fixtures = ground ? world.ground : world.moving;
            fixtures.fat_boxes.near(bounds.joined(), [&](int district, unsigned bits) {
                for (; bits; bits &= bits - 1) {
                    const int i = district * Boxes::DISTRICT + __builtin_ctz(bits);
                    const BatchFixture& material = fixtures.materials[i];
                    if (!(material.category & mask)) continue;
                    const Hits hits = hit({fixtures.shape(i), world.pose_of(material.body)}, start, end);
                    const QuadMask nearer = hits.found & (hits.fraction <= nearest.fraction);
                    nearest.fraction = choose(nearer, hits.fraction, nearest.fraction);
                    nearest.normal = choose(nearer, hits.normal, nearest.normal);
                    nearest_fixture = nearer ? QuadMask{} + (ground ? ~i : i) : nearest_fixture;
                }
            });
        }
        for (size_t i = 0; i < rays; ++i) {
            results[first + i] = {
                nearest.fraction[i], {nearest.normal.x[i], nearest.normal.y[i]}, nearest_fixture[i]};
        }
    }
}

}  // namespace batch
