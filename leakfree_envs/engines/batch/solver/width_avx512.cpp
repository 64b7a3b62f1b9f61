// Sixteen lanes in one AVX-512 register. Two registers were measured, and gained nothing.
#include "widths.h"

#ifdef BATCH_HAS_AVX

// The standard headers come first, so that what they define stays fit for every CPU.
#include <cmath>
#include <cstring>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx512vl"))), \
                             apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,avx512vl")
#endif

namespace batch {
namespace {
typedef float Floats __attribute__((vector_size(64)));
typedef int Ints __attribute__((vector_size(64)));
typedef double Doubles __attribute__((vector_size(128)));
constexpr int REGISTERS = 1;

inline uint32_t sign_bits(Ints mask) { return __builtin_ia32_cvtd2mask512(mask); }
}  // namespace
}  // namespace batch

#include "packs.h"

const batch::Width batch::AVX512 = {"avx512", LANES, solve_velocities, solve_positions, rotations};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
