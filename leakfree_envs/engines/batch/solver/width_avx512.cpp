// Thirty-two lanes in two AVX-512 registers, so that one's arithmetic fills the other's waits.
#include "widths.h"

#ifdef __x86_64__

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
constexpr int REGISTERS = 2;

inline uint32_t sign_bits(Ints mask) { return __builtin_ia32_cvtd2mask512(mask); }
}  // namespace
}  // namespace batch

#include "sines.h"
#include "solving.h"
#include "hits.h"

const batch::Width batch::AVX512 = {
    "avx512", LANES, &AVX512_NARROW, memory_for, solve, cast, rotations};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
