// Which fixtures are near each other, and which of those touch.
//
// The order in which pairs appear is the order in which they are solved, so it changes results.
// Fat boxes therefore grow exactly as Box2D's do, though no tree holds them.
#include <algorithm>
#include <utility>

#include "distance.h"
#include "world.h"

namespace batch {
namespace {

uint16_t* met_by(World& world, int fixture, bool ground) {
    const int moving = world.moving.fat_boxes.district_count();
    return &world.met[fixture * (moving + world.ground.fat_boxes.district_count())] +
           (ground ? moving : 0);
}

// Gives whether that changed anything.
bool set_met(World& world, int fixture, int other, bool value) {
    const auto set = [&](int row, int either) {
        const int column = World::index_of(either);
        uint16_t& bits = met_by(world, row, either < 0)[column / Boxes::DISTRICT];
        const uint16_t before = bits, bit = uint16_t(1 << column % Boxes::DISTRICT);
        bits = value ? bits | bit : bits & ~bit;
        return bits != before;
    };
    if (other >= 0) set(other, fixture);
    return set(fixture, other);
}

bool may_collide(const World& world, const BatchFixture& moving, const BatchFixture& other) {
    bool allowed = moving.group == other.group && moving.group != 0
                       ? moving.group > 0
                       : (moving.mask & other.category) && (moving.category & other.mask);
    if (!allowed || moving.body == other.body) return false;
    each_joint(world, moving.body, [&](const BatchJoint& joint) {
        allowed &= joint.collide || (joint.body_a != other.body && joint.body_b != other.body);
    });
    return allowed;
}

int age_of(const World& world, int fixture) {
    return world.fixtures_with(fixture).forms[World::index_of(fixture)].age;
}

bool comes_first(const World& world, int one, int other) {
    const auto order = [&world](int fixture) {
        const Shape shape = world.shape(fixture);
        return std::pair(shape.is_edge() ? 0 : shape.is_circle() ? 2 : 1, age_of(world, fixture));
    };
    return order(one) < order(other);
}

void report(World& world, const Pair& pair, bool began) {
    world.event_log.push_back({pair.body, pair.fixture, pair.on_ground() ? ~pair.other : -1,
                               pair.on_ground() ? -1 : pair.other, began});
    world.events = world.event_log.data();
    world.event_count = int(world.event_log.size());
}

void wake_both(World& world, const Pair& pair) {
    if (!pair.sensor) wake(world, pair.body), wake(world, pair.other_body);
}

constexpr int16_t DROPPED = -1;  // as a pair's fixture

void drop(World& world, Pair& pair) {
    if (pair.touching) report(world, pair, false), wake_both(world, pair);
    set_met(world, pair.fixture, pair.other, false);
    pair.fixture = DROPPED;
}

void close_gaps(World& world) {
    const auto dropped = [](const Pair& pair) { return pair.fixture == DROPPED; };
    world.pairs.erase(std::remove_if(world.pairs.begin(), world.pairs.end(), dropped),
                      world.pairs.end());
}

// Whether an update would end at its first test, and change nothing.
BATCH_INLINE bool stays_apart(const World& world, const Pair& pair) {
    if (!pair.on_edge | pair.touching | pair.passed_by) return false;
    const Shape shape = world.moving.shape(pair.fixture);
    return !shape.is_circle() &&
           side_of(pair.edge_start, pair.edge_normal, shape, world.bodies[pair.body].pose)
               .is_clear();
}

void carry_impulses(const Manifold& old, Manifold& fresh) {
    for (int i = 0; i < int(fresh.touch.point_count); ++i) {
        for (int j = int(old.touch.point_count) - 1; j >= 0; --j) {
            if (old.features[j] != fresh.features[i]) continue;
            fresh.touch.normal_impulses[i] = old.touch.normal_impulses[j];
            fresh.touch.tangent_impulses[i] = old.touch.tangent_impulses[j];
        }
    }
}

}  // namespace

void finish_building(World& world) {
    const int districts =
        world.moving.fat_boxes.district_count() + world.ground.fat_boxes.district_count();
    world.met.assign(size_t(world.fixture_count * districts), 0);
    world.built = true;
}

Pair* add_pair(World& world, int fixture, int other) {
    if (!set_met(world, fixture, other, true) ||
        !may_collide(world, world.material(fixture), world.material(other))) {
        return nullptr;
    }
    require(world.pairs.size() < BATCH_MAX_PAIRS, BATCH_CROWDED);
    const bool other_is_b = comes_first(world, fixture, other);
    if (other_is_b && other >= 0) std::swap(fixture, other);
    const BatchFixture &mine = world.material(fixture), &theirs = world.material(other);
    const Shape my_shape = world.shape(fixture), their_shape = world.shape(other);

    Pair& pair = world.pairs.emplace_back();
    pair.fixture = int16_t(fixture), pair.body = int16_t(mine.body);
    pair.other = int16_t(other), pair.other_body = int16_t(theirs.body);
    pair.sensor = mine.sensor || theirs.sensor;
    Touch<float>& touch = pair.manifold.touch;
    touch.friction = root(mine.friction * theirs.friction);
    touch.restitution = greater(mine.restitution, theirs.restitution);
    touch.radius_a = their_shape.radius, touch.radius_b = my_shape.radius;
    if (other >= 0) return &pair;

    touch.ground_is_b = other_is_b;
    if (other_is_b) std::swap(touch.radius_a, touch.radius_b);
    pair.placement = world.placement_of[~theirs.body];
    pair.ground_box = world.ground.fat_boxes[~other];
    pair.ground_radius = their_shape.radius;
    pair.on_edge = their_shape.is_edge() && !pair.sensor && !pair.placement;
    pair.edge_start = their_shape.corner(0), pair.edge_end = their_shape.corner(1);
    pair.edge_normal = their_shape.normal(0);
    if (!pair.sensor) pair.clear_gap = clear_gap(pair.ground_box, my_shape, their_shape.radius);
    return &pair;
}

void pair_moved_fixtures(World& world) {
    world.any_moved = false;
    const size_t known = world.pairs.size();
    for (int i = 0; i < world.fixture_count; ++i) {
        if (!std::exchange(world.moving.forms[i].moved, false)) continue;
        const Box box = world.moving.fat_boxes[i];
        for (int ground = world.ground_count > 0; ground >= 0; --ground) {
            const uint16_t* met = met_by(world, i, ground);
            (ground ? world.ground : world.moving)
                .fat_boxes.near(box, [&](int district, unsigned bits) {
                    for (bits &= ~unsigned(met[district]); bits; bits &= bits - 1) {
                        const int other = district * Boxes::DISTRICT + __builtin_ctz(bits);
                        if (const Pair* pair = add_pair(world, i, ground ? ~other : other)) {
                            wake_both(world, *pair);
                        }
                    }
                });
        }
    }
    // As in a new Box2D world, where fixtures are numbered by their age.
    const auto ages = [&world](const Pair& pair) {
        const int mine = age_of(world, pair.fixture), theirs = age_of(world, pair.other);
        return std::min(mine, theirs) << 16 | std::max(mine, theirs);
    };
    if (world.pairs.size() < known + 2) return;
    std::sort(world.pairs.begin() + ptrdiff_t(known), world.pairs.end(),
              [&](const Pair& a, const Pair& b) { return ages(a) < ages(b); });
}

void update_pair(World& world, Pair& pair) {
    const Placed mine = {world.moving.shape(pair.fixture), world.bodies[pair.body].pose};
    Four room;
    const Placed theirs = {world.other_shape(pair, room), world.other_pose(pair)};
    bool touching;
    if (pair.sensor) {
        touching = overlap(theirs, mine, pair.touching);
    } else {
        const Manifold old = pair.manifold;
        const bool mine_is_a = old.touch.ground_is_b != 0;
        find_manifold(mine_is_a ? mine : theirs, mine_is_a ? theirs : mine, pair.manifold);
        carry_impulses(old, pair.manifold);
        touching = pair.manifold.touch.point_count > 0;
    }
    pair.passed_by = false;
    if (touching == pair.touching) return;
    pair.touching = touching;
    wake_both(world, pair);
    report(world, pair, touching);
}

void update_pairs(World& world) {
    const Boxes& boxes = world.moving.fat_boxes;
    bool dropped = false;
    for (size_t i = world.pairs.size(); i-- > 0;) {
        Pair& pair = world.pairs[i];
        pair.foreseen = false, pair.impacts = 0;
        const bool on_ground = pair.on_ground();
        if (!world.bodies[pair.body].awake && (on_ground || !world.bodies[pair.other_body].awake)) {
            continue;
        }
        if (!boxes[pair.fixture].overlaps(on_ground ? pair.ground_box : boxes[pair.other])) {
            drop(world, pair);
            dropped = true;
        } else if (!stays_apart(world, pair)) {
            update_pair(world, pair);
        }
    }
    if (dropped) close_gaps(world);
}

void drop_pairs_of(World& world, int body) {
    for (size_t i = world.pairs.size(); i-- > 0;) {
        Pair& pair = world.pairs[i];
        if (pair.body == body || pair.other_body == body) drop(world, pair);
    }
    close_gaps(world);
}

void set_transform(World& world, int index, Vec position, float angle) {
    BatchBody& body = world.bodies[index];
    if (body.removed) return;
    const auto turn = rotation(angle);
    body.pose = {position, turn.sin, turn.cos};
    body.center = to_world(body.pose, body.local_center);
    body.angle = angle;
    start_here(body);
    for (int i = 0; i < world.fixture_count; ++i) {
        if (world.fixtures[i].body != index) continue;
        follow_fixture(world, i, box_around(world.moving.shape(i), body.pose), {0, 0});
    }
    find_new_pairs(world);
}

}  // namespace batch
