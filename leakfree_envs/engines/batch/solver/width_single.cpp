// One island at a time, in plain C++, where a branch can skip what the island doesn't need.
#include "cycles.h"
#include "positions.h"
#include "widths.h"

namespace batch {
namespace {

void solve_velocities(Island* const* pack, int) {
    Island& island = **pack;
    solve_velocities_alone(island.pattern, island.moving_bodies, island.moving_joints,
                           island.moving_contacts);
}

void solve_positions(Island* const* pack, int, int iterations) {
    Island& island = **pack;
    for (int i = 0; i < iterations && !island.settled; ++i) {
        island.settled = iterate_positions(island.pattern, island.placed_bodies,
                                           island.placed_joints, island.placed_contacts);
    }
}

void rotations(const float* angle, float* sine, float* cosine) {
    const Rotation<float> turn = rotation(*angle);
    *sine = turn.sin;
    *cosine = turn.cos;
}

}  // namespace

const Width SINGLE = {"single", 1, solve_velocities, solve_positions, rotations};

}  // namespace batch
