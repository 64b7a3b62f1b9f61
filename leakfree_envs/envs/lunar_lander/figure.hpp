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
        hull_.physics(fields);
        fields.physics("leg_density", leg_density_, 1e-2, 1e3);
        fields.physics("leg_away", leg_away_, 0, 100);
        fields.physics("leg_down", leg_down, 0, 100);
        fields.physics("leg_w", leg_size_.x, 1, 50);
        fields.physics("leg_h", leg_size_.y, 2, 100);
        fields.state("hull_outline", hull_.built, -1e3, 1e3);
        fields.state("leg_half_size", leg_half_size_, 0, 1e3);
    }

    void add_to(World world, double spring_torque) {
        measure();
        hull_.add_to(world, {WIDTH / 2, HEIGHT});
        for (const int side : {-1, 1}) {
            const Point hip{side * leg_away_ / SCALE, leg_down / SCALE};
            const int leg = world.add_body({WIDTH / 2 - hip.x, HEIGHT}, side * 0.05);
            world.add_box(leg_half_size_, {leg_density_});
            const double lower = side < 0 ? 0.9 - 0.5 : -0.9, upper = side < 0 ? 0.9 : -0.9 + 0.5;
            world.add_hinge({HULL, leg, {0, 0}, hip, lower, upper, 0.3 * side, spring_torque});
        }
    }

private:
    static constexpr Hull<6>::Outline OUTLINE{
        {{-14, 17}, {-17, 0}, {-17, -10}, {17, -10}, {17, 0}, {14, 17}}};

    void measure() {
        hull_.measure(OUTLINE, SCALE);
        leg_half_size_ = {leg_size_.x / SCALE, leg_size_.y / SCALE};
    }

    Hull<6> hull_;
    Point leg_size_{2, 8};
    double leg_density_ = 1, leg_away_ = 20;
    Point leg_half_size_;  // as this episode's were built, in metres
};

}  // namespace leakfree::lunar_lander
