// The ways to run the iterations: on one island at a time, or on a pack of them in SIMD lanes.
#pragma once

#include "constraints.h"

#if defined(__GNUC__)
#define BATCH_HAS_LANES 1  // they are written with the vector types of GCC and Clang
#if defined(__x86_64__)
#define BATCH_HAS_AVX 1
#endif
#endif

namespace batch {

constexpr int MOST_LANES = 16;
constexpr int MAX_PACKED_CONTACTS = 4;  // on one body. An island with more is solved alone

// The islands of a pack have the same skeleton, and there are from 1 to `lanes` of them.
struct Width {
    const char* name;
    int lanes;
    void (*solve_velocities)(Island* const* pack, int count);
    // Stops for each island as soon as it has settled.
    void (*solve_positions)(Island* const* pack, int count, int iterations);
    void (*rotations)(const float* angles, float* sines, float* cosines);  // of `lanes` angles
};

extern const Width SINGLE, BASELINE, AVX2, AVX512;

// Whether this C library's sines are the ones that sines.h computes.
extern bool polynomial_sines;

// The widths that this CPU runs, narrowest first, and then null. The last is used unless told.
const Width* const* usable_widths();
const Width& chosen_width();
void choose_width(const Width&);

}  // namespace batch
