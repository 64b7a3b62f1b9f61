// Plane geometry for one number or for lanes of them. The order of every operation is Box2D's.
//
// All of it has internal linkage, so that each width compiles its own copy for its own CPU.
#pragma once

#include <cmath>

#include "../engine.h"
#include "constants.h"

#if defined(__GNUC__)
#define BATCH_INLINE inline __attribute__((always_inline))
#else
#define BATCH_INLINE inline
#endif

namespace batch {

template <class T> using Two = BatchPair<T>;
using Vec = BatchVec;
using Pose = BatchPose;

constexpr Pose AT_ORIGIN = {{0, 0}, 0, 1};

namespace {

// One number has the vocabulary of lanes (lanes.h), so that one source serves both.
BATCH_INLINE float lesser(float a, float b) { return a < b ? a : b; }
BATCH_INLINE float greater(float a, float b) { return a > b ? a : b; }
BATCH_INLINE float choose(bool condition, float a, float b) { return condition ? a : b; }
BATCH_INLINE bool all(bool condition) { return condition; }

template <class T> struct Rotation { T sin, cos; };
template <class T> struct Frame { Two<T> position; T sin, cos; };

BATCH_INLINE Rotation<float> rotation(float angle) { return {std::sin(angle), std::cos(angle)}; }

template <class T> BATCH_INLINE T clamp(T value, T low, T high) {
    return greater(low, lesser(value, high));
}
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
BATCH_INLINE Vec to_local(const Pose& pose, Vec point) {
    return unrotate(pose, point - pose.position);
}

// The pose of a body, from where its center of mass is.
template <class R> BATCH_INLINE Pose pose_around(Vec center, const R& turn, Vec local_center) {
    return {center - rotate(turn, local_center), turn.sin, turn.cos};
}

BATCH_INLINE float length(Vec v) { return std::sqrt(dot(v, v)); }
BATCH_INLINE Vec normalized(Vec v) {
    const float size = length(v);
    return size < EPSILON ? v : (1.0f / size) * v;
}
BATCH_INLINE bool is_finite(Vec v) { return std::isfinite(v.x) && std::isfinite(v.y); }

}  // namespace
}  // namespace batch
