// What LunarLander and BipedalWalker share: a hull on two feet, and a shaped reward.
#pragma once

#include <algorithm>

#include "leakfree_envs/envs/runner/task.hpp"

namespace leakfree {

constexpr int HULL = 0;

// A polygon, given in pixels, that users can stretch and weigh.
template <size_t CORNERS> struct Hull {
    using Outline = std::array<Point, CORNERS>;

    Point scale{1, 1};
    double density = 5;
    Outline built;  // as this episode's is, in metres

    void physics(Fields& fields) {
        fields.physics("hull_scale_x", scale.x, 0.25, 4);
        fields.physics("hull_scale_y", scale.y, 0.25, 4);
        fields.physics("hull_density", density, 1e-2, 1e3);
    }

    void measure(const Outline& pixels, double pixels_a_metre) {
        for (size_t i = 0; i < CORNERS; ++i)
            built[i] = {pixels[i].x * scale.x / pixels_a_metre,
                        pixels[i].y * scale.y / pixels_a_metre};
    }

    void add_to(World world, Point position) const {
        world.add_body(position, 0);
        world.add_polygon(built.data(), CORNERS, {density, 0.1});
    }
};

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

// Rewards a rise in a potential, which is a sum of parts.
template <size_t PARTS> struct Shaping {
    bool known = false;
    double previous = 0;
    std::array<double, PARTS> previous_parts{};

    void fields(Fields& fields) {
        fields.state("shaping_known", known);
        fields.state("prev_shaping", previous);
        if (fields.format > 1) fields.state("shaping_parts", previous_parts);
    }

    // Writes each part's share to `terms`. The first's is what the others leave, since users can
    // set the previous sum.
    double gain(double now, const std::array<double, PARTS>& parts, double* terms) {
        const double gained = terms[0] = known ? now - previous : 0;
        for (size_t i = 1; i < PARTS && known; ++i)
            terms[0] -= terms[i] = parts[i] - previous_parts[i];
        known = true;
        previous = now;
        previous_parts = parts;
        return gained;
    }
};

// An ending's reward stands in the place of the step's.
inline void pay_only(Outcome& outcome, int term, double reward) {
    std::fill_n(outcome.terms, Outcome::MAX_TERMS, 0);
    outcome.terms[term] = outcome.reward = reward;
}

}  // namespace leakfree
