// The walker's hull and legs. Their sizes are in metres.
#pragma once

#include "leakfree_envs/envs/bipedal_walker/terrain.hpp"
#include "leakfree_envs/envs/runner/legged.hpp"

namespace leakfree::bipedal_walker {

class Figure {
public:
    Figure() { measure(); }

    void fields(Fields& fields) {
        fields.physics("hull_scale_x", hull_scale_.x, 0.25, 4);
        fields.physics("hull_scale_y", hull_scale_.y, 0.25, 4);
        fields.physics("hull_density", hull_density_, 1e-2, 1e3);
        fields.physics("leg_density", leg_density_, 1e-2, 1e3);
        fields.physics("hip_drop", hip_drop_, -2, 2);
        fields.physics("thigh_width", thigh_.x, 0.02, 2);
        fields.physics("thigh_length", thigh_.y, 0.1, 5);
        fields.physics("shin_width", shin_.x, 0.02, 2);
        fields.physics("shin_length", shin_.y, 0.1, 5);
        fields.state("hull_outline", hull_outline_, -1e3, 1e3);
        fields.state("leg_half_sizes", half_sizes_, 0, 1e3);
    }

    // Longer legs start the hull higher.
    void add_to(World world) {
        measure();
        const auto [thigh_half, shin_half] = half_sizes_;
        const double x = STEP * START_PAD / 2, y = GROUND_LEVEL + (thigh_.y + shin_.y);
        world.add_body({x, y}, 0);
        world.add_polygon(hull_outline_.data(), CORNERS, {hull_density_, 0.1});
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
    static constexpr int CORNERS = 5;
    static constexpr Point OUTLINE[CORNERS] = {{-30, 9}, {6, 9}, {34, 1}, {34, -8}, {-30, -8}};

    void measure() {
        for (int i = 0; i < CORNERS; ++i)
            hull_outline_[i] = {OUTLINE[i].x * hull_scale_.x / SCALE,
                                OUTLINE[i].y * hull_scale_.y / SCALE};
        half_sizes_ = {{{thigh_.x / 2, thigh_.y / 2}, {shin_.x / 2, shin_.y / 2}}};
    }

    Point hull_scale_{1, 1};
    Point thigh_{8 / SCALE, 34 / SCALE}, shin_{0.8 * (8 / SCALE), 34 / SCALE};
    double hull_density_ = 5, leg_density_ = 1, hip_drop_ = 8 / SCALE;
    // As this episode's were built.
    std::array<Point, CORNERS> hull_outline_;
    std::array<Point, 2> half_sizes_;  // a thigh's and a shin's
};

}  // namespace leakfree::bipedal_walker
