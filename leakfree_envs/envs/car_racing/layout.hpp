// Where a track's centre line comes from: a random walk past checkpoints, or a user's points.
//
// Episodes equal Gymnasium's bit for bit, so the order of every sum and product here is fixed.
#pragma once

#include "leakfree_envs/envs/car_racing/track.hpp"
#include "leakfree_envs/envs/runner/task.hpp"

namespace leakfree::car_racing {

using Line = std::vector<Waypoint>;

constexpr double TILE_LENGTH = 21 / SCALE;

// What the generator draws from. Within these limits, a track closes in a few dozen tries.
struct Layout {
    static constexpr int MOST_CHECKPOINTS = 24;

    double radius = 900 / SCALE, turn_rate = 0.31;
    int32_t checkpoints = 12;

    void fields(Fields& fields) {
        fields.physics("track_rad", radius, 60, 180);
        fields.physics("track_turn_rate", turn_rate, 0.2, 1);
        fields.physics("track_checkpoints", checkpoints, 4, MOST_CHECKPOINTS);
    }

    double sharp_turn() const { return turn_rate * 0.2; }
    double start_radius() const { return 1.5 * radius; }
    double start_bearing() const { return 2 * PI * -0.5 / checkpoints; }
    double bearing_of(int checkpoint) const { return 2 * PI * checkpoint / checkpoints; }
};

// The same direction, within three quarters of a turn of a bearing.
inline double unwound(double heading, double bearing) {
    while (std::abs(heading - bearing) > 1.5 * PI) heading += heading > bearing ? -2 * PI : 2 * PI;
    return heading;
}

struct Checkpoint {
    double bearing, x, y;
};
using Checkpoints = std::array<Checkpoint, Layout::MOST_CHECKPOINTS>;

inline Checkpoints random_checkpoints(Random random, const Layout& layout) {
    Checkpoints checkpoints{};
    for (int index = 0; index < layout.checkpoints; index++) {
        const double jitter = random.uniform(0, 2 * PI / layout.checkpoints);
        double radius = random.uniform(layout.radius / 3, layout.radius);
        double bearing = layout.bearing_of(index);
        // The start line lies between the last checkpoint and the first.
        if (index == 0 || index == layout.checkpoints - 1) radius = layout.start_radius();
        else bearing += jitter;
        checkpoints[index] = {bearing, radius * std::cos(bearing), radius * std::sin(bearing)};
    }
    return checkpoints;
}

// Goes round several times in strides of one tile, always turning toward the next checkpoint.
inline void walk(const Checkpoints& checkpoints, const Layout& layout, Line& path) {
    constexpr int MAX_LAPS = 4;
    path.clear();
    path.reserve(Track::MAX_TILES);
    double x = layout.start_radius(), y = 0, heading = 0;
    int target = 0, laps = 0;
    bool below_axis = false;
    while (path.size() < Track::MAX_TILES && laps <= MAX_LAPS) {
        double bearing = std::atan2(y, x);
        if (bearing < 0) below_axis = true, bearing += 2 * PI;
        else if (bearing > 0 && below_axis) below_axis = false, laps++;
        while (bearing > checkpoints[target].bearing)
            if (++target == layout.checkpoints) target = 0, bearing -= 2 * PI;

        const Point right = {std::cos(heading), std::sin(heading)};
        const Checkpoint& goal = checkpoints[target];
        const double offset = (right.x * (goal.x - x) + right.y * (goal.y - y)) * SCALE;
        double turned = heading = unwound(heading, bearing);
        if (std::abs(offset) > 0.3)
            turned -= sign(offset) * std::min(layout.turn_rate, std::abs(0.001 * offset));

        x -= right.y * TILE_LENGTH;
        y += right.x * TILE_LENGTH;
        path.push_back({bearing, heading * 0.5 + turned * 0.5, x, y});
        heading = turned;
    }
}

// Takes the lap between the walk's last two crossings of the start line, if its ends meet.
inline bool take_lap(const Line& path, double start_bearing, Line& line) {
    int crossings[2] = {0, 0};
    for (int k = 1; k < int(path.size()); k++) {
        if (path[k].bearing > start_bearing && path[k - 1].bearing <= start_bearing)
            crossings[0] = crossings[1], crossings[1] = k;
    }
    if (crossings[0] == 0 || crossings[1] - crossings[0] < 4) return false;
    const Waypoint &first = path[crossings[0]], &last = path[crossings[1] - 2];
    const double gap_x = std::cos(first.heading) * (first.x - last.x);
    const double gap_y = std::sin(first.heading) * (first.y - last.y);
    if (std::sqrt(gap_x * gap_x + gap_y * gap_y) > TILE_LENGTH) return false;
    line.assign(&first, &last + 1);
    return true;
}

// Gives how many tries failed first.
inline int draw_track(Random random, const Layout& layout, Line& line) {
    constexpr int MOST_TRIES = 2000;
    thread_local Line path;
    for (int failures = 0; failures < MOST_TRIES; failures++) {
        walk(random_checkpoints(random, layout), layout, path);
        if (take_lap(path, layout.start_bearing(), line)) return failures;
    }
    refuse("no track closed in %d tries: change track_rad, track_turn_rate or track_checkpoints",
           MOST_TRIES);
}

// The parts of a level. A generated line's first and last headings come from strides that aren't in
// it, so SEAM says how far each is turned from the heading that its neighbours give.
enum { POINTS, SEAM };

inline double heading_between(Point from, Point to) {
    return std::atan2(from.x - to.x, to.y - from.y);
}

inline double turn_at(Point before, Point here, Point after) {
    return std::remainder(heading_between(here, after) - heading_between(before, here), 2 * PI);
}

inline double heading_at(Point before, Point here, Point after) {
    return heading_between(before, here) + turn_at(before, here, after) / 2;
}

inline std::array<double, 2> seam_of(const Line& line) {
    const auto at = [&](size_t index) {
        const Waypoint& waypoint = line[index % line.size()];
        return Point{waypoint.x, waypoint.y};
    };
    const auto skew = [&](size_t index) {
        const double plain = heading_at(at(index + line.size() - 1), at(index), at(index + 1));
        return std::remainder(line[index].heading - plain, 2 * PI);
    };
    return {skew(0), skew(line.size() - 1)};
}

// A point near which a car would be beside more tiles than a figure may be, or -1.
inline int crowded_point(const LevelPart& points) {
    constexpr double REACH = 24;  // metres: of the widest tile and the largest car, with a margin
    constexpr size_t MOST = 256, STRIDE = 8;  // tiles, each paired with a car's 8 fixtures
    const size_t count = points.point_count();
    for (size_t i = 0; i < count; i += STRIDE) {
        size_t near = 0;
        for (size_t j = 0; j < count; j++)
            near += std::abs(points.point(j).x - points.point(i).x) < REACH &&
                    std::abs(points.point(j).y - points.point(i).y) < REACH;
        if (near > MOST) return int(i);
    }
    return -1;
}

// Drops a last point that repeats the first, as one that closes a loop does. A generated line may
// have any join between its ends, so one with a seam needs only a tile there.
inline void check_track(Level& level) {
    constexpr double SHORTEST = 0.5, SHARPEST = 0.75 * PI;  // past these, tiles crowd or go flat
    LevelPart &points = level[POINTS], &seam = level[SEAM];
    if (!points.given && seam.given) refuse("%s belongs to points, which are missing", "seam");
    if (!points.given) return;
    require_within("seam", seam.numbers, -PI, PI);
    require_within("points", points.numbers, -PLAYFIELD, PLAYFIELD, 2);
    int count = int(points.point_count());
    const auto at = [&](int index) { return points.point((index + count) % count); };
    const auto gap = [&](int index) {
        return std::hypot(at(index + 1).x - at(index).x, at(index + 1).y - at(index).y);
    };
    const auto turn = [&](int index) { return turn_at(at(index - 1), at(index), at(index + 1)); };
    if (count > 1 && gap(-1) < (seam.given ? 0.01 : SHORTEST)) points.numbers.resize(2 * --count);
    if (count < 3 || count > Track::MAX_TILES)
        refuse("there must be 3 to %d points, not %d", Track::MAX_TILES, count);
    for (int i = 0; i < count - seam.given; i++)
        if (gap(i) < SHORTEST)
            refuse("points[%d] is %g m from the next, and must be at least %g m", i, gap(i),
                   SHORTEST);
    for (int i = seam.given; i < count - seam.given; i++)
        if (std::abs(turn(i)) > SHARPEST)
            refuse("the line turns back on itself at points[%d]: it must be a loop, in order, "
                   "with no turn of over 135 degrees", i);
    if (const int crowd = crowded_point(points); crowd >= 0)
        refuse("the line passes too often by points[%d]: it must be one lap", crowd);
    if (seam.given && gap(-1) * std::max(std::abs(std::cos(turn(0) / 2 + seam.numbers[0])),
                                         std::abs(std::cos(turn(-1) / 2 - seam.numbers[1]))) < 1e-3)
        refuse("%s leaves the first tile no area: leave it out", "seam");
}

// Replaces a generated line, unless the level is that line: then only it has the last bits.
inline void follow_level(const Level& level, const Layout& layout, Line& line) {
    const LevelPart &points = level[POINTS], &seam = level[SEAM];
    const size_t count = points.point_count();
    bool same = count == line.size();
    for (size_t i = 0; i < count && same; i++)
        same = line[i].x == points.point(i).x && line[i].y == points.point(i).y;
    for (size_t end = 0; end < seam.numbers.size() && same; end++)
        same = std::abs(seam_of(line)[end] - seam.numbers[end]) < 1e-11;
    if (same) return;

    line.resize(count);
    for (size_t i = 0; i < count; i++) {
        // As in a walk, which also decides where the kerbs are.
        const Point before = points.point((i + count - 1) % count), here = points.point(i);
        double bearing = std::atan2(before.y, before.x);
        if (bearing < 0) bearing += 2 * PI;
        if (bearing > layout.bearing_of(layout.checkpoints - 1)) bearing -= 2 * PI;
        const double onward = i > 0 ? line[i - 1].heading : 0;
        const double heading = heading_at(before, here, points.point((i + 1) % count));
        line[i] = {bearing, unwound(onward + std::remainder(heading - onward, 2 * PI), bearing),
                   here.x, here.y};
    }
    if (!seam.given) return;
    line.front().heading += seam.numbers[0];
    line.back().heading += seam.numbers[1];
}

}  // namespace leakfree::car_racing
