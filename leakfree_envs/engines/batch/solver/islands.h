// The bodies that move together in a step, and what holds them, in the order of solving.
#pragma once

#include "pile.h"
#include "world.h"

namespace batch {

struct Link {
    Ends ends;
    void* item;
    const Pose* ground;
};

struct Island {
    World* world;
    uint32_t first_row, first_link;
    uint16_t body_count, row_count;  // the rows past its bodies are the mounts of its joints
    uint16_t joint_count, contact_count;
    uint16_t skeleton;  // equal in islands with the same rows and joints
    uint32_t likeness;  // near in those whose contacts are alike
    uint16_t velocity_iterations, position_iterations;
    bool settled;
    Timing<float> timing;
};

// A body that nothing holds, which needs no sorting and no iterations.
struct Flier {
    BatchBody* body;
    const World* world;
};

// Those of many worlds, end to end.
struct Islands {
    Pile<Island> each;
    Pile<BatchBody*> rows;
    Pile<Link> links;  // an island's joints, and then its contacts
    Pile<Flier> fliers;

    void clear() { each.clear(), rows.clear(), links.clear(), fliers.clear(); }
    // Adds a world's islands that are awake, and wakes the whole of each.
    void find(World&);
    // Adds one body and the ground that it has hit.
    void add_rebound(World&, Pair* const* pairs, int count, float duration);

  private:
    struct Neighbour {
        Pair* pair;
        int older;
    };
    void walk(World&, Island&, int seed, int* newest_neighbour);
    void number_rows(World&, Island&, uint16_t* bodies);

    Pile<Neighbour> neighbours;
    Pile<Pair*> contacts;
};

// After an island's iterations: lets it sleep, if it has been at rest.
BATCH_INLINE void let_rest(BatchBody* const* bodies, int count, float duration, bool settled) {
    float least_rest = FLT_MAX;
    for (int i = 0; i < count; ++i) {
        BatchBody& body = *bodies[i];
        const bool moves = !body.may_sleep | (body.spin * body.spin > RESTING_SPIN * RESTING_SPIN) |
                           (dot(body.velocity, body.velocity) > RESTING_SPEED * RESTING_SPEED);
        body.rest_time = moves ? 0 : body.rest_time + duration;
        least_rest = lesser(least_rest, body.rest_time);
    }
    if (least_rest >= TIME_TO_SLEEP && settled) {
        for (int i = 0; i < count; ++i) put_to_sleep(*bodies[i]);
    }
}

}  // namespace batch
