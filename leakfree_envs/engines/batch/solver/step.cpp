// Collision runs world by world. Between its two halves, the islands of all are solved in packs.
#include "step.h"

#include <algorithm>

#include "../prefetch.hpp"

namespace batch {
namespace {

constexpr size_t GROUP = 256;  // worlds that are sorted together: more would leave the cache
constexpr size_t FEWEST_PARTS_TO_FETCH = 8;  // a group of smaller worlds stays there

struct Group {
    BatchWorld* const* worlds;
    size_t count;

    World& operator[](size_t i) const { return *static_cast<World*>(worlds[i]); }

    // Fetches the next two worlds: the second itself, and of the first what it points to.
    BATCH_INLINE void look_ahead(size_t current) const {
        const World& now = (*this)[current];
        if (now.body_count + now.pairs.size() < FEWEST_PARTS_TO_FETCH) return;
        if (current + 2 < count) prefetch(&(*this)[current + 2], &(*this)[current + 2] + 1);
        if (current + 1 == count) return;
        const World& world = (*this)[current + 1];
        prefetch(world.body_list), prefetch(world.joint_list);
        for (const Pair& pair : world.pairs) prefetch(&pair, &pair.edge_end);
        prefetch(world.moving.forms), prefetch(world.moving.fours);
        prefetch(world.moving.fat_boxes.each), prefetch(world.moving.materials);
    }
};

// Gives how many of the worlds have paused at an impact.
size_t finish_islands(const Group& group, BatchScratch& scratch) {
    const Islands& islands = scratch.islands;
    const Island *island = islands.each.data(), *const end = island + islands.each.size();
    size_t paused = 0;
    for (size_t i = 0; i < group.count; ++i) {
        group.look_ahead(i);
        World& world = group[i];
        for (; island < end && island->world == &world; ++island) {
            let_rest(&islands.rows[island->first_row], island->body_count, world.time_step,
                     island->settled);
        }
        attempt(world, [&] {
            if (scratch.impacts.size() == paused) {
                scratch.impacts.push_back(std::make_unique<Impacts>());
            }
            paused += scratch.impacts[paused]->begin(world, scratch.rebounds);
        });
    }
    return paused;
}

void finish_impacts(BatchScratch& scratch, size_t paused) {
    while (paused > 0) {
        scratch.packer.push_out(scratch.rebounds);
        for (size_t i = 0; i < paused; ++i) scratch.impacts[i]->pushed_out();
        scratch.packer.rebound(scratch.rebounds);
        scratch.rebounds.clear();
        size_t again = 0;
        for (size_t i = 0; i < paused; ++i) {
            Impacts& impacts = *scratch.impacts[i];
            attempt(*impacts.world, [&] {
                if (impacts.resume(scratch.rebounds)) {
                    std::swap(scratch.impacts[again++], scratch.impacts[i]);
                }
            });
        }
        paused = again;
    }
}

void step_group(const Group& group, BatchScratch& scratch) {
    scratch.islands.clear(), scratch.rebounds.clear();
    for (size_t i = 0; i < group.count; ++i) {
        group.look_ahead(i);
        World& world = group[i];
        world.event_log.clear();
        world.event_count = 0;
        if (attempt(world, [&] { find_new_pairs(world), update_pairs(world); })) {
            scratch.islands.find(world);
        }
    }
    scratch.packer.step(scratch.islands);
    finish_impacts(scratch, finish_islands(group, scratch));
}

}  // namespace

void step(BatchWorld* const* worlds, size_t count, BatchScratch& scratch) {
    for (size_t first = 0; first < count; first += GROUP) {
        const Group group = {worlds + first, std::min(count - first, GROUP)};
        try {
            step_group(group, scratch);
        } catch (const std::bad_alloc&) {  // in the scratch, with all of them half way
            for (size_t i = 0; i < group.count; ++i) group[i].fault = BATCH_NO_MEMORY;
        }
    }
}

}  // namespace batch
