// LunarLander's rules: its engines, wind, observation, reward and endings.
//
// Episodes equal Gymnasium's bit for bit, so the order of every sum, product and draw is fixed.
#pragma once

#include <stdexcept>

#include "leakfree_envs/envs/lunar_lander/exhaust.hpp"
#include "leakfree_envs/envs/lunar_lander/figure.hpp"

namespace leakfree::lunar_lander {

class Lander final : public Task {
public:
    std::unique_ptr<Task> copy() const override { return std::make_unique<Lander>(*this); }
    const char* name() const override { return "LunarLander"; }
    ActionSpace action_space() const override { return {continuous_ ? 2 : 0, 4}; }
    size_t observation_bytes() const override { return 8 * sizeof(float); }
    const char* endings() const override { return "at_rest crashed left_screen"; }
    const char* reward_terms() const override {
        return "distance speed tilt legs main_engine side_engine ending";
    }

    void fields(Fields& fields) override {
        fields.option("continuous", continuous_);
        fields.option("sparking", sparking_);
        fields.option("v2", v2_);
        fields.physics("main_engine_power", main_engine_power_, -1e6, 1e6);
        fields.physics("side_engine_power", side_engine_power_, -1e6, 1e6);
        fields.physics("initial_random", initial_random_, 0, 1e6);
        fields.physics("leg_spring_torque", leg_spring_torque_, 0, 1e6);
        fields.physics("side_engine_height", side_engine_height_, -1e3, 1e3);
        fields.physics("side_engine_away", side_engine_away_, -1e3, 1e3);
        fields.physics("main_engine_y_location", main_engine_y_location_, -1e3, 1e3);
        fields.option("gravity_as_made", gravity_);  // v2's attribute, which its rules don't read
        fields.physics("gravity", v2_ ? world_gravity.y : gravity_, -1e9, 1e9);
        fields.physics("enable_wind", enable_wind_, 0, 1);
        fields.physics("wind_power", wind_power_, -1e9, 1e9);
        fields.physics("turbulence_power", turbulence_power_, -1e9, 1e9);
        fields.state("wind_idx", wind_idx_);
        fields.state("torque_idx", torque_idx_);
        fields.state("helipad_y", helipad_y_, -1e9, 1e9);
        fields.state("skyline", moon_.skyline, 0, WIDTH);
        fields.list("sparks", exhaust_.sparks, Exhaust::MOST_SPARKS);
        contacts_.fields(fields);
        shaping_.fields(fields);
        if (fields.format == 1) {
            engine_noise_ = roughness_ = 1;
            place_helipad(USUAL_HELIPAD.x);
            figure_ = {};
            return;
        }
        fields.physics("engine_noise", engine_noise_, 0, 100);
        fields.physics("terrain_roughness", roughness_, 0, 2);
        fields.state("helipad_x", helipad_x_, 0, WIDTH);
        fields.state("helipad_x1", left_flag_, -1e6, 1e6);
        fields.state("helipad_x2", right_flag_, -1e6, 1e6);
        figure_.fields(fields);
    }

    void restored(const World& world, int format) override {
        if (!world.has_figure(3) || world.state->ground_count != SLOPES + 1)
            throw std::invalid_argument("its world is not a lander's");
        if (format == 1) shaping_.previous_parts = potentials(world);
    }

    void progress(Fields& fields) override {
        fields.state("wind_idx", wind_idx_);
        fields.state("torque_idx", torque_idx_);
        contacts_.fields(fields);
        shaping_.fields(fields);
    }

    size_t progress_room() const override { return 64 + motion_room(3, 3, 3 * (SLOPES + 1), 12); }

    void check(Level& level) const override { Moon::check(level); }

    void begin(World world, Random random, const Level& level) override {
        contacts_ = {};
        shaping_ = {};
        exhaust_.sparks.clear();
        place_helipad(Moon::helipad(level).x);
        helipad_y_ = Moon::helipad(level).y;
        if (!v2_) world_gravity = {0, gravity_};
        moon_.draw(random, roughness_, level);
        world.clear(world_gravity);
        moon_.add_to(world);
        figure_.add_to(world, leg_spring_torque_);
        const double push_x = random.uniform(-initial_random_, initial_random_);
        const double push_y = random.uniform(-initial_random_, initial_random_);
        world.apply_force(HULL, {push_x, push_y});
        if (enable_wind_ && !v2_) {
            wind_idx_ = random.integers(-9999, 9999);
            torque_idx_ = random.integers(-9999, 9999);
        }
    }

    void act(World world, const Action& action, Random random) override {
        if (enable_wind_ && !contacts_.feet_down[0] && !contacts_.feet_down[1]) {
            world.apply_force(HULL, {gust(wind_idx_++) * wind_power_, 0});
            world.apply_torque(HULL, gust(torque_idx_++) * turbulence_power_);
        }
        // Drawn whether or not an engine fires.
        const double scatter_a = random.uniform(-1, 1) / SCALE * engine_noise_;
        const double scatter_b = random.uniform(-1, 1) / SCALE * engine_noise_;
        const auto [main, side] = throttles(action);
        if (main == 0 && side == 0) return;

        const BatchBody& hull = world.body(HULL);
        const double x = hull.pose.position.x, y = hull.pose.position.y;
        const double sin = std::sin(double(hull.angle)), cos = std::cos(double(hull.angle));
        if (main != 0) {
            const double reach = main_engine_y_location_ / SCALE + 2 * scatter_a;
            const Point jet{sin * reach - cos * scatter_b, -cos * reach - sin * scatter_b};
            thrust(world, {x + jet.x, y + jet.y}, jet, main_engine_power_, main, 3.5);
        }
        if (side != 0) {
            const double reach = 3 * scatter_b + (side > 0 ? 1 : -1) * side_engine_away_ / SCALE;
            const Point jet{sin * scatter_a - cos * reach, -cos * scatter_a - sin * reach};
            // 17 one way and 14 the other is Gymnasium's, and trained policies depend on it.
            const Point nozzle{x + jet.x - sin * 17 / SCALE,
                               y + jet.y + cos * side_engine_height_ / SCALE};
            thrust(world, nozzle, jet, side_engine_power_, std::abs(side), 0.7);
        }
    }

    bool react(const World& world, const Action& action, Outcome& outcome) override {
        contacts_.follow(world, 1, 2);
        if (!exhaust_.sparks.empty()) exhaust_.advance(moon_, world_gravity.y);
        const std::array<double, 4> parts = potentials(world);
        const auto [left, right] = contacts_.feet_down;
        const double potential = parts[0] + parts[1] + parts[2] + 10 * left + 10 * right;
        const double progress = shaping_.gain(potential, parts, outcome.terms);
        const auto [main, side] = throttles(action);
        outcome.terms[MAIN_ENGINE] -= main * 0.30;
        outcome.terms[SIDE_ENGINE] -= std::abs(side) * 0.03;
        outcome.reward = progress - main * 0.30 - std::abs(side) * 0.03;

        const BatchBody& hull = world.body(HULL);
        if (!hull.awake) outcome.end(AT_REST);
        else if (contacts_.game_over) outcome.end(CRASHED);
        else if (std::abs((hull.pose.position.x - WIDTH / 2) / (WIDTH / 2)) >= 1)
            outcome.end(LEFT_SCREEN);
        if (outcome.terminated) pay_only(outcome, ENDING, hull.awake ? -100 : 100);
        return false;
    }

    void observe(const World& world, void* observation) override {
        float* out = static_cast<float*>(observation);
        for (double reading : instruments(world)) *out++ = float(reading);
    }

private:
    enum { AT_REST, CRASHED, LEFT_SCREEN };
    enum { MAIN_ENGINE = 4, SIDE_ENGINE, ENDING };  // the reward's terms, after the potentials

    struct Throttles {
        double main, side;  // the side's is signed
    };

    void place_helipad(double x) {
        helipad_x_ = x;
        left_flag_ = x - SLOPE_WIDTH;
        right_flag_ = x + SLOPE_WIDTH;
    }

    // For being near, slow, upright and on its legs.
    std::array<double, 4> potentials(const World& world) const {
        const auto [x, y, vx, vy, angle, spin, left, right] = instruments(world);
        return {-100 * std::sqrt(x * x + y * y), -100 * std::sqrt(vx * vx + vy * vy),
                -100 * std::abs(angle), 10 * (left + right)};
    }

    // The wind's strength at a time, between -1 and 1. It never repeats.
    static double gust(int32_t tick) {
        return std::tanh(std::sin(0.02 * tick) + std::sin(PI * 0.01 * tick));
    }

    // Neither engine runs below half power.
    Throttles throttles(const Action& action) const {
        if (!continuous_) {  // nothing, left, main, right
            const int choice = action.choice;
            return {choice == 2 ? 1.0 : 0.0, choice % 2 ? choice - 2.0 : 0.0};
        }
        const auto lever = [&](int index) {
            const double value = std::clamp(action.values[index], -1.0, 1.0);
            return v2_ ? double(float(value)) : value;
        };
        const double main = lever(0), side = lever(1);
        return {main > 0 ? (main + 1.0) * 0.5 : 0, std::abs(side) > 0.5 ? side : 0};
    }

    void thrust(World world, Point nozzle, Point jet, double power, double throttle,
                double spark_density) {
        const Point impulse{jet.x * power * throttle, jet.y * power * throttle};
        world.apply_impulse(HULL, {-impulse.x, -impulse.y}, nozzle);
        if (sparking_) exhaust_.emit(nozzle, impulse, spark_density, throttle);
    }

    std::array<double, 8> instruments(const World& world) const {
        const BatchBody& hull = world.body(HULL);
        return {(hull.pose.position.x - helipad_x_) / (WIDTH / 2),
                (hull.pose.position.y - (helipad_y_ + figure_.leg_down / SCALE)) / (HEIGHT / 2),
                hull.velocity.x * (WIDTH / 2) / FPS,
                hull.velocity.y * (HEIGHT / 2) / FPS,
                hull.angle,
                20.0 * hull.spin / FPS,
                double(contacts_.feet_down[0]),
                double(contacts_.feet_down[1])};
    }

    bool continuous_ = false, sparking_ = false, enable_wind_ = false;
    bool v2_ = false;  // the wind and the world's gravity outlast a reset, and actions are float32
    double main_engine_power_ = 13, side_engine_power_ = 0.6;
    double initial_random_ = 1000, leg_spring_torque_ = 40;
    double side_engine_height_ = 14, side_engine_away_ = 12, main_engine_y_location_ = 4;  // pixels
    double gravity_ = -10, wind_power_ = 15, turbulence_power_ = 1.5;
    double engine_noise_ = 1, helipad_x_ = WIDTH / 2, helipad_y_ = PAD_HEIGHT;
    int32_t wind_idx_ = 0, torque_idx_ = 0;
    GroundContacts contacts_;
    Shaping<4> shaping_;
    Exhaust exhaust_;
    Figure figure_;
    Moon moon_;
    double roughness_ = 1;
    double left_flag_ = WIDTH / 2 - SLOPE_WIDTH, right_flag_ = WIDTH / 2 + SLOPE_WIDTH;
};

}  // namespace leakfree::lunar_lander
