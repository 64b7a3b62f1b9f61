// BipedalWalker's rules: its figure, motors, observation, reward and endings.
//
// Episodes equal Gymnasium's bit for bit, so the order and the precision of every sum and product
// are fixed.
#pragma once

#include <stdexcept>

#include "leakfree_envs/envs/bipedal_walker/lidar.hpp"
#include "leakfree_envs/envs/runner/legged.hpp"

namespace leakfree::bipedal_walker {

constexpr Point HULL_OUTLINE[] = {
    {-30 / SCALE, 9 / SCALE}, {6 / SCALE, 9 / SCALE},    {34 / SCALE, 1 / SCALE},
    {34 / SCALE, -8 / SCALE}, {-30 / SCALE, -8 / SCALE},
};
constexpr double LEG_WIDTH = 8 / SCALE, LEG_LENGTH = 34 / SCALE, HIP_DROP = 8 / SCALE;
constexpr Point THIGH_HALF_SIZE{LEG_WIDTH / 2, LEG_LENGTH / 2};
constexpr Point SHIN_HALF_SIZE{0.8 * LEG_WIDTH / 2, LEG_LENGTH / 2};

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

    void fields(Fields& fields) override {
        fields.physics("motors_torque", motors_torque_, 0, 6e4);
        fields.physics("speed_hip", speed_hip_, 1e-6, 1e6);
        fields.physics("speed_knee", speed_knee_, 1e-6, 1e6);
        fields.physics("lidar_range", lidar_range_, 1e-2, 1e3);
        fields.physics("initial_random", initial_random_, 0, 1e6);
        fields.physics("friction", friction_, 0, 1e6);
        fields.state("hardcore", hardcore_);
        fields.state("fractions", fractions_, 0, 1);
        fields.state("points", terrain_.points, -1e3, 1e3);
        fields.list("blocks", terrain_.blocks, Terrain::MOST_BLOCKS, -1e3, 1e3);
        fields.state("clouds", terrain_.clouds, -1e3, 1e3);
        contacts_.fields(fields);
        shaping_.fields(fields);
    }

    void restored(const World& world) override {
        const size_t shapes = terrain_.blocks.size() + POINTS - 1;
        if (!world.has_figure(5) || size_t(world.state->ground_count) != shapes)
            throw std::invalid_argument("its world is not a walker's");
    }

    void begin(World world, Random random) override {
        contacts_ = {};
        shaping_ = {};
        terrain_.draw(random, hardcore_);
        world.clear(world_gravity);
        terrain_.add_to(world, friction_);
        add_figure(world);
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
        const double x = hull.pose.position.x, tilt = hull.angle;
        const double progress = shaping_.gain(130 * x / SCALE - 5.0 * std::abs(tilt));
        const bool fell = contacts_.game_over || x < 0;
        outcome.terminated = fell || x > FINISH;
        outcome.reward = fell ? -100 : progress;
        for (int motor = 0; motor < MOTORS && !fell; ++motor) {
            const Precision precision = std::max(outcome.precision, action.precisions[motor]);
            const double cost = times_effort(0.00035 * motors_torque_, action, motor);
            outcome.reward = rounded(rounded(outcome.reward, precision) - cost, precision);
            outcome.precision = precision;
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

    static void add_figure(World world) {
        const double x = STEP * START_PAD / 2, y = GROUND_LEVEL + 2 * LEG_LENGTH;
        const Point top{0, LEG_LENGTH / 2};
        world.add_body({x, y}, 0);
        world.add_polygon(HULL_OUTLINE, 5, {5.0, 0.1});
        for (const int side : {-1, 1}) {
            const int thigh = world.add_body({x, y - LEG_LENGTH / 2 + HIP_DROP}, side * 0.05);
            world.add_box(THIGH_HALF_SIZE, {1.0});
            world.add_hinge({HULL, thigh, {0, -HIP_DROP}, top, -0.8, 1.1});
            const int shin = world.add_body({x, y - LEG_LENGTH * 3 / 2 + HIP_DROP}, side * 0.05);
            world.add_box(SHIN_HALF_SIZE, {1.0});
            world.add_hinge({thigh, shin, {0, -LEG_LENGTH / 2}, top, -1.6, -0.1});
        }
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
    Shaping shaping_;
    Terrain terrain_;
};

}  // namespace leakfree::bipedal_walker
