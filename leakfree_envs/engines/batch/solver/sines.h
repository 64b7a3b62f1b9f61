// Sines and cosines in lanes, equal to the C library's.
//
// glibc rounds a polynomial that it computes in double precision (from Arm's Optimized Routines,
// by Wilco Dijkstra). This computes the same one. Builds of glibc differ in the last few bits of
// that double, so wherever those could decide the rounding, the C library is asked instead.
#pragma once

#include "lanes.h"
#include "widths.h"

namespace batch {
namespace {

constexpr float LARGEST_POLYNOMIAL_ANGLE = 119.0f;  // glibc changes its method at 120

// Gives a bit for each lane whose result is certain.
BATCH_INLINE uint32_t polynomial_rotation(Floats angle, Floats& sin, Floats& cos) {
    const Ints in_range = (Floats)((Ints)angle & 0x7fffffff) <= LARGEST_POLYNOMIAL_ANGLE;
    const Doubles whole = __builtin_convertvector((Floats)((Ints)angle & in_range), Doubles);
    const Ints quarters =
        (__builtin_convertvector(whole * 0x1.45F306DC9C883p+23, Ints) + 0x800000) >> 24;
    // By way of floats, which is exact: without optimisation, GCC 12 crashes on the direct way.
    const Floats turned = __builtin_convertvector(quarters, Floats);
    const Doubles x = whole - __builtin_convertvector(turned, Doubles) * 0x1.921FB54442D18p0;

    const Doubles x2 = x * x, x4 = x2 * x2;
    const Doubles odd = x + x * x2 * ((-0x1.555545995a603p-3 + x2 * 0x1.1107605230bc4p-7) +
                                      x4 * -0x1.994eb3774cf24p-13);
    const Doubles even = (1.0 + x2 * -0x1.ffffffd0c621cp-2) +
                         x4 * ((0x1.55553e1068f19p-5 + x2 * -0x1.6c087e89a359dp-10) +
                               x4 * 0x1.99343027bf8c3p-16);

    // Two ways to compute these differ by under 2^-50 of the angle, and 2^-45 for the cosine.
    const Doubles odd_doubt = whole * 0x1p-48;
    const Floats s = __builtin_convertvector(odd - odd_doubt, Floats);
    const Floats c = __builtin_convertvector(even - 0x1p-44, Floats);
    const Ints mid_quarter = s * s < 0.49999f;  // builds differ on where a quarter turn ends
    const Ints certain = in_range & mid_quarter &
                         (s == __builtin_convertvector(odd + odd_doubt, Floats)) &
                         (c == __builtin_convertvector(even + 0x1p-44, Floats));

    const Ints swapped = (quarters & 1) != 0;
    const Floats sin_size = swapped ? c : s, cos_size = swapped ? s : c;
    sin = (quarters & 2) != 0 ? -sin_size : sin_size;
    cos = ((quarters + 1) & 2) != 0 ? -cos_size : cos_size;
    return sign_bits(certain);
}

__attribute__((noinline)) void ask_library(const Lanes& angles, uint32_t certain,
                                           Rotation<Lanes>& turns) {
    for (int lane = 0; lane < LANES; ++lane) {
        if (certain >> lane & 1) continue;
        const int part = lane / REGISTER_LANES, i = lane % REGISTER_LANES;
        const Rotation<float> turn = rotation(angles.part[part][i]);
        turns.sin.part[part][i] = turn.sin;
        turns.cos.part[part][i] = turn.cos;
    }
}

BATCH_INLINE Rotation<Lanes> rotation(Lanes angles) {
    Rotation<Lanes> turns;
    uint32_t certain = 0;
    for (int i = 0; i < REGISTERS; ++i) {
        certain |= polynomial_rotation(angles.part[i], turns.sin.part[i], turns.cos.part[i])
                   << (i * REGISTER_LANES);
    }
    if (!polynomial_sines) certain = 0;
    if (__builtin_expect(certain == first_lanes(LANES), true)) return turns;
    const Lanes asked = angles;  // copies, so that the usual path stays in registers
    Rotation<Lanes> answers = turns;
    ask_library(asked, certain, answers);
    return answers;
}

void rotations(const float* angles, float* sines, float* cosines) {
    Lanes given;
    std::memcpy(static_cast<void*>(&given), angles, sizeof given);
    const Rotation<Lanes> turns = rotation(given);
    std::memcpy(sines, &turns.sin, sizeof given);
    std::memcpy(cosines, &turns.cos, sizeof given);
}

}  // namespace
}  // namespace batch
