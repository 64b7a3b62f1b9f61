// The convex polygons on a course: the generator's stumps, stairs and pit walls, or a user's.
#pragma once

#include <algorithm>
#include <cmath>

#include "leakfree_envs/envs/runner/task.hpp"

namespace leakfree::bipedal_walker {

struct Block {
    int first, count;  // among the outlines' corners
    float left, right;
};

class Obstacles {
public:
    static constexpr size_t MOST = 256;  // the densest stairs that can be generated have 200
    static constexpr int MOST_CORNERS = BATCH_MAX_CORNERS;

    struct Box {
        using Scalar = double;
        double left, bottom, right, top;
    };

    // These follow from the corners, by `outline`.
    std::vector<Block> blocks;
    std::vector<BatchVec> outlines;  // as Box2D has them: anticlockwise from the bottom right

    void fields(Fields& fields, double furthest) {
        if (fields.format == 1) {
            std::vector<Box> boxes;
            fields.list("blocks", boxes, MOST, -furthest, furthest);
            clear(false);
            for (const Box& box : boxes) add_box(box);
            return;
        }
        fields.list("obstacle_corners", corners_, MOST * MOST_CORNERS, -furthest, furthest);
        fields.list("obstacle_sizes", counts_, MOST, 3, MOST_CORNERS);
    }

    // With room for a usual course, so that a fuller one than the last needs no new memory.
    void clear(bool with_room) {
        const size_t room = with_room ? 48 : 0;
        corners_.clear(), counts_.clear();
        corners_.reserve(4 * room), counts_.reserve(room);
        outlines.reserve(4 * room), blocks.reserve(room);
    }

    void add_box(const Box& box) {
        const auto [left, bottom, right, top] = box;
        corners_.insert(corners_.end(),
                        {{right, bottom}, {right, top}, {left, top}, {left, bottom}});
        counts_.push_back(4);
    }

    void replace(const LevelPart& part) {
        corners_.clear();
        for (size_t i = 0; i < part.point_count(); ++i) corners_.push_back(part.point(i));
        counts_ = part.corner_counts;
    }

    void outline() {
        blocks.clear(), outlines.clear();
        for (const Point corner : corners_) outlines.push_back(single(corner));
        size_t first = 0;
        for (const int count : counts_) {
            if (first + count > outlines.size()) break;
            BatchVec *start = &outlines[first], *end = start + count;
            if (doubled_area(&corners_[first], count) < 0) std::reverse(start, end);
            const auto [leftmost, rightmost] = std::minmax_element(start, end, is_left_of);
            blocks.push_back({int(first), count, leftmost->x, rightmost->x});
            std::rotate(start, rightmost, end);
            first += count;
        }
        if (blocks.size() != counts_.size() || first != corners_.size())
            throw std::invalid_argument("its obstacles don't match their corners");
    }

    // Drops the corners that are none, such as a last one that repeats the first.
    static void check(LevelPart& part, double furthest) {
        if (part.corner_counts.size() > MOST)
            refuse("there may be %d obstacles, not %d", int(MOST), int(part.corner_counts.size()));
        LevelPart tidy{part.given, {}, {}};
        std::vector<Point> corners;
        size_t next = 0;
        for (const int count : part.corner_counts) {
            const int index = int(tidy.corner_counts.size());
            corners.clear();
            for (int i = 0; i < count; ++i) corners.push_back(part.point(next++));
            for (const auto [x, y] : corners)
                if (!(std::abs(x) <= furthest && std::abs(y) <= furthest))
                    refuse("obstacles[%d] has a corner at (%g, %g): each number must be finite, "
                           "and at most %g in size", index, x, y, furthest);
            drop_false_corners(corners);
            if (const char* fault = fault_of(corners)) refuse("obstacles[%d] %s", index, fault);
            for (const auto [x, y] : corners) tidy.numbers.insert(tidy.numbers.end(), {x, y});
            tidy.corner_counts.push_back(int32_t(corners.size()));
        }
        part = std::move(tidy);
    }

private:
    static constexpr double IN_LINE = 1e-4;  // metres

    static bool is_left_of(BatchVec a, BatchVec b) {
        return a.x < b.x || (a.x == b.x && a.y > b.y);
    }

    // Positive if `c` is to the left of the way from `a` to `b`.
    static double turn(Point a, Point b, Point c) {
        return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
    }

    static double doubled_area(const Point* corners, size_t count) {
        double sum = 0;
        for (size_t i = 2; i < count; ++i) sum += turn(corners[0], corners[i - 1], corners[i]);
        return sum;
    }

    static void drop_false_corners(std::vector<Point>& corners) {
        for (size_t i = corners.size(); i-- > 0 && corners.size() > 2;) {
            const size_t count = corners.size();
            const Point a = corners[(i + count - 1) % count], b = corners[i];
            const Point c = corners[(i + 1) % count];
            const double span = std::sqrt((c.x - a.x) * (c.x - a.x) + (c.y - a.y) * (c.y - a.y));
            const double onward = (b.x - a.x) * (c.x - b.x) + (b.y - a.y) * (c.y - b.y);
            if (std::abs(turn(a, b, c)) <= IN_LINE * span && onward >= -IN_LINE * span)
                corners.erase(corners.begin() + ptrdiff_t(i));
        }
    }

    // Box2D finds a polygon's hull and centroid in single precision, which the last two limits
    // leave room for.
    static const char* fault_of(std::vector<Point> corners) {
        static_assert(MOST_CORNERS == 16);
        const size_t count = corners.size();
        if (count < 3) return "has no area: it needs 3 corners that are not in line";
        if (count > MOST_CORNERS) return "has more than 16 corners";
        Point low = corners[0], high = low;
        for (Point& corner : corners) {
            const volatile float x = float(corner.x), y = float(corner.y);
            corner = {x, y};
            low = {std::min(low.x, corner.x), std::min(low.y, corner.y)};
            high = {std::max(high.x, corner.x), std::max(high.y, corner.y)};
        }
        const double area = doubled_area(corners.data(), count) / 2, winding = area < 0 ? -1 : 1;
        double slightest = DBL_MAX;
        for (size_t i = 0; i < count; ++i)
            for (size_t j = 2; j < count; ++j)
                slightest = std::min(slightest, winding * turn(corners[i], corners[(i + 1) % count],
                                                               corners[(i + j) % count]));
        if (slightest <= 0) return "is not convex, or its corners are not in order around it";
        const double width = high.x - low.x, height = high.y - low.y;
        if (slightest <= 2e-6 * (width * width + height * height))
            return "is too thin, or has too slight a corner, for its size: split it";
        const double reach = std::max(-low.x, high.x) * std::max(-low.y, high.y);
        if (winding * area < 1e-4 + 1e-7 * count * reach)
            return "is too small for single precision";
        return nullptr;
    }

    std::vector<Point> corners_;
    std::vector<int32_t> counts_;
};

}  // namespace leakfree::bipedal_walker
