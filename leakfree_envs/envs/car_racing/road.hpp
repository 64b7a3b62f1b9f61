// One episode's road: its tiles as sensors and as paint, and which of them the wheels have reached.
#pragma once

#include <stdexcept>
#include <utility>

#include "leakfree_envs/envs/car_racing/scenery.hpp"

namespace leakfree::car_racing {

class Road {
public:
    Track track;
    Paving paving;  // each tile, followed by its kerb if it has one
    std::vector<int32_t> polygon_of_tile;

    void fields(Fields& fields) {
        static constexpr const char* UNDER[] = {"under_0", "under_1", "under_2", "under_3"};
        fields.list("centre_line", track.centre_line, Track::MAX_TILES, -1e5, 1e5);
        fields.state("half_width", track.half_width, 0, 1e5);
        fields.list("tile_colors", tile_colors_, Track::MAX_TILES);
        fields.list("road_friction", friction_, Track::MAX_TILES, -1e3, 1e3);
        fields.list("road_visited", visited_, Track::MAX_TILES, 0, 1);
        for (int wheel = 0; wheel < WHEELS; wheel++)
            fields.list(UNDER[wheel], under_[wheel], Track::MAX_TILES, 0, Track::MAX_TILES - 1);
    }

    void progress(Fields& fields) {
        fields.items("paint", paving.colors);
        fields.items("road_visited", visited_, 0, 1);
        for (auto& tiles : under_)
            fields.list("under", tiles, Track::MAX_TILES, 0, track.tiles() - 1);
    }

    // Room for nearly any track, so that a longer one than the last needs no new memory.
    void reserve() {
        constexpr size_t TILES = 512;
        track.centre_line.reserve(TILES);
        tile_colors_.reserve(TILES), friction_.reserve(TILES), visited_.reserve(TILES);
        polygon_of_tile.reserve(TILES);
        paving.points.reserve(5 * TILES), paving.colors.reserve(2 * TILES);
        paving.bounds.groups.reserve(2 * TILES / drawing::Bounds::GROUP);
        for (auto& tiles : under_) tiles.reserve(16);
    }

    // Lays the track's tiles in an empty world.
    void lay(World world, const Rgb& color) {
        tile_colors_.clear();
        for (int tile = 0; tile < track.tiles(); tile++) {
            const double tint = 0.01 * (tile % 3) * 255;
            tile_colors_.push_back({color[0] + tint, color[1] + tint, color[2] + tint});
        }
        friction_.assign(track.tiles(), 1);
        visited_.assign(track.tiles(), false);
        for (auto& tiles : under_) tiles.clear();
        world.add_ground_body();  // sensors push nothing, so they can share one
        pave([&](const Strip& tile) { world.add_sensor(tile.corners); });
    }

    void restored(const World& world) {
        const size_t tiles = track.tiles();
        bool fits = tiles > 0 && tiles == size_t(world.state->ground_count) &&
                    tiles == tile_colors_.size() && tiles == friction_.size() &&
                    tiles == visited_.size();
        for (const auto& under : under_)
            for (size_t tile : under) fits &= tile < tiles;
        if (!fits) throw std::invalid_argument("its tiles don't match its track");
        pave([](const Strip&) {});
    }

    bool on_grass(int wheel) const { return under_[wheel].empty(); }

    // The most that a tile under the wheel offers.
    double friction(int wheel) const {
        double most = 0;
        for (int tile : under_[wheel]) most = std::max(most, friction_[tile]);
        return most;
    }

    // Notes a contact. True if it is a wheel's first with its tile. Any contact, even the hull's,
    // gives the tile the road's plain `color`.
    bool touch(const BatchEvent& event, const Rgb& color) {
        const int tile = event.ground;
        tile_colors_[tile] = color;
        paving.colors[polygon_of_tile[tile]] = truncated(color);
        if (event.body == HULL) return false;
        std::vector<int32_t>& under = under_[event.body - FIRST_WHEEL];
        under.erase(std::remove(under.begin(), under.end(), tile), under.end());
        if (!event.began) return false;
        under.insert(std::lower_bound(under.begin(), under.end(), tile), tile);
        return !std::exchange(visited_[tile], true);
    }

private:
    template <class OnTile> void pave(OnTile on_tile) {
        constexpr drawing::Color KERB_COLORS[] = {{255, 255, 255}, {255, 0, 0}};
        paving.points.clear(), paving.colors.clear(), polygon_of_tile.clear();
        track.for_each_strip([&](int tile, const Strip& strip, bool is_kerb) {
            if (!is_kerb) {
                on_tile(strip);
                polygon_of_tile.push_back(paving.colors.size());
            }
            for (auto [x, y] : strip.corners) paving.points.push_back({x, y});
            paving.colors.push_back(is_kerb ? KERB_COLORS[tile % 2]
                                            : truncated(tile_colors_[tile]));
        });
        paving.bounds.measure(paving.points.data(), paving.colors.size(), 4);
    }

    std::vector<Rgb> tile_colors_;
    std::vector<double> friction_;
    std::vector<uint8_t> visited_;
    EachWheel<std::vector<int32_t>> under_;  // the tiles that each wheel is on, in order
};

}  // namespace leakfree::car_racing
