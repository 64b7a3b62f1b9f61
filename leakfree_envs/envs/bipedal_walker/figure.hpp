// The walker's hull and legs. Their sizes are in metres.
#pragma once

#include "leakfree_envs/envs/bipedal_walker/terrain.hpp"
#include "leakfree_envs/envs/runner/legged.hpp"

namespace leakfree::bipedal_walker {

class Figure {
public:
    Figure() { measure(); }

    void fields(Fields& fields) {
        hull_.physics(fields);
        fields.physics("leg_density", leg_density_, 1e-2, 1e3);
        fields.physics("hip_drop", hip_drop_, -2, 2);
        fields.physics("thigh_width", thigh_.x, 0.02, 2);
        fields.physics("thigh_length", thigh_.y, 0.1, 5);
        fields.physics("shin_width", shin_.x, 0.02, 2);
        fields.physics("shin_length", shin_.y, 0.1, 5);
        fields.state("hull_outline", hull_.built, -1e3, 1e3);
        fields.state("leg_half_sizes", half_sizes_, 0, 1e3);
    }

    // Longer legs start the hull higher.
    void add_to(World world) {
        measure();
        const auto [thigh_half, shin_half] = half_sizes_;
        const double x = STEP * START_PAD / 2, y = GROUND_LEVEL + (thigh_.y + shin_.y);
        hull_.add_to(world, {x, y});
        for (const int side : {-1, 1}) {
            const int thigh = world.add_body({x, y - thigh_half.y + hip_drop_}, side * 0.05);
            world.add_box(thigh_half, {leg_density_});
            world.add_hinge({HULL, thigh, {0, -hip_drop_}, {0, thigh_half.y}, -0.8, 1.1});
            const int shin =
                world.add_body({x, y - (thigh_.y + shin_half.y) + hip_drop_}, side * 0.05);
            world.add_box(shin_half, {leg_density_});
            world.add_hinge({thigh, shin, {0, -thigh_half.y}, {0, shin_half.y}, -1.6, -0.1});
        }
    }

private:
    static constexpr Hull<5>::Outline OUTLINE{{{-30, 9}, {6, 9}, {34, 1}, {34, -8}, {-30, -8}}};

    void measure() {
        hull_.measure(OUTLINE, SCALE);
        half_sizes_ = {{{thigh_.x / 2, thigh_.y / 2}, {shin_.x / 2, shin_.y / 2}}};
    }

    Hull<5> hull_;
    Point thigh_{8 / SCALE, 34 / SCALE}, shin_{0.8 * (8 / SCALE), 34 / SCALE};
    double leg_density_ = 1, hip_drop_ = 8 / SCALE;
    std::array<Point, 2> half_sizes_;  // a thigh's and a shin's, as this episode's were built
};

}  // namespace leakfree::bipedal_walker
