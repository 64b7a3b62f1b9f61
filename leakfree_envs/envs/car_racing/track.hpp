// A closed track: its centre line, tiles and kerbs. Pure geometry.
//
// Episodes equal Gymnasium's bit for bit, so the order of every sum and product here is fixed.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "leakfree_envs/envs/runner/world.hpp"

namespace leakfree::car_racing {

constexpr double PI = 3.141592653589793;
constexpr double SCALE = 6, PLAYFIELD = 2000 / SCALE;

inline double sign(double value) { return (value > 0) - (value < 0); }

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
    double sharp_turn = 0;  // from one tile to the next, for a kerb

    int tiles() const { return int(centre_line.size()); }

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
    static constexpr double KERB_WIDTH = 8 / SCALE;
    static constexpr int KERB_RUN = 4;  // tiles in a row that must turn sharply, the same way

    std::array<bool, MAX_TILES> kerbed_tiles() const {
        std::array<bool, MAX_TILES> kerbed{};
        for (int tile = 0; tile < tiles(); tile++) {
            double sharp_turns = 0;
            for (int behind = 0; behind < KERB_RUN; behind++)
                if (double by = turn(tile - behind); std::abs(by) > sharp_turn)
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

    static Point across(const Waypoint& at) { return {std::cos(at.heading), std::sin(at.heading)}; }
    static Point aside(const Waypoint& from, Point across, double distance) {
        return {from.x + distance * across.x, from.y + distance * across.y};
    }
};

}  // namespace leakfree::car_racing
