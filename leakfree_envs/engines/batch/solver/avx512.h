// A width of BATCH_REGISTERS AVX-512 registers, named BATCH_WIDTH, which follows BATCH_NARROWER.
#include "widths.h"

#ifndef __clang__  // GCC 12 warns of the undefined registers in its own intrinsics
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

// The standard headers come first, so that what they define stays fit for every CPU.
#include <immintrin.h>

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
constexpr int REGISTERS = BATCH_REGISTERS;

inline uint32_t sign_bits(Ints mask) { return __builtin_ia32_cvtd2mask512(mask); }

inline Floats load_fours(const float* const* rows, int at) {
    __m512 fours = _mm512_castps128_ps512(_mm_loadu_ps(rows[0] + at));
    fours = _mm512_insertf32x4(fours, _mm_loadu_ps(rows[4] + at), 1);
    fours = _mm512_insertf32x4(fours, _mm_loadu_ps(rows[8] + at), 2);
    return _mm512_insertf32x4(fours, _mm_loadu_ps(rows[12] + at), 3);
}
inline void store_fours(Floats fours, float* const* rows, int at) {
    _mm_storeu_ps(rows[0] + at, _mm512_castps512_ps128(fours));
    _mm_storeu_ps(rows[4] + at, _mm512_extractf32x4_ps(fours, 1));
    _mm_storeu_ps(rows[8] + at, _mm512_extractf32x4_ps(fours, 2));
    _mm_storeu_ps(rows[12] + at, _mm512_extractf32x4_ps(fours, 3));
}
inline void transpose_fours(Floats (&block)[4]) {
    const Floats low01 = _mm512_unpacklo_ps(block[0], block[1]);
    const Floats high01 = _mm512_unpackhi_ps(block[0], block[1]);
    const Floats low23 = _mm512_unpacklo_ps(block[2], block[3]);
    const Floats high23 = _mm512_unpackhi_ps(block[2], block[3]);
    block[0] = _mm512_shuffle_ps(low01, low23, 0x44);
    block[1] = _mm512_shuffle_ps(low01, low23, 0xee);
    block[2] = _mm512_shuffle_ps(high01, high23, 0x44);
    block[3] = _mm512_shuffle_ps(high01, high23, 0xee);
}
}  // namespace
}  // namespace batch

#include "sines.h"
#include "solving.h"
#include "hits.h"

const batch::Width batch::BATCH_WIDTH = {
    "avx512", LANES, &BATCH_NARROWER, memory_for, solve, cast, rotations};

#ifdef __clang__
#pragma clang attribute pop
#endif
