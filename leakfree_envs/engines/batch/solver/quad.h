// Four floats side by side, for the corners of one polygon. Each rounds as a float would.
#pragma once

#include <array>

#include "algebra.h"

namespace batch {

struct Quad {
#ifdef __GNUC__
    typedef float Floats __attribute__((vector_size(16)));
    Floats each;
#define BATCH_EACH(expression) \
    const auto x = a.each, y = b.each; \
    return {expression};
#else
    using Floats = std::array<float, 4>;
    Floats each;
#define BATCH_EACH(expression)                    \
    Quad result;                                  \
    for (int i = 0; i < 4; ++i) {                 \
        const float x = a.each[i], y = b.each[i]; \
        result.each[i] = expression;              \
    }                                             \
    return result;
#endif

    friend Quad operator+(Quad a, Quad b) { BATCH_EACH(x + y) }
    friend Quad operator-(Quad a, Quad b) { BATCH_EACH(x - y) }
    friend Quad operator*(Quad a, Quad b) { BATCH_EACH(x * y) }
    friend Quad lesser(Quad a, Quad b) { BATCH_EACH(x < y ? x : y) }
    friend Quad greater(Quad a, Quad b) { BATCH_EACH(x > y ? x : y) }
#undef BATCH_EACH
};

namespace {

BATCH_INLINE Quad spread(float value) { return {Quad::Floats{value, value, value, value}}; }
BATCH_INLINE Two<Quad> spread(Vec v) { return {spread(v.x), spread(v.y)}; }
BATCH_INLINE Frame<Quad> spread(const Pose& pose) {
    return {spread(pose.position), spread(pose.sin), spread(pose.cos)};
}

BATCH_INLINE float least(Quad q) {
    return lesser(lesser(q.each[0], q.each[1]), lesser(q.each[2], q.each[3]));
}
BATCH_INLINE float most(Quad q) {
    return greater(greater(q.each[0], q.each[1]), greater(q.each[2], q.each[3]));
}

}  // namespace
}  // namespace batch
