// Only functions marked DRAWING_AVX2 are compiled for AVX2, and they are called only if the CPU has
// it, so one build runs anywhere.
#pragma once

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>

#define DRAWING_AVX2 __attribute__((target("avx2,fma")))

namespace leakfree::drawing {

inline bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

DRAWING_AVX2 inline __m256i load(const void* address) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(address));
}

DRAWING_AVX2 inline __m128i load_half(const void* address) {
    return _mm_loadu_si128(static_cast<const __m128i*>(address));
}

// The same 16 bytes in each half.
DRAWING_AVX2 inline __m256i twice(const void* address) {
    return _mm256_broadcastsi128_si256(load_half(address));
}

DRAWING_AVX2 inline void store(void* address, __m256i value) {
    _mm256_storeu_si256(static_cast<__m256i*>(address), value);
}

DRAWING_AVX2 inline void store_half(void* address, __m128i value) {
    _mm_storeu_si128(static_cast<__m128i*>(address), value);
}

}  // namespace leakfree::drawing
#endif
