// Which fixtures are near which ground, and which of those touch.
//
// The order in which pairs appear is the order in which they are solved, so it changes results.
// Fat AABBs therefore grow exactly as Box2D's do, though no tree holds them.
#include <algorithm>

#include "distance.h"
#include "world.h"

namespace batch {
namespace {

void report(World& world, const Pair& pair, bool began) {
    world.event_log.push_back({pair.body, pair.fixture, pair.ground, began});
    world.events = world.event_log.data();
    world.event_count = int(world.event_log.size());
}

void pair_with_moved(World& world, int ground) {
    const unsigned candidates = world.moved & ~unsigned(world.ground[ground].paired);
    for (int i = 0; candidates >> i; ++i) {
        if ((candidates >> i & 1) & world.fat_aabbs[i].overlaps(world.ground_boxes[ground])) {
            const Pair& pair = add_pair(world, ground, i);
            if (!pair.sensor) wake(world.bodies[pair.body]);
        }
    }
}

bool senses(const Shape& ground, const Shape& fixture, const Pose& pose) {
    Simplex simplex;
    return !(find_distance(ground, fixture, pose, simplex) - 2.0f * SKIN >= 10.0f * EPSILON);
}

// Whether an update would end at its first test, and change nothing.
BATCH_INLINE bool stays_apart(const World& world, const Pair& pair) {
    if (!pair.on_edge) return false;
    const Pose& pose = world.bodies[pair.body].pose;
    const EdgeSide side = side_of(edge_of(pair), world.outlines[pair.fixture], pose);
    return side.is_clear() & !pair.touching & !pair.passed_by;
}

void carry_impulses(const Manifold& old, Manifold& fresh) {
    for (int i = 0; i < fresh.count; ++i) {
        ManifoldPoint& point = fresh.points[i];
        for (int j = 0; j < old.count; ++j) {
            if (old.points[j].feature != point.feature) continue;
            point.normal_impulse = old.points[j].normal_impulse;
            point.tangent_impulse = old.points[j].tangent_impulse;
            break;
        }
    }
}

}  // namespace

void follow_fixture(World& world, int fixture, const Box& swept, Vec shift) {
    const Box needed = swept.grown(SKIN);
    Box& fat = world.fat_aabbs[fixture];
    if (fat.contains(needed)) return;
    fat = needed.grown(BOX_MARGIN);
    const Vec ahead = BOX_LOOKAHEAD * shift;
    fat.low += {lesser(ahead.x, 0), lesser(ahead.y, 0)};
    fat.high += {greater(ahead.x, 0), greater(ahead.y, 0)};
    world.moved |= uint16_t(1 << fixture);
}

Pair& add_pair(World& world, int ground_index, int fixture) {
    require(world.pairs.size() < BATCH_MAX_PAIRS, BATCH_CROWDED);
    Pair& pair = world.pairs.emplace_back();
    Ground& ground = world.ground[ground_index];
    ground.paired |= uint16_t(1 << fixture);
    pair.ground = uint16_t(ground_index);
    pair.ground_body = ground.body;
    pair.fixture = uint8_t(fixture);
    pair.body = uint8_t(world.fixtures[fixture].body);
    pair.sensor = ground.sensor;
    pair.on_edge = ground.corner_count == 2 && !ground.sensor;
    pair.ground_box = world.ground_boxes[ground_index];
    const Shape outline = outline_of(world, ground);
    std::copy_n(outline.corners, 2, pair.ends);
    std::copy_n(outline.normals, 2, pair.normals);
    pair.friction = std::sqrt(ground.friction * world.fixtures[fixture].friction);
    return pair;
}

// A new Box2D world adds pairs by the age of the ground, then of the fixture. So does this scan.
void find_new_pairs(World& world) {
    if (!world.moved) return;
    Box reach = EMPTY_BOX;
    for (int i = 0; i < world.fixture_count; ++i) {
        if (world.moved >> i & 1) reach = reach.joined(world.fat_aabbs[i]);
    }
    const int district_count = int(world.districts.size());
    for (int district = 0; district < district_count; ++district) {
        if (!reach.overlaps(world.districts[district])) continue;
        const int first = district * GROUND_PER_DISTRICT;
        const int end = std::min(first + GROUND_PER_DISTRICT, int(world.ground_count));
        for (int i = first; i < end; ++i) {
            if (reach.overlaps(world.ground_boxes[i])) pair_with_moved(world, i);
        }
    }
    world.moved = 0;
}

void update_pair(World& world, Pair& pair) {
    BatchBody& body = world.bodies[pair.body];
    const Shape ground = ground_of(world, pair);
    const Polygon& fixture = world.outlines[pair.fixture];
    bool touching;
    if (pair.sensor) {
        touching = senses(ground, fixture, body.pose);
    } else {
        Manifold fresh = find_manifold(ground, fixture, body.pose);
        carry_impulses(pair.manifold, fresh);
        pair.manifold = fresh;
        touching = fresh.count > 0;
    }
    pair.passed_by = false;
    if (touching == pair.touching) return;
    pair.touching = touching;
    if (!pair.sensor) wake(body);
    report(world, pair, touching);
}

void update_pairs(World& world) {
    for (size_t i = world.pairs.size(); i-- > 0;) {
        Pair& pair = world.pairs[i];
        if (!world.bodies[pair.body].awake) continue;
        if (world.fat_aabbs[pair.fixture].overlaps(pair.ground_box)) {
            if (!stays_apart(world, pair)) update_pair(world, pair);
            continue;
        }
        if (pair.touching) report(world, pair, false);
        world.ground[pair.ground].paired &= uint16_t(~(1 << pair.fixture));
        world.pairs.erase(world.pairs.begin() + ptrdiff_t(i));
    }
}

void set_transform(World& world, int index, Vec position, float angle) {
    BatchBody& body = world.bodies[index];
    const auto turn = rotation(angle);
    body.pose = {position, turn.sin, turn.cos};
    body.center = to_world(body.pose, body.local_center);
    body.angle = angle;
    for (int i = 0; i < world.fixture_count; ++i) {
        if (world.fixtures[i].body != index) continue;
        follow_fixture(world, i, box_around(world.outlines[i], body.pose), {0, 0});
    }
    find_new_pairs(world);
}

}  // namespace batch
