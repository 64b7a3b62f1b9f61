// Sixteen lanes in two AVX2 registers, so that one's arithmetic fills the other's waits.
#include "widths.h"

#ifdef __x86_64__

// The standard headers come first, so that what they define stays fit for every CPU.
#include <immintrin.h>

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

inline Floats load_fours(const float* const* rows, int at) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(rows[0] + at)),
                                _mm_loadu_ps(rows[4] + at), 1);
}
inline void store_fours(Floats fours, float* const* rows, int at) {
    _mm_storeu_ps(rows[0] + at, _mm256_castps256_ps128(fours));
    _mm_storeu_ps(rows[4] + at, _mm256_extractf128_ps(fours, 1));
}
inline void transpose_fours(Floats (&block)[4]) {
    const Floats low01 = _mm256_unpacklo_ps(block[0], block[1]);
    const Floats high01 = _mm256_unpackhi_ps(block[0], block[1]);
    const Floats low23 = _mm256_unpacklo_ps(block[2], block[3]);
    const Floats high23 = _mm256_unpackhi_ps(block[2], block[3]);
    block[0] = _mm256_shuffle_ps(low01, low23, 0x44);
    block[1] = _mm256_shuffle_ps(low01, low23, 0xee);
    block[2] = _mm256_shuffle_ps(high01, high23, 0x44);
    block[3] = _mm256_shuffle_ps(high01, high23, 0xee);
}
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
