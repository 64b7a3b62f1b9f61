// A random closed track: its centre line, tiles and kerbs. Pure geometry.
//
// Episodes equal Gymnasium's bit for bit, so the order of every sum and product here is fixed.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "leakfree_envs/envs/runner/random.hpp"
#include "leakfree_envs/envs/runner/world.hpp"

namespace leakfree::car_racing {

constexpr double PI = 3.141592653589793;
constexpr double SCALE = 6, PLAYFIELD = 2000 / SCALE;

struct Waypoint {
    using Scalar = double;
    double bearing, heading, x, y;
};

// A tile or a kerb. It lies between its tile's waypoint and the one before.
struct Strip {
    Point corners[4];
};

class Track {
public:
    static constexpr int MAX_TILES = 2500;

    std::vector<Waypoint> centre_line;  // a waypoint for each tile
    double half_width = 0;

    int tiles() const { return int(centre_line.size()); }

    // Draws a new centre line. False if its ends don't meet: then try again.
    bool try_random(Random random) {
        thread_local std::vector<Waypoint> path;
        walk(random_checkpoints(random), path);
        // The last full lap runs between the last two crossings of the start line.
        int crossings[2] = {0, 0};
        for (int k = 1; k < int(path.size()); k++) {
            if (path[k].bearing > START_BEARING && path[k - 1].bearing <= START_BEARING)
                crossings[0] = crossings[1], crossings[1] = k;
        }
        if (crossings[0] == 0) return false;
        const Waypoint &first = path[crossings[0]], &last = path[crossings[1] - 2];
        const double gap_x = std::cos(first.heading) * (first.x - last.x);
        const double gap_y = std::sin(first.heading) * (first.y - last.y);
        if (std::sqrt(gap_x * gap_x + gap_y * gap_y) > TILE_LENGTH) return false;
        centre_line.assign(&first, &last + 1);
        return true;
    }

    // Calls `visit(tile, strip, is_kerb)` for each tile, and then for its kerb if it has one.
    template <class Visit> void for_each_strip(Visit visit) const {
        const std::array<bool, MAX_TILES> kerbed = kerbed_tiles();
        Point back_across = across(at(-1));
        for (int tile = 0; tile < tiles(); tile++) {
            const Waypoint &front = at(tile), &back = at(tile - 1);
            const Point front_across = across(front);
            auto strip = [&](double near, double far) {
                return Strip{{aside(front, front_across, near), aside(front, front_across, far),
                              aside(back, back_across, far), aside(back, back_across, near)}};
            };
            visit(tile, strip(-half_width, half_width), false);
            if (kerbed[tile]) {
                const double outside = -sign(turn(tile));
                visit(tile, strip(outside * half_width, outside * (half_width + KERB_WIDTH)), true);
            }
            back_across = front_across;
        }
    }

private:
    static constexpr double RADIUS = 900 / SCALE, START_RADIUS = 1.5 * RADIUS;
    static constexpr double TILE_LENGTH = 21 / SCALE, KERB_WIDTH = 8 / SCALE;
    static constexpr double MAX_TURN = 0.31;
    static constexpr int CHECKPOINTS = 12, MAX_LAPS = 4;
    static constexpr double START_BEARING = 2 * PI * -0.5 / CHECKPOINTS;
    static constexpr int KERB_RUN = 4;  // tiles in a row that must turn sharply, the same way

    struct Checkpoint {
        double bearing, x, y;
    };
    using Checkpoints = std::array<Checkpoint, CHECKPOINTS>;

    static Checkpoints random_checkpoints(Random random) {
        Checkpoints checkpoints;
        for (int index = 0; index < CHECKPOINTS; index++) {
            const double jitter = random.uniform(0, 2 * PI / CHECKPOINTS);
            double radius = random.uniform(RADIUS / 3, RADIUS);
            double bearing = 2 * PI * index / CHECKPOINTS;
            // The start line lies between the last checkpoint and the first.
            if (index == 0 || index == CHECKPOINTS - 1) radius = START_RADIUS;
            else bearing += jitter;
            checkpoints[index] = {bearing, radius * std::cos(bearing), radius * std::sin(bearing)};
        }
        return checkpoints;
    }

    // Goes round several times in strides of one tile, always turning toward the next checkpoint.
    static void walk(const Checkpoints& checkpoints, std::vector<Waypoint>& path) {
        path.clear();
        path.reserve(MAX_TILES);
        double x = START_RADIUS, y = 0, heading = 0;
        int target = 0, laps = 0;
        bool below_axis = false;
        while (path.size() < MAX_TILES && laps <= MAX_LAPS) {
            double bearing = std::atan2(y, x);
            if (bearing < 0) below_axis = true, bearing += 2 * PI;
            else if (bearing > 0 && below_axis) below_axis = false, laps++;
            while (bearing > checkpoints[target].bearing)
                if (++target == CHECKPOINTS) target = 0, bearing -= 2 * PI;

            const Point right = {std::cos(heading), std::sin(heading)};
            const Checkpoint& goal = checkpoints[target];
            const double offset = (right.x * (goal.x - x) + right.y * (goal.y - y)) * SCALE;
            while (std::abs(heading - bearing) > 1.5 * PI)
                heading += heading > bearing ? -2 * PI : 2 * PI;
            double turned = heading;
            if (std::abs(offset) > 0.3)
                turned -= sign(offset) * std::min(MAX_TURN, std::abs(0.001 * offset));

            x -= right.y * TILE_LENGTH;
            y += right.x * TILE_LENGTH;
            path.push_back({bearing, heading * 0.5 + turned * 0.5, x, y});
            heading = turned;
        }
    }

    std::array<bool, MAX_TILES> kerbed_tiles() const {
        std::array<bool, MAX_TILES> kerbed{};
        for (int tile = 0; tile < tiles(); tile++) {
            double sharp_turns = 0;
            for (int behind = 0; behind < KERB_RUN; behind++)
                if (double by = turn(tile - behind); std::abs(by) > MAX_TURN * 0.2)
                    sharp_turns += sign(by);
            kerbed[tile] = std::abs(sharp_turns) == KERB_RUN;
        }
        // In place and in order: a kerb that wraps past the start spreads once more from there.
        for (int tile = 0; tile < tiles(); tile++)
            for (int behind = 1; kerbed[tile] && behind < KERB_RUN; behind++)
                kerbed[wrapped(tile - behind)] = true;
        return kerbed;
    }

    int wrapped(int tile) const {
        while (tile < 0) tile += tiles();
        return tile;
    }
    const Waypoint& at(int tile) const { return centre_line[wrapped(tile)]; }
    double turn(int tile) const { return at(tile).heading - at(tile - 1).heading; }

    static double sign(double value) { return (value > 0) - (value < 0); }
    static Point across(const Waypoint& at) { return {std::cos(at.heading), std::sin(at.heading)}; }
    static Point aside(const Waypoint& from, Point across, double distance) {
        return {from.x + distance * across.x, from.y + distance * across.y};
    }
};

}  // namespace leakfree::car_racing
