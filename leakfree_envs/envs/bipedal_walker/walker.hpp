// BipedalWalker's rules: its motors, observation, reward and endings.
//
// Episodes equal Gymnasium's bit for bit, so the order and the precision of every sum and product
// are fixed.
#pragma once

#include <stdexcept>

#include "leakfree_envs/envs/bipedal_walker/figure.hpp"
#include "leakfree_envs/envs/bipedal_walker/lidar.hpp"

namespace leakfree::bipedal_walker {

// Gymnasium's torques and reward take the type of the action. A double holds any sum or product
// of two narrower numbers well enough that rounding it gives what that type's own would.
inline double rounded(double value, Precision precision) {
    if (precision == Precision::float32) return float(value);
    if (precision != Precision::float16 || value == 0 || !std::isfinite(value)) return value;
    const double unit = std::ldexp(1.0, std::max(std::ilogb(value), -14) - 10);
    return std::nearbyint(value / unit) * unit;
}

class Walker final : public Task {
public:
    Walker() { world_gravity = {0, -10}; }
    std::unique_ptr<Task> copy() const override { return std::make_unique<Walker>(*this); }
    const char* name() const override { return "BipedalWalker"; }
    ActionSpace action_space() const override { return {MOTORS, 0}; }
    size_t observation_bytes() const override { return (14 + RAYS) * sizeof(float); }
    const char* reward_terms() const override { return "progress tilt effort ending"; }
    const char* endings() const override { return "finished fell backed_off"; }

    void fields(Fields& fields) override {
        fields.physics("motors_torque", motors_torque_, 0, 6e4);
        fields.physics("speed_hip", speed_hip_, 1e-6, 1e6);
        fields.physics("speed_knee", speed_knee_, 1e-6, 1e6);
        fields.physics("lidar_range", lidar_range_, 1e-2, 1e3);
        fields.physics("initial_random", initial_random_, 0, 1e6);
        fields.physics("friction", friction_, 0, 1e6);
        fields.state("hardcore", hardcore_);
        fields.state("fractions", fractions_, 0, 1);
        terrain_.fields(fields);
        contacts_.fields(fields);
        shaping_.fields(fields);
        if (fields.format == 1) {
            figure_ = {};
            return;
        }
        fields.physics("gravity", world_gravity.y, -1e9, 1e9);
        figure_.fields(fields);
    }

    void restored(const World& world, int format) override {
        terrain_.obstacles.outline();
        const size_t shapes = terrain_.obstacles.blocks.size() + POINTS - 1;
        if (!world.has_figure(5) || size_t(world.state->ground_count) != shapes)
            throw std::invalid_argument("its world is not a walker's");
        if (format == 1) shaping_.previous_parts = potentials(world.body(HULL));
    }

    void progress(Fields& fields) override {
        contacts_.fields(fields);
        shaping_.fields(fields);
    }

    size_t progress_room() const override { return 64 + motion_room(5, 5, 160, 56); }

    void check(Level& level) const override { Terrain::check(level); }

    void begin(World world, Random random, const Level& level) override {
        contacts_ = {};
        shaping_ = {};
        terrain_.draw(random, hardcore_, level);
        world.clear(world_gravity);
        terrain_.add_to(world, friction_);
        figure_.add_to(world);
        world.apply_force(HULL, {random.uniform(-initial_random_, initial_random_), 0});
    }

    void act(World world, const Action& action, Random) override {
        for (int motor = 0; motor < MOTORS; ++motor) {
            const int direction = (action.values[motor] > 0) - (action.values[motor] < 0);
            world.set_motor(motor, top_speed(motor) * direction,
                            times_effort(motors_torque_, action, motor));
        }
    }

    void prefetch(const World& world) const override {
        Scan::prefetch(terrain_, world.body(HULL).pose.position.x, lidar_range_);
        batch::prefetch(world.state->events, world.state->events + world.state->event_count);
    }

    bool react(const World& world, const Action& action, Outcome& outcome) override {
        contacts_.follow(world, 2, 4);
        const BatchBody& hull = world.body(HULL);
        Scan(hull.pose.position, lidar_range_).read(terrain_, fractions_);
        const auto parts = potentials(hull);
        outcome.reward = shaping_.gain(parts[0] + parts[1], parts, outcome.terms);
        const double x = hull.pose.position.x;
        const bool fell = contacts_.game_over || x < 0;
        if (fell) {
            outcome.end(contacts_.game_over ? FELL : BACKED_OFF);
            pay_only(outcome, ENDING, -100);
        } else if (x > terrain_.finish()) {
            outcome.end(FINISHED);
        }
        for (int motor = 0; motor < MOTORS && !fell; ++motor) {
            const Precision precision = std::max(outcome.precision, action.precisions[motor]);
            const double cost = times_effort(0.00035 * motors_torque_, action, motor);
            outcome.reward = rounded(rounded(outcome.reward, precision) - cost, precision);
            outcome.precision = precision;
            outcome.terms[EFFORT] -= cost;
        }
        return false;
    }

    void observe(const World& world, void* observation) override {
        float* out = static_cast<float*>(observation);
        const BatchBody& hull = world.body(HULL);
        *out++ = hull.angle;
        *out++ = float(2.0 * hull.spin / FPS);
        *out++ = float(0.3 * hull.velocity.x * (600 / SCALE) / FPS);
        *out++ = float(0.3 * hull.velocity.y * (400 / SCALE) / FPS);
        for (const int leg : {0, 1}) {
            const int hip = 2 * leg, knee = hip + 1;
            *out++ = float(world.joint_angle(hip));
            *out++ = float(world.joint_speed(hip) / speed_hip_);
            *out++ = float(world.joint_angle(knee) + 1.0);
            *out++ = float(world.joint_speed(knee) / speed_knee_);
            *out++ = contacts_.feet_down[leg];
        }
        std::copy(fractions_.begin(), fractions_.end(), out);
    }

private:
    static constexpr int MOTORS = 4;  // hip, knee, hip, knee
    enum { FINISHED, FELL, BACKED_OFF };
    enum { EFFORT = 2, ENDING };  // the reward's terms, after the potentials

    // For being far along, and level.
    static std::array<double, 2> potentials(const BatchBody& hull) {
        const double x = hull.pose.position.x, tilt = hull.angle;
        return {130 * x / SCALE, -5.0 * std::abs(tilt)};
    }

    double top_speed(int motor) const { return motor % 2 ? speed_knee_ : speed_hip_; }

    static double times_effort(double factor, const Action& action, int motor) {
        const Precision precision = action.precisions[motor];
        const double effort = std::clamp(action.magnitudes[motor], 0.0, 1.0);
        return rounded(rounded(factor, precision) * effort, precision);
    }

    double motors_torque_ = 80, speed_hip_ = 4, speed_knee_ = 6;
    double lidar_range_ = 160 / SCALE, initial_random_ = 5, friction_ = 2.5;
    bool hardcore_ = false;
    std::array<float, RAYS> fractions_{};
    GroundContacts contacts_;
    Shaping<2> shaping_;
    Terrain terrain_;
    Figure figure_;
};

}  // namespace leakfree::bipedal_walker
