// The car: a hull on four hinged wheels, and the tyre model, which the engines don't simulate.
//
// Episodes equal Gymnasium's bit for bit, so the order of every sum and product here is fixed.
#pragma once

#include <algorithm>
#include <cmath>

#include "leakfree_envs/envs/car_racing/skids.hpp"

namespace leakfree::car_racing {

constexpr double SIZE = 0.02;  // metres in a unit of the outlines
constexpr int HULL = 0, FIRST_WHEEL = 1;  // bodies; wheel n is on joint n, and 0 and 1 are in front

struct HullPart {
    int corners;
    Point outline[8];
};

constexpr HullPart HULL_PARTS[] = {
    {4, {{-60, 130}, {60, 130}, {60, 110}, {-60, 110}}},
    {4, {{-15, 120}, {15, 120}, {20, 20}, {-20, 20}}},
    {8, {{25, 20}, {50, -10}, {50, -40}, {20, -90}, {-20, -90}, {-50, -40}, {-50, -10}, {-25, 20}}},
    {4, {{-50, -120}, {50, -120}, {50, -90}, {-50, -90}}},
};
constexpr int HULL_CORNERS = 8;  // of the part that has most

constexpr Point in_metres(Point units) { return {units.x * SIZE, units.y * SIZE}; }

// Larger ones would outreach the tiles that engines/box2d/assembly.py lays.
struct Sizes {
    using Scalar = double;
    double hull_scale_x = 1, hull_scale_y = 1;
    double wheel_r = 27, wheel_w = 14;  // in units: the radius, and half the width

    double radius() const { return wheel_r * SIZE; }
    double half_width() const { return wheel_w * SIZE; }
    Point on_hull(Point units) const {
        return in_metres({units.x * hull_scale_x, units.y * hull_scale_y});
    }
    // A part's last corner repeats, to make up their number.
    void outline(const HullPart& part, Point (&corners)[HULL_CORNERS]) const {
        for (int k = 0; k < HULL_CORNERS; k++)
            corners[k] = on_hull(part.outline[std::min(k, part.corners - 1)]);
    }
    std::array<Point, 4> wheel_outline() const {
        const double x = half_width(), y = radius();
        return {{{-x, y}, {x, y}, {x, -y}, {-x, -y}}};
    }
};

class Car {
public:
    EachWheel<double> omega{}, phase{};
    Sizes built;  // this episode's
    Skids skids;

    void fields(Fields& fields) {
        fields.physics("engine_power", engine_power_, 0, 1e9);
        fields.physics("wheel_moment_of_inertia", wheel_inertia_, 1e-3, 1e9);
        fields.physics("friction_limit", friction_limit_, 0, 1e9);
        progress(fields);
        skids.fields(fields);
        if (fields.format == 1) {
            built = sizes_ = {};
            hull_density_ = 1, wheel_density_ = 0.1;
            return;
        }
        fields.physics("hull_scale_x", sizes_.hull_scale_x, 0.25, 2);
        fields.physics("hull_scale_y", sizes_.hull_scale_y, 0.25, 2);
        fields.physics("wheel_r", sizes_.wheel_r, 5, 100);
        fields.physics("wheel_w", sizes_.wheel_w, 2, 100);
        fields.physics("hull_density", hull_density_, 1e-2, 1e3);
        fields.physics("wheel_density", wheel_density_, 1e-2, 1e3);
        fields.state("built_sizes", built, 0.25, 100);
    }

    void progress(Fields& fields) {
        fields.state("omega", omega, -1e100, 1e100);
        fields.state("phase", phase);
        fields.state("gas", gas_, -1e6, 1e6);
        fields.state("brake", brake_);
        fields.state("steer", steer_);
    }

    void build(World world, Point position, double angle) {
        omega = phase = gas_ = brake_ = steer_ = {};
        skids = {};
        built = sizes_;
        world.add_body(position, angle);
        for (const HullPart& part : HULL_PARTS) {
            Point corners[HULL_CORNERS];
            built.outline(part, corners);
            world.add_polygon(corners, part.corners, {hull_density_});
        }
        for (Point units : AXLES) {
            // The offset is not turned with the hull: the hinge pulls the wheel into place.
            const Point axle = built.on_hull(units);
            const int wheel = world.add_body({position.x + axle.x, position.y + axle.y}, angle);
            world.add_polygon(built.wheel_outline().data(), 4, {wheel_density_});
            world.add_hinge(
                {HULL, wheel, axle, {0, 0}, -STEERING_LOCK, STEERING_LOCK, 0, STEERING_TORQUE});
        }
    }

    // The angle, to the left, that the front wheels turn toward.
    void steer(double angle) { steer_[0] = steer_[1] = angle; }

    // The rear wheels' gas rises gradually, and falls at once.
    void gas(double pedal) {
        for (int wheel : {2, 3})
            gas_[wheel] += std::min(std::clamp(pedal, 0.0, 1.0) - gas_[wheel], GAS_RISE);
    }

    void brake(double pedal) { brake_.fill(pedal); }

    // Steers and spins one wheel for a step, and pushes it with the force of its tyre. `friction`
    // is the most that the tiles under it offer.
    void roll(World world, int wheel, bool on_grass, double friction) {
        const double error = steer_[wheel] - world.joint_angle(wheel);
        world.set_motor_speed(
            wheel, std::clamp(STEERING_GAIN * error, -STEERING_SPEED, STEERING_SPEED) + 0.0);

        double spin = omega[wheel];
        spin += TIME_STEP * engine_power_ * gas_[wheel] / wheel_inertia_ / (std::abs(spin) + 5.0);
        if (brake_[wheel] >= LOCKING_BRAKE) spin = 0;
        else if (brake_[wheel] > 0)
            spin -= std::copysign(std::min(BRAKE_SLOWING * brake_[wheel], std::abs(spin)), spin);
        phase[wheel] += spin * TIME_STEP;

        const BatchBody& body = world.body(FIRST_WHEEL + wheel);
        const double c = body.pose.cos, s = body.pose.sin;
        const double vx = body.velocity.x, vy = body.velocity.y;
        double forward = (spin * built.radius() - (c * vy - s * vx)) * STIFFNESS;
        double sideways = -(c * vx + s * vy) * STIFFNESS;
        const double force = std::sqrt(forward * forward + sideways * sideways);
        const double grip = friction_limit_ * std::max(GRASS_FRICTION, friction);
        if (force > 2 * grip) skids.slip(wheel, body.pose.position, on_grass);
        else skids.grip(wheel);
        if (force > grip) forward = forward / force * grip, sideways = sideways / force * grip;

        omega[wheel] = spin - TIME_STEP * forward * built.radius() / wheel_inertia_;
        world.apply_force(FIRST_WHEEL + wheel,
                          {sideways * c - forward * s, sideways * s + forward * c});
    }

private:
    static constexpr Point AXLES[WHEELS] = {{-55, 80}, {55, 80}, {-55, -82}, {55, -82}};
    static constexpr double STEERING_TORQUE = 180 * 900 * SIZE * SIZE, STEERING_LOCK = 0.4;
    static constexpr double STEERING_GAIN = 50, STEERING_SPEED = 3;
    static constexpr double STIFFNESS = 205'000 * SIZE * SIZE;
    static constexpr double GRASS_FRICTION = 0.6;
    static constexpr double GAS_RISE = 0.1;      // per step
    static constexpr double BRAKE_SLOWING = 15;  // radians a second, per step
    static constexpr double LOCKING_BRAKE = 0.9;

    double engine_power_ = 100'000'000 * SIZE * SIZE;
    double wheel_inertia_ = 4000 * SIZE * SIZE;
    double friction_limit_ = 1'000'000 * SIZE * SIZE;
    EachWheel<double> gas_{}, brake_{}, steer_{};
    Sizes sizes_;
    double hull_density_ = 1, wheel_density_ = 0.1;
};

}  // namespace leakfree::car_racing
