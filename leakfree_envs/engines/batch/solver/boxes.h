// Upright boxes, and a list of them that is searched four at a time.
#pragma once

#include <vector>

#include "shapes.h"

namespace batch {

// Its high corner is kept negated, so that all four sides are compared and moved alike.
struct Box {
    Quad sides;

    static Box between(Vec low, Vec high) { return {Quad{low.x, low.y, -high.x, -high.y}}; }
    Vec low() const { return {sides[0], sides[1]}; }
    Vec high() const { return {-sides[2], -sides[3]}; }

    bool is_empty() const { return sides[0] > -sides[2]; }
    bool overlaps(const Box& other) const {
        return quad_bits(sides <= -mix<2, 3, 0, 1>(other.sides, other.sides)) == 15;
    }
    bool contains(const Box& other) const { return quad_bits(sides <= other.sides) == 15; }
    Box joined(const Box& other) const { return {lesser(sides, other.sides)}; }
    Box grown(float margin) const { return {sides - margin}; }
    Box stretched(Vec by) const { return {sides + lesser(between(by, by).sides, spread(0.0f))}; }
    // The largest coordinate.
    float extent() const { return -least(sides)[0]; }
};

constexpr Box EMPTY_BOX = {Quad{FLT_MAX, FLT_MAX, FLT_MAX, FLT_MAX}};

struct FourBoxes {
    Two<Quad> low = spread(Vec{FLT_MAX, FLT_MAX}), high = -low;

    BATCH_INLINE void include(Two<Quad> points) {
        low = {lesser(low.x, points.x), lesser(low.y, points.y)};
        high = {greater(high.x, points.x), greater(high.y, points.y)};
    }
    BATCH_INLINE Box joined() const {
        const Quad lows = lesser(mix<0, 4, 1, 5>(low.x, low.y), mix<2, 6, 3, 7>(low.x, low.y));
        const Quad highs =
            -greater(mix<0, 4, 1, 5>(high.x, high.y), mix<2, 6, 3, 7>(high.x, high.y));
        return {lesser(mix<0, 1, 4, 5>(lows, highs), mix<2, 3, 6, 7>(lows, highs))};
    }
    BATCH_INLINE unsigned overlapping(const FourBoxes& other) const {
        return quad_bits((low.x <= other.high.x) & (other.low.x <= high.x) &
                         (low.y <= other.high.y) & (other.low.y <= high.y));
    }
    Box at(int i) const {
        return {Quad{low.x[i], low.y[i], high.x[i], high.y[i]} * Quad{1, 1, -1, -1}};
    }
    void set(int i, const Box& box) {
        const Vec from = box.low(), to = box.high();
        low.x[i] = from.x, low.y[i] = from.y, high.x[i] = to.x, high.y[i] = to.y;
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
    Box operator[](unsigned i) const { return each[i / 4].at(i & 3); }

    void clear() { count = 0, each.clear(), districts.clear(); }
    // A box may later be set only within its `range`.
    void add(const Box& box, const Box& range) {
        if (count % 4 == 0) each.emplace_back();
        if (count % (4 * DISTRICT) == 0) districts.emplace_back();
        const int district = count / DISTRICT & 3;
        districts.back().set(district, districts.back().at(district).joined(range));
        set(count++, box);
    }
    void set(unsigned i, const Box& box) { each[i / 4].set(i & 3, box); }

    // Calls visit(district, bits) with a bit for each of its boxes that overlaps `box`.
    template <class Visit> BATCH_INLINE void near(const Box& box, Visit visit) const {
        const FourBoxes sought = {spread(box.low()), spread(box.high())};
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
