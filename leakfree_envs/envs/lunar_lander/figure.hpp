// The lander's hull and legs. Their sizes are in pixels, as Gymnasium's constants are.
#pragma once

#include "leakfree_envs/envs/lunar_lander/moon.hpp"
#include "leakfree_envs/envs/runner/legged.hpp"

namespace leakfree::lunar_lander {

class Figure {
public:
    double leg_down = 18;

    Figure() { measure(); }

    void fields(Fields& fields) {
        fields.physics("hull_scale_x", hull_scale_.x, 0.25, 4);
        fields.physics("hull_scale_y", hull_scale_.y, 0.25, 4);
        fields.physics("hull_density", hull_density_, 1e-2, 1e3);
        fields.physics("leg_density", leg_density_, 1e-2, 1e3);
        fields.physics("leg_away", leg_away_, 0, 100);
        fields.physics("leg_down", leg_down, 0, 100);
        fields.physics("leg_w", leg_size_.x, 1, 50);
        fields.physics("leg_h", leg_size_.y, 2, 100);
        fields.state("hull_outline", hull_outline_, -1e3, 1e3);
        fields.state("leg_half_size", leg_half_size_, 0, 1e3);
    }

    void add_to(World world, double spring_torque) {
        measure();
        world.add_body({WIDTH / 2, HEIGHT}, 0);
        world.add_polygon(hull_outline_.data(), CORNERS, {hull_density_, 0.1});
        for (const int side : {-1, 1}) {
            const Point hip{side * leg_away_ / SCALE, leg_down / SCALE};
            const int leg = world.add_body({WIDTH / 2 - hip.x, HEIGHT}, side * 0.05);
            world.add_box(leg_half_size_, {leg_density_});
            const double lower = side < 0 ? 0.9 - 0.5 : -0.9, upper = side < 0 ? 0.9 : -0.9 + 0.5;
            world.add_hinge({HULL, leg, {0, 0}, hip, lower, upper, 0.3 * side, spring_torque});
        }
    }

private:
    static constexpr int CORNERS = 6;
    static constexpr Point OUTLINE[CORNERS] = {{-14, 17}, {-17, 0}, {-17, -10},
                                               {17, -10}, {17, 0},  {14, 17}};

    void measure() {
        for (int i = 0; i < CORNERS; ++i)
            hull_outline_[i] = {OUTLINE[i].x * hull_scale_.x / SCALE,
                                OUTLINE[i].y * hull_scale_.y / SCALE};
        leg_half_size_ = {leg_size_.x / SCALE, leg_size_.y / SCALE};
    }

    Point hull_scale_{1, 1}, leg_size_{2, 8};
    double hull_density_ = 5, leg_density_ = 1, leg_away_ = 20;
    // As this episode's were built, in metres.
    std::array<Point, CORNERS> hull_outline_;
    Point leg_half_size_;
};

}  // namespace leakfree::lunar_lander
