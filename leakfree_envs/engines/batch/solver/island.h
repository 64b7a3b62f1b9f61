// From a world to the numbers that the iterations work on, and back.
#pragma once

#include "constraints.h"
#include "world.h"

namespace batch {

// The contacts of many islands, end to end.
struct ContactRows {
    std::vector<MovingContact<float>> moving;
    std::vector<PlacedContact<float>> placed;
    std::vector<ContactSlot> slots;
    std::vector<Manifold*> manifolds;

    void clear() { moving.clear(), placed.clear(), slots.clear(), manifolds.clear(); }
    // Running out of memory can leave a contact in some of these. Its manifold is added last.
    void drop_unfinished() {
        moving.resize(manifolds.size());
        placed.resize(manifolds.size());
        slots.resize(manifolds.size());
    }
};

// Adds gravity and forces to the velocities, and starts from the last step's impulses. The
// island's pointers to its contacts are left for the caller, since `rows` may yet grow.
void prepare_island(World&, Island&, ContactRows& rows);
// After the velocity iterations: keeps their impulses, and moves the bodies on.
void advance_island(World&, Island&, Manifold* const* manifolds);
// After the position iterations: gives the world its bodies back, and lets them sleep.
void finish_island(World&, const Island&);

// Impacts use these on one body.
MovingBody<float> moving_body(const BatchBody&);
PlacedBody<float> placed_body(const BatchBody&);
MovingContact<float> moving_contact(const Pair&, const BatchBody&);  // with no impulses yet
PlacedContact<float> placed_contact(const Manifold&);
void advance_body(MovingBody<float>&, PlacedBody<float>&, float duration);
void place_body(BatchBody&, Vec center, float angle);
void finish_body(BatchBody&, const MovingBody<float>&, const PlacedBody<float>&);

}  // namespace batch
