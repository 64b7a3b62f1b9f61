// What LunarLander and BipedalWalker share: a hull on two feet, and a shaped reward.
#pragma once

#include "leakfree_envs/envs/runner/task.hpp"

namespace leakfree {

constexpr int HULL = 0;

struct GroundContacts {
    bool game_over = false;  // the hull has touched
    std::array<bool, 2> feet_down{};

    void fields(Fields& fields) {
        fields.state("game_over", game_over);
        fields.state("feet_down", feet_down);
    }

    // As in Gymnasium, the latest event wins: leaving one edge lifts a foot that is on two.
    void follow(const World& world, int first_foot, int second_foot) {
        for (const BatchEvent& event : world.events()) {
            if (event.body == HULL && event.began) game_over = true;
            if (event.body == first_foot) feet_down[0] = event.began;
            if (event.body == second_foot) feet_down[1] = event.began;
        }
    }
};

// Rewards a rise in a potential.
struct Shaping {
    bool known = false;
    double previous = 0;

    void fields(Fields& fields) {
        fields.state("shaping_known", known);
        fields.state("prev_shaping", previous);
    }

    double gain(double now) {
        const double gained = known ? now - previous : 0;
        known = true;
        previous = now;
        return gained;
    }
};

}  // namespace leakfree
