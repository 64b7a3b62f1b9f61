#include "islands.h"

#include <algorithm>

namespace batch {
namespace {

// As Box2D does with each body of an island, the ground included.
void restart(Placement& placement) {
    placement.start = placement.pose.position, placement.start_angle = placement.angle;
}

// Each is written in place, field by field: a copy would wait for those writes.
void add_link(Pile<Link>& links, World& world, Pair& pair, int a, int b) {
    Link& link = links.add();
    link.ends.kind = pair.on_ground() ? GROUND_CONTACT : BODY_CONTACT;
    link.ends.a = uint16_t(a), link.ends.b = uint16_t(b);
    link.item = &pair.manifold.touch;
    link.ground = pair.on_ground() ? &world.other_pose(pair) : nullptr;
}

BATCH_INLINE Island& add_island(Islands& islands, World& world, const Timing<float>& timing) {
    Island& island = islands.each.add() = {};
    island.world = &world, island.timing = timing;
    island.velocity_iterations = uint16_t(world.velocity_iterations);
    island.position_iterations = uint16_t(world.position_iterations);
    island.first_row = uint32_t(islands.rows.size());
    island.first_link = uint32_t(islands.links.size());
    return island;
}

constexpr int WALKED = -2;  // in place of a body's neighbours, once its links are listed

}  // namespace

// Rows are in the order of the world's bodies, so that like islands are numbered alike.
BATCH_INLINE void Islands::number_rows(World& world, Island& island, uint16_t* bodies) {
    uint16_t row_of[BATCH_MAX_BODIES];
    for (int i = 1; i < island.body_count; ++i) {
        for (int j = i; j > 0 && bodies[j] > bodies[j - 1]; --j)
            std::swap(bodies[j], bodies[j - 1]);
    }
    for (int i = island.body_count - 1; i >= 0; --i) {
        row_of[bodies[i]] = island.row_count++;
        rows.add() = &world.bodies[bodies[i]];
    }

    uint32_t joints = 0;
    for (size_t i = island.first_link; i < links.size(); ++i) {
        Link& link = links[i];
        const BatchJoint& joint = *static_cast<BatchJoint*>(link.item);
        const auto row = [&](int body) {
            if (body >= 0) return row_of[body];
            Placement& placement = world.placements[world.placement_of[~body]];
            restart(placement);
            rows.add() = &stand_in(world.mounts[joint.mount], placement);
            return island.row_count++;
        };
        link.ends.a = row(joint.body_a), link.ends.b = row(joint.body_b);
        const uint32_t mixed =
            uint32_t(link.ends.kind << 20 | link.ends.a << 10 | link.ends.b) * 0x9e3779b1u;
        joints += mixed ^ mixed >> 15;
    }
    island.skeleton = uint16_t((joints + island.row_count) * 0x85ebca6bu >> 16);

    for (size_t i = 0; i < contacts.size(); ++i) {
        Pair* pair = contacts[i];
        const int b = row_of[pair->body];
        add_link(links, world, *pair, pair->on_ground() ? b : row_of[pair->other_body], b);
        // Each row has two bits for its contacts, and below all those, one for a second point.
        island.likeness += 1u << (8 + 2 * (b % 12));
        island.likeness |= uint32_t(pair->manifold.touch.point_count == 2) << b % 8;
    }
}

// Depth first. A link is listed from whichever of its bodies is walked first.
BATCH_INLINE void Islands::walk(World& world, Island& island, int seed, int* newest_neighbour) {
    uint16_t waiting[BATCH_MAX_BODIES], bodies[BATCH_MAX_BODIES];
    int waiting_count = 0;
    const auto is_new_link = [&](int other) {
        if (other < 0) return true;
        if (!world.bodies[other].solved) {
            world.bodies[other].solved = true;
            waiting[waiting_count++] = uint16_t(other);
        }
        return newest_neighbour[other] != WALKED;
    };
    contacts.clear();
    for (is_new_link(seed); waiting_count > 0;) {
        const int body = bodies[island.body_count++] = waiting[--waiting_count];
        wake(world.bodies[body]);
        start_here(world.bodies[body]);
        for (int i = newest_neighbour[body]; i >= 0; i = neighbours[i].older) {
            Pair& pair = *neighbours[i].pair;
            if (!is_new_link(pair.body == body ? pair.other_body : pair.body)) continue;
            contacts.add() = &pair;
            if (pair.placement) restart(world.placements[pair.placement]);
        }
        each_joint(world, body, [&](BatchJoint& joint) {
            if (!is_new_link(joint.body_a == body ? joint.body_b : joint.body_a)) return;
            Link& link = links.add();
            link.ends.kind = Kind(joint.kind), link.item = &joint, link.ground = nullptr;
        });
        newest_neighbour[body] = WALKED;
    }
    island.joint_count = uint16_t(links.size() - island.first_link);
    island.contact_count = uint16_t(contacts.size());
    number_rows(world, island, bodies);
}

void Islands::find(World& world) {
    int newest_neighbour[BATCH_MAX_BODIES];
    int* next = newest_neighbour;
    for (BatchBody& body : world.body_list) *next++ = -1, body.solved = false, body.start_time = 0;
    neighbours.clear();
    for (Pair& pair : world.pairs) {
        if (!pair.pushes()) continue;
        for (const int body : {pair.body, pair.other_body}) {
            if (body < 0) continue;
            neighbours.make_room(1);
            Neighbour& neighbour = neighbours.add();
            neighbour.pair = &pair, neighbour.older = newest_neighbour[body];
            newest_neighbour[body] = int(neighbours.size()) - 1;
        }
    }
    const size_t bodies = size_t(world.body_count), joints = size_t(world.joint_count);
    each.make_room(bodies), fliers.make_room(bodies), rows.make_room(bodies + joints);
    links.make_room(joints + neighbours.size());
    contacts.clear(), contacts.make_room(neighbours.size());

    const float h = world.time_step;
    world.timing = {world.gravity, h, world.stepped ? 1.0f / h * h : 0};
    for (int seed = world.body_count - 1; seed >= 0; --seed) {
        BatchBody& body = world.bodies[seed];
        if (!body.awake || body.solved) continue;
        if (body.newest_joint >= 0 || newest_neighbour[seed] >= 0) {
            walk(world, add_island(*this, world, world.timing), seed, newest_neighbour);
        } else {
            fliers.add() = {&body, &world};
            body.solved = true;
            start_here(body);
        }
    }
}

void Islands::add_rebound(World& world, Pair* const* pairs, int count, float duration) {
    each.make_room(1), rows.make_room(1), links.make_room(size_t(count));
    Island& island = add_island(*this, world, {{0, 0}, duration, 0});
    rows.add() = &world.bodies[pairs[0]->body];
    island.body_count = island.row_count = 1;
    for (int i = 0; i < count; ++i) {
        add_link(links, world, *pairs[i], 0, 0);
        ++island.contact_count;
        island.likeness += 1u << 24 | uint32_t(pairs[i]->manifold.touch.point_count == 2) << i % 16;
    }
}

}  // namespace batch
