#include "packing.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace batch {
namespace {

constexpr int MOST_ROWS = BATCH_MAX_BODIES + BATCH_MAX_JOINTS;
constexpr int MOST_SLOTS = 256;  // a pack with more takes no further island
// Most islands settle at once and a few never do, so the rest are packed anew after each of these.
constexpr int POSITION_ROUNDS[] = {2, 6, 16, BATCH_MAX_ITERATIONS};
constexpr size_t FEWEST_PACKED_REBOUNDS = 4;  // alone, many are cut short by a cycle

BATCH_INLINE bool packs_with(const Island& a, const Island& b) {
    return (a.skeleton == b.skeleton) & (b.joint_count + b.contact_count <= MOST_SLOTS) &
           (a.velocity_iterations == b.velocity_iterations) &
           (a.position_iterations == b.position_iterations);
}

}  // namespace

// Islands are of few kinds, so they are listed by kind, and only the kinds are sorted.
void Packer::sort(const Islands& islands) {
    const size_t count = islands.each.size();
    int bits = 1;
    while (size_t(1) << bits < 2 * count) ++bits;
    by_hash.assign(size_t(1) << bits, -1);
    kinds.clear();
    earlier.resize(count);
    for (size_t i = 0; i < count; ++i) {
        const uint64_t key = uint64_t(islands.each[i].skeleton) << 32 | islands.each[i].likeness;
        size_t at = key * 0x9e3779b97f4a7c15u >> (64 - bits);
        while (by_hash[at] >= 0 && kinds[by_hash[at]].first != key)
            at = (at + 1) & (by_hash.size() - 1);
        if (by_hash[at] < 0) by_hash[at] = int(kinds.size()), kinds.emplace_back(key, -1);
        earlier[i] = std::exchange(kinds[by_hash[at]].second, int(i));
    }
    std::sort(kinds.begin(), kinds.end());
    queue.resize(count);
    int* next = queue.data();
    for (const auto& [key, last] : kinds) {
        for (int i = last; i >= 0; i = earlier[i]) *next++ = i;
    }
}

// Each link takes the first slot of its kind that comes after its bodies' earlier links.
BATCH_INLINE void place(std::vector<Slot>& slots, int& slot_count, int lane, const Link* links,
                        int count) {
    int free_from[MOST_ROWS];
    for (int i = 0; i < count; ++i) free_from[links[i].ends.a] = free_from[links[i].ends.b] = 0;
    for (const Link* link = links; link < links + count; ++link) {
        const Ends ends = link->ends;
        int i = lane == 0 ? slot_count : std::max(free_from[ends.a], free_from[ends.b]);
        while (i < slot_count && std::memcmp(&slots[i].ends, &ends, sizeof ends)) ++i;
        if (i == slot_count) slots.emplace_back().ends = ends, ++slot_count;
        Slot& slot = slots[i];
        slot.lanes |= 1u << lane;
        slot.items[lane] = link->item, slot.grounds[lane] = link->ground;
        free_from[ends.a] = free_from[ends.b] = i + 1;
    }
}

// Fills the pack from the front of a queue, and gives how many it took.
BATCH_INLINE int Packer::fill(const Islands& islands, const int* waiting, int most) {
    const Island *const each = islands.each.data(), &leader = each[waiting[0]];
    BatchBody* const* const rows = islands.rows.data();
    int lane = 0, row_count = 0, joint_count = 0, contact_count = 0;
    bodies.clear(), joints.clear(), contacts.clear();
    do {
        const Island& island = each[waiting[lane]];
        if (island.row_count > row_count) {
            row_count = island.row_count;
            bodies.resize(size_t(row_count) * MOST_LANES);
        }
        void** place_of_row = bodies.data() + lane;
        BatchBody* const* row = rows + island.first_row;
        for (int left = island.row_count; left > 0; --left, place_of_row += MOST_LANES) {
            *place_of_row = *row++;
        }
        const Link* links = islands.links.data() + island.first_link;
        if (island.joint_count) place(joints, joint_count, lane, links, island.joint_count);
        if (island.contact_count) {
            place(contacts, contact_count, lane, links + island.joint_count, island.contact_count);
        }
        pack.timings[lane++] = &island.timing;
    } while (lane < most && joint_count + contact_count <= MOST_SLOTS &&
             packs_with(leader, each[waiting[lane]]));
    pack.body_count = row_count, pack.joint_count = joint_count, pack.contact_count = contact_count;
    return pack.size = lane;
}

// Slots that share no body come together, so that the CPU can work on them at once.
void Packer::order(std::vector<Slot>& slots) {
    uint16_t depths[MOST_ROWS];
    std::fill_n(depths, pack.body_count, 0);
    const size_t first = ordered.size();
    for (Slot& slot : slots) {
        uint16_t &a = depths[slot.ends.a], &b = depths[slot.ends.b];
        slot.depth = a = b = std::max(a, b) + 1;
        ordered.push_back(&slot);
    }
    std::sort(ordered.begin() + ptrdiff_t(first), ordered.end(),
              [](const Slot* a, const Slot* b) { return a->depth < b->depth; });
}

uint32_t Packer::solve(const Width* width) {
    width = &width->fitted_to(size_t(pack.size));
    ordered.clear();
    order(joints), order(contacts);
    pack.bodies = bodies.data(), pack.slots = ordered.data();
    const size_t blocks = width->memory_for(pack) / sizeof(Block) + 1;
    if (memory.size() < blocks) memory.resize(blocks);
    pack.memory = memory.data();
    return width->solve(pack);
}

void Packer::run(Islands& islands, Stage stage, int iterations_done, int iterations) {
    const bool few = stage == Stage::REBOUND && queue.size() < FEWEST_PACKED_REBOUNDS;
    const Width* width = few ? &SINGLE : &chosen_width();
    const auto island_at = [&](size_t i) -> Island& { return islands.each[queue[i]]; };
    size_t unfinished = 0;
    for (size_t first = 0; first < queue.size(); first += size_t(pack.size)) {
        const Island& leader = island_at(first);
        const int left = stage == Stage::PUSH_OUT
                             ? iterations
                             : leader.position_iterations - iterations_done;
        pack = {stage, leader.velocity_iterations, std::min(iterations, left)};
        const int most = std::min(width->lanes, int(queue.size() - first));
        const size_t next = first + size_t(fill(islands, &queue[first], most));
        const uint32_t settled = solve(width);
        for (size_t i = first; i < next; ++i) {
            const bool is_settled = island_at(i).settled = settled >> (i - first) & 1;
            queue[unfinished] = queue[i];
            unfinished += !is_settled && left > iterations;
        }
    }
    queue.resize(unfinished);
}

void Packer::fly(const Pile<Flier>& fliers) {
    const Width& width = chosen_width();
    joints.clear(), contacts.clear();
    for (size_t first = 0; first < fliers.size(); first += size_t(width.lanes)) {
        const Flier* const each = &fliers[first];
        const int count = std::min(width.lanes, int(fliers.size() - first));
        pack = {Stage::STEP, 0, 0, count, 1};
        bodies.assign(MOST_LANES, nullptr);
        for (int i = 0; i < count; ++i) {
            bodies[i] = each[i].body, pack.timings[i] = &each[i].world->timing;
        }
        solve(&width);
        for (const Flier* flier = each; flier < each + count; ++flier) {
            const World& world = *flier->world;
            let_rest(&flier->body, 1, world.time_step, world.position_iterations > 0);
        }
    }
}

void Packer::step(Islands& islands) {
    fly(islands.fliers);
    sort(islands);
    int done = 0;
    for (const int iterations : POSITION_ROUNDS) {
        run(islands, done == 0 ? Stage::STEP : Stage::MEND, done, iterations);
        done += iterations;
    }
}

void Packer::push_out(Islands& islands) {
    sort(islands);
    run(islands, Stage::PUSH_OUT, 0, IMPACT_POSITION_ITERATIONS);
}

void Packer::rebound(Islands& islands) {
    sort(islands);
    run(islands, Stage::REBOUND, 0, 0);
}

}  // namespace batch
