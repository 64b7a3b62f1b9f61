// Collision runs world by world. Between its two halves, the iterations run on packs of worlds
// that have been sorted so that neighbours need the same arithmetic.
#include "step.h"

#include <algorithm>

#include "../prefetch.hpp"
#include "widths.h"

namespace batch {
namespace {

using Job = BatchScratch::Job;

constexpr int GROUP = 256;  // worlds that are sorted together: more would leave the cache
constexpr size_t FEWEST_PACKED_REBOUNDS = 4;  // alone, many are cut short by a cycle
// Most islands settle at once and a few never do, so the rest are packed anew after each of these.
constexpr int POSITION_ROUNDS[] = {2, 6, 16, 36};
static_assert(2 + 6 + 16 + 36 == POSITION_ITERATIONS);

// A job's place in the order. From the top: its skeleton, whether it must be solved alone, its
// contacts, its limits, and its index.
class Ticket {
  public:
    Ticket() = default;
    Ticket(const Job& job, int index) {
        const Pattern& pattern = job.island.pattern;
        uint64_t contacts = 0, limits = 0;
        bool alone = false;
        for (int i = 0; i <= pattern.joint_count; ++i) {
            const int count = job.island.contacts_on[i];
            alone |= count > MAX_PACKED_CONTACTS;
            contacts |= uint64_t(std::min(count, 3)) << (BATCH_MAX_BODIES + 2 * i);
        }
        for (int i = 0; i < pattern.contact_count; ++i) {
            contacts |= uint64_t(pattern.contacts[i].two_points) << pattern.contacts[i].body;
        }
        for (int i = 0; i < pattern.joint_count; ++i) {
            limits |= uint64_t(pattern.joints[i].at_limit) << i;
        }
        bits = job.world->skeleton << 32 | uint64_t(alone) << 31 | contacts << 13 | limits << 8 |
               uint64_t(index);
    }

    int job() const { return int(bits % GROUP); }
    bool packs_with(Ticket next) const {
        return !(bits >> 31 & 1) && bits >> 31 == next.bits >> 31;
    }
    bool operator<(Ticket other) const { return bits < other.bits; }

  private:
    static_assert(GROUP == 1 << 8 && MAX_JOINTS <= 13 - 8 && 3 * BATCH_MAX_BODIES <= 31 - 13);
    uint64_t bits;
};

// Calls solve(width, pack, size) on runs of the sorted tickets.
template <class Solve> void in_packs(Job* jobs, const Ticket* tickets, int count, Solve solve) {
    const Width& width = chosen_width();
    for (int first = 0, size; first < count; first += size) {
        Island* pack[MOST_LANES] = {&jobs[tickets[first].job()].island};
        for (size = 1; size < width.lanes && first + size < count; ++size) {
            if (!tickets[first].packs_with(tickets[first + size])) break;
            pack[size] = &jobs[tickets[first + size].job()].island;
        }
        solve(size == 1 ? SINGLE : width, pack, size);
    }
}

// Fetches the next two worlds: the second itself, and of the first what it points to.
template <class WorldAt> void look_ahead(WorldAt world_at, size_t current, size_t count) {
    if (current + 2 < count) {
        const World* world = world_at(current + 2);
        prefetch(world, world->outlines);
    }
    if (current + 1 < count) {
        const World* world = world_at(current + 1);
        prefetch(world->outlines, world->outlines + world->fixture_count);
        prefetch(world->pairs);
        prefetch(world->districts);
    }
}

void spend_forces(World& world) {
    world.stepped = true;
    for (int i = 0; i < world.body_count; ++i) {
        world.bodies[i].force = {0, 0};
        world.bodies[i].torque = 0;
    }
}

// Finds what touches, and makes a job of the world unless it is asleep.
void begin_step(World& world, BatchScratch& scratch, int& job_count) {
    find_new_pairs(world);
    update_pairs(world);
    int newest_awake = world.body_count - 1;
    while (newest_awake >= 0 && !world.bodies[newest_awake].awake) --newest_awake;
    if (newest_awake < 0) return spend_forces(world);
    if (!world.skeleton || world.first_body != newest_awake) order_joints(world, newest_awake);

    if (scratch.jobs.size() == size_t(job_count)) scratch.jobs.emplace_back();
    Job& job = scratch.jobs[job_count];
    job.world = &world;
    job.first_contact = scratch.contacts.manifolds.size();
    prepare_island(world, job.island, scratch.contacts);
    ++job_count;
}

void solve(BatchScratch& scratch, int count) {
    Job* jobs = scratch.jobs.data();
    ContactRows& rows = scratch.contacts;
    Ticket tickets[GROUP];
    for (int i = 0; i < count; ++i) {
        Island& island = jobs[i].island;
        island.moving_contacts = rows.moving.data() + jobs[i].first_contact;
        island.placed_contacts = rows.placed.data() + jobs[i].first_contact;
        island.pattern.contacts = rows.slots.data() + jobs[i].first_contact;
        tickets[i] = Ticket(jobs[i], i);
    }
    std::sort(tickets, tickets + count);

    in_packs(jobs, tickets, count, [](const Width& width, Island* const* pack, int size) {
        width.solve_velocities(pack, size);
    });
    for (int i = 0; i < count; ++i) {
        advance_island(*jobs[i].world, jobs[i].island,
                       rows.manifolds.data() + jobs[i].first_contact);
    }
    for (const int iterations : POSITION_ROUNDS) {
        in_packs(jobs, tickets, count, [=](const Width& width, Island* const* pack, int size) {
            width.solve_positions(pack, size, iterations);
        });
        const auto settled = [jobs](Ticket ticket) { return jobs[ticket.job()].island.settled; };
        count = int(std::remove_if(tickets, tickets + count, settled) - tickets);
    }
}

// Gives how many of the worlds have paused in their impacts.
size_t finish_jobs(BatchScratch& scratch, int count) {
    const Job* jobs = scratch.jobs.data();
    size_t paused = 0;
    for (int i = 0; i < count; ++i) {
        look_ahead([jobs](size_t ahead) { return jobs[ahead].world; }, i, count);
        World& world = *jobs[i].world;
        attempt(world, [&] {
            if (scratch.impacts.size() == paused) {
                scratch.impacts.push_back(std::make_unique<Impacts>());
            }
            Impacts& impacts = *scratch.impacts[paused];
            impacts.start(world);
            finish_island(world, jobs[i].island);
            spend_forces(world);
            impacts.resolve();
            paused += impacts.paused;
        });
    }
    return paused;
}

void finish_rebounds(BatchScratch& scratch, size_t paused) {
    const Width& widest = chosen_width();
    while (paused > 0) {
        const Width& width = paused < FEWEST_PACKED_REBOUNDS ? SINGLE : widest;
        for (size_t first = 0; first < paused; first += width.lanes) {
            const int size = int(std::min(paused - first, size_t(width.lanes)));
            Island* pack[MOST_LANES];
            for (int i = 0; i < size; ++i) pack[i] = &scratch.impacts[first + i]->rebound;
            width.solve_velocities(pack, size);
        }
        size_t again = 0;
        for (size_t i = 0; i < paused; ++i) {
            Impacts& impacts = *scratch.impacts[i];
            attempt(*impacts.world, [&] { impacts.resume(); });
            if (impacts.paused) std::swap(scratch.impacts[again++], scratch.impacts[i]);
        }
        paused = again;
    }
}

void step_group(BatchWorld* const* worlds, size_t count, BatchScratch& scratch) {
    const auto world_at = [worlds](size_t i) { return static_cast<World*>(worlds[i]); };
    int job_count = 0;
    scratch.contacts.clear();
    for (size_t i = 0; i < count; ++i) {
        look_ahead(world_at, i, count);
        World& world = *world_at(i);
        world.event_log.clear();
        world.event_count = 0;
        if (!attempt(world, [&] { begin_step(world, scratch, job_count); })) {
            scratch.contacts.drop_unfinished();
        }
    }
    solve(scratch, job_count);
    finish_rebounds(scratch, finish_jobs(scratch, job_count));
}

}  // namespace

void step(BatchWorld* const* worlds, size_t count, BatchScratch& scratch) {
    for (size_t first = 0; first < count; first += GROUP) {
        step_group(worlds + first, std::min(count - first, size_t(GROUP)), scratch);
    }
}

}  // namespace batch
