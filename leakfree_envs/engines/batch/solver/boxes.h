// Upright boxes, and a list of them that is searched four at a time.
#pragma once

#include <vector>

#include "shapes.h"

namespace batch {

struct Box {
    Vec low, high;

    bool overlaps(const Box& other) const {
        return (low.x <= other.high.x) & (other.low.x <= high.x) & (low.y <= other.high.y) &
               (other.low.y <= high.y);
    }
    bool contains(const Box& other) const {
        return (low.x <= other.low.x) & (low.y <= other.low.y) & (other.high.x <= high.x) &
               (other.high.y <= high.y);
    }
    Box joined(const Box& other) const {
        return {{lesser(low.x, other.low.x), lesser(low.y, other.low.y)},
                {greater(high.x, other.high.x), greater(high.y, other.high.y)}};
    }
    Box grown(float margin) const {
        return {low - Vec{margin, margin}, high + Vec{margin, margin}};
    }
    // The largest coordinate.
    float extent() const { return greater(greater(-low.x, high.x), greater(-low.y, high.y)); }
};

constexpr Box EMPTY_BOX = {{FLT_MAX, FLT_MAX}, {-FLT_MAX, -FLT_MAX}};

struct FourBoxes {
    Two<Quad> low = spread(EMPTY_BOX.low), high = spread(EMPTY_BOX.high);

    BATCH_INLINE void include(Two<Quad> points) {
        low = {lesser(low.x, points.x), lesser(low.y, points.y)};
        high = {greater(high.x, points.x), greater(high.y, points.y)};
    }
    BATCH_INLINE Box joined() const {
        Quad sides[4] = {low.x, low.y, -high.x, -high.y};
        transpose(sides);
        const Quad all = lesser(lesser(sides[0], sides[1]), lesser(sides[2], sides[3]));
        return {{all[0], all[1]}, {-all[2], -all[3]}};
    }
    BATCH_INLINE unsigned overlapping(const FourBoxes& other) const {
        return quad_bits((low.x <= other.high.x) & (other.low.x <= high.x) &
                         (low.y <= other.high.y) & (other.low.y <= high.y));
    }
    Box at(int i) const { return {{low.x[i], low.y[i]}, {high.x[i], high.y[i]}}; }
    void set(int i, const Box& box) {
        low.x[i] = box.low.x, low.y[i] = box.low.y, high.x[i] = box.high.x, high.y[i] = box.high.y;
    }
};

// Around the corners, without the radius.
template <class AnyPose> inline Box box_around(const Shape& shape, const AnyPose& pose) {
    FourBoxes boxes;
    for (int i = 0; i < shape.four_count(); ++i) {
        boxes.include(to_world(spread(pose), shape.fours[i].corners));
    }
    return boxes.joined();
}

// Each run of 16 is a district. Ground is mostly laid from end to end, so districts are small.
class Boxes {
  public:
    static constexpr int DISTRICT = 16;
    std::vector<FourBoxes> each, districts;

    int district_count() const { return (count + DISTRICT - 1) / DISTRICT; }
    Box operator[](int i) const { return each[i / 4].at(i & 3); }

    void clear() { count = 0, each.clear(), districts.clear(); }
    void add(const Box& box) {
        if (count % 4 == 0) each.emplace_back();
        if (count % (4 * DISTRICT) == 0) districts.emplace_back();
        set(count++, box);
    }
    // Its district never shrinks, which costs only time.
    void set(int i, const Box& box) {
        each[i / 4].set(i & 3, box);
        FourBoxes& around = districts[i / (4 * DISTRICT)];
        around.set(i / DISTRICT & 3, around.at(i / DISTRICT & 3).joined(box));
    }

    // Calls visit(district, bits) with a bit for each of its boxes that overlaps `box`.
    template <class Visit> BATCH_INLINE void near(const Box& box, Visit visit) const {
        const FourBoxes sought = {spread(box.low), spread(box.high)};
        const int fours = int(each.size());
        for (int first = 0; 4 * first < fours; first += 4) {
            for (unsigned hits = districts[first / 4].overlapping(sought); hits; hits &= hits - 1) {
                const int district = first + __builtin_ctz(hits);
                unsigned bits = 0;
                for (int i = 0; i < 4 && 4 * district + i < fours; ++i) {
                    bits |= each[4 * district + i].overlapping(sought) << 4 * i;
                }
                // A box without bounds overlaps even the spare places.
                const int left = count - DISTRICT * district;
                if (left < DISTRICT) bits &= left > 0 ? (1u << left) - 1 : 0;
                if (bits) visit(district, bits);
            }
        }
    }

  private:
    int count = 0;
};

}  // namespace batch
