// The engines' sparks. They fly and bounce outside the world, so they cannot change an episode.
#pragma once

#include <cmath>

#include "leakfree_envs/envs/lunar_lander/moon.hpp"

namespace leakfree::lunar_lander {

constexpr double PI = 3.141592653589793;
constexpr double SPARK_RADIUS = 2 / SCALE;

struct Spark {
    using Scalar = double;
    double x, y, heat, vx, vy;
};

class Exhaust {
public:
    static constexpr size_t MOST_SPARKS = 16;  // two engines, and a spark lasts seven steps
    std::vector<Spark> sparks;                 // oldest first

    void emit(Point nozzle, Point impulse, double density, double heat) {
        const double mass = density * PI * SPARK_RADIUS * SPARK_RADIUS;
        if (sparks.size() < MOST_SPARKS)
            sparks.push_back({nozzle.x, nozzle.y, heat, impulse.x / mass, impulse.y / mass});
    }

    void advance(const Moon& moon, double gravity) {
        for (Spark& spark : sparks) {
            fly(spark, moon, gravity);
            spark.heat -= COOLING;
        }
        const auto glowing = [](const Spark& spark) { return spark.heat >= 0; };
        sparks.erase(sparks.begin(), std::find_if(sparks.begin(), sparks.end(), glowing));
    }

private:
    static constexpr double COOLING = 0.15;  // per step
    static constexpr double BOUNCE = 0.3, TOP_SPEED = 2 / TIME_STEP;

    static void fly(Spark& spark, const Moon& moon, double gravity) {
        spark.vy += gravity * TIME_STEP;
        const double slowing = std::max(1.0, std::hypot(spark.vx, spark.vy) / TOP_SPEED);
        spark.vx /= slowing;
        spark.vy /= slowing;
        spark.x += spark.vx * TIME_STEP;
        spark.y += spark.vy * TIME_STEP;
        if (!(0 <= spark.x && spark.x < WIDTH)) return;

        const int slope = int(spark.x / SLOPE_WIDTH);
        const Point left = moon.skyline[slope];
        const double rise = moon.skyline[slope + 1].y - left.y;
        const double length = std::hypot(SLOPE_WIDTH, rise);
        const Point up{-rise / length, SLOPE_WIDTH / length};
        const double depth = SPARK_RADIUS - (spark.x - left.x) * up.x - (spark.y - left.y) * up.y;
        const double closing = -(spark.vx * up.x + spark.vy * up.y);
        if (depth <= 0 || closing <= 0) return;
        spark.x += up.x * depth;
        spark.y += up.y * depth;
        spark.vx += up.x * (1 + BOUNCE) * closing;
        spark.vy += up.y * (1 + BOUNCE) * closing;
    }
};

}  // namespace leakfree::lunar_lander
