// Sixteen lanes in two AVX2 registers, so that one's arithmetic fills the other's waits.
#include "widths.h"

#ifdef __x86_64__

// The standard headers come first, so that what they define stays fit for every CPU.
#include <cmath>
#include <cstring>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2"))), apply_to = function)
#else
#pragma GCC target("avx2")
#endif

namespace batch {
namespace {
typedef float Floats __attribute__((vector_size(32)));
typedef int Ints __attribute__((vector_size(32)));
typedef double Doubles __attribute__((vector_size(64)));
constexpr int REGISTERS = 2;

inline uint32_t sign_bits(Ints mask) { return uint32_t(__builtin_ia32_movmskps256((Floats)mask)); }
}  // namespace
}  // namespace batch

#include "sines.h"
#include "solving.h"
#include "hits.h"

const batch::Width batch::AVX2 = {"avx2", LANES, &SINGLE, memory_for, solve, cast, rotations};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
