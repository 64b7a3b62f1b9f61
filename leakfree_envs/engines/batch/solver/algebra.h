// Plane geometry for one number or for lanes of them. The order of every operation is Box2D's.
//
// All of it has internal linkage, so that each width compiles its own copy for its own CPU.
#pragma once

#include <cmath>

#include "../engine.h"
#include "constants.h"

#define BATCH_INLINED __attribute__((always_inline))  // for a lambda
#define BATCH_INLINE inline BATCH_INLINED

namespace batch {

template <class T> using Two = BatchPair<T>;
using Vec = BatchVec;
using Pose = BatchPose;

// Four floats side by side, such as a shape's corners. Each rounds as a float would.
typedef float Quad __attribute__((vector_size(16)));
typedef int QuadMask __attribute__((vector_size(16)));

constexpr Pose AT_ORIGIN = {{0, 0}, 0, 1};

namespace {

// One number has the vocabulary of lanes (lanes.h), so that one source serves both.
BATCH_INLINE float lesser(float a, float b) { return a < b ? a : b; }
BATCH_INLINE float greater(float a, float b) { return a > b ? a : b; }
BATCH_INLINE float choose(bool condition, float a, float b) { return condition ? a : b; }
BATCH_INLINE float root(float value) { return std::sqrt(value); }
BATCH_INLINE bool all(bool condition) { return condition; }
BATCH_INLINE bool any(bool condition) { return condition; }

#ifdef __SSE2__  // beside a constant, GCC would take four instructions for each
BATCH_INLINE Quad lesser(Quad a, Quad b) { return __builtin_ia32_minps(a, b); }
BATCH_INLINE Quad greater(Quad a, Quad b) { return __builtin_ia32_maxps(a, b); }
#else
BATCH_INLINE Quad lesser(Quad a, Quad b) { return a < b ? a : b; }
BATCH_INLINE Quad greater(Quad a, Quad b) { return a > b ? a : b; }
#endif
BATCH_INLINE Quad choose(QuadMask condition, Quad a, Quad b) { return condition ? a : b; }
BATCH_INLINE Quad root(Quad q) {
#ifdef __SSE2__
    return __builtin_ia32_sqrtps(q);
#else
    return Quad{root(q[0]), root(q[1]), root(q[2]), root(q[3])};
#endif
}
BATCH_INLINE unsigned quad_bits(QuadMask mask) {
#ifdef __SSE2__
    return unsigned(__builtin_ia32_movmskps((Quad)mask));
#else
    const QuadMask bits = mask & QuadMask{1, 2, 4, 8};
    return unsigned(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}
// Places 0 to 3 are a's, and 4 to 7 are b's.
template <int... Places> BATCH_INLINE Quad mix(Quad a, Quad b) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Places...);
#else
    return __builtin_shuffle(a, b, QuadMask{Places...});
#endif
}
// In every place.
BATCH_INLINE Quad least(Quad q) {
    q = lesser(q, mix<2, 3, 0, 1>(q, q));
    return lesser(q, mix<1, 0, 3, 2>(q, q));
}

template <class T> struct Rotation { T sin, cos; };
template <class T> struct Frame { Two<T> position; T sin, cos; };

// The pose of most ground, which costs nothing to apply.
struct Origin {};

BATCH_INLINE Quad spread(float value) { return Quad{value, value, value, value}; }
BATCH_INLINE Two<Quad> spread(Vec v) { return {spread(v.x), spread(v.y)}; }
BATCH_INLINE Frame<Quad> spread(const Pose& pose) {
    return {spread(pose.position), spread(pose.sin), spread(pose.cos)};
}
BATCH_INLINE Origin spread(Origin) { return {}; }

BATCH_INLINE Rotation<float> rotation(float angle) { return {std::sin(angle), std::cos(angle)}; }

template <class T> BATCH_INLINE T clamp(T value, T low, T high) {
    return greater(low, lesser(value, high));
}
template <class T> BATCH_INLINE T magnitude(T value) { return greater(value, -value); }
template <class T> BATCH_INLINE T inverse_or_zero(T value) {
    return choose(value != T(0.0f), T(1.0f) / value, T(0.0f));
}

template <class T> BATCH_INLINE Two<T> operator+(Two<T> a, Two<T> b) {
    return {a.x + b.x, a.y + b.y};
}
template <class T> BATCH_INLINE Two<T> operator-(Two<T> a, Two<T> b) {
    return {a.x - b.x, a.y - b.y};
}
template <class T> BATCH_INLINE Two<T> operator-(Two<T> a) { return {-a.x, -a.y}; }
template <class T> BATCH_INLINE Two<T> operator*(T scale, Two<T> a) {
    return {scale * a.x, scale * a.y};
}
template <class T> BATCH_INLINE void operator+=(Two<T>& a, Two<T> b) { a = a + b; }
template <class T> BATCH_INLINE void operator-=(Two<T>& a, Two<T> b) { a = a - b; }
template <class Mask, class T> BATCH_INLINE Two<T> choose(Mask condition, Two<T> a, Two<T> b) {
    return {choose(condition, a.x, b.x), choose(condition, a.y, b.y)};
}

template <class T> BATCH_INLINE T dot(Two<T> a, Two<T> b) { return a.x * b.x + a.y * b.y; }
template <class T> BATCH_INLINE T cross(Two<T> a, Two<T> b) { return a.x * b.y - a.y * b.x; }
template <class T> BATCH_INLINE Two<T> right_of(Two<T> a) { return {a.y, -a.x}; }
template <class T> BATCH_INLINE Two<T> left_of(Two<T> a) { return {-a.y, a.x}; }
// The velocity that a spin gives the end of an arm.
template <class T> BATCH_INLINE Two<T> swing(T spin, Two<T> arm) {
    return {-(spin * arm.y), spin * arm.x};
}

template <class R, class T> BATCH_INLINE Two<T> rotate(const R& by, Two<T> v) {
    return {by.cos * v.x - by.sin * v.y, by.sin * v.x + by.cos * v.y};
}
template <class R, class T> BATCH_INLINE Two<T> unrotate(const R& by, Two<T> v) {
    return {by.cos * v.x + by.sin * v.y, by.cos * v.y - by.sin * v.x};
}
template <class P, class T> BATCH_INLINE Two<T> to_world(const P& pose, Two<T> point) {
    return rotate(pose, point) + pose.position;
}
template <class P, class T> BATCH_INLINE Two<T> to_local(const P& pose, Two<T> point) {
    return unrotate(pose, point - pose.position);
}
template <class T> BATCH_INLINE Two<T> rotate(const Origin&, Two<T> v) { return v; }
template <class T> BATCH_INLINE Two<T> unrotate(const Origin&, Two<T> v) { return v; }
template <class T> BATCH_INLINE Two<T> to_world(const Origin&, Two<T> point) { return point; }

// A pose as it is seen from another.
BATCH_INLINE Pose relative_to(const Pose& viewer, const Pose& pose) {
    const Vec turn = unrotate(viewer, Vec{pose.cos, pose.sin});
    return {to_local(viewer, pose.position), turn.y, turn.x};
}

// The pose of a body, from where its center of mass is.
template <class R> BATCH_INLINE Pose pose_around(Vec center, const R& turn, Vec local_center) {
    return {center - rotate(turn, local_center), turn.sin, turn.cos};
}

template <class T> BATCH_INLINE T length(Two<T> v) { return root(dot(v, v)); }
template <class T> BATCH_INLINE Two<T> normalized(Two<T> v) {
    const T size = length(v);
    return choose(size < T(EPSILON), v, (T(1.0f) / size) * v);
}
BATCH_INLINE Two<Quad> normalized(Two<Quad> v) {
    const Quad size = length(v);
    return choose(size < EPSILON, v, (1.0f / size) * v);
}
BATCH_INLINE bool is_finite(Vec v) { return std::isfinite(v.x) && std::isfinite(v.y); }

}  // namespace
}  // namespace batch
