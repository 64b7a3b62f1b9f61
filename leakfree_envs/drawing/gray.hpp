// RGB to gray, with the weights and the rounding of Gymnasium's GrayscaleObservation.
//
// It truncates a sum of doubles, so a gray pixel can come out one level darker than it went in.
// Only the same arithmetic gives the same bytes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "leakfree_envs/drawing/avx2.hpp"

namespace leakfree::drawing {

constexpr double LUMINANCE[3] = {0.2125, 0.7154, 0.0721};

#ifdef DRAWING_AVX2
// Does most of the pixels, 16 at a time, and gives their number.
DRAWING_AVX2 inline size_t to_gray_avx2(const uint8_t* rgb, size_t pixels, uint8_t* gray) {
    // One shuffle makes the double 2^52 + level, from a level and the two top bytes of 2^52. A
    // fused multiply-add takes 2^52 * weight off again exactly, and so rounds level * weight.
    constexpr int64_t LEVEL_AND_TOP = 0x0D0C'8080'8080'8000;
    const __m256i red = _mm256_setr_epi64x(0, 3, 6, 9) + LEVEL_AND_TOP;
    const __m256i top = _mm256_set1_epi32(0x4330);
    size_t done = 0;
    for (; done + 18 <= pixels; done += 16) {  // the last load reads into the 18th
        __m128i fours[4];
        for (int four = 0; four < 4; four++) {
            const __m256i bytes = _mm256_blend_epi32(twice(rgb + 3 * (done + 4 * four)), top, 0x88);
            __m256d parts[3];
            for (int k = 0; k < 3; k++)
                parts[k] = _mm256_fmsub_pd(_mm256_castsi256_pd(_mm256_shuffle_epi8(bytes, red + k)),
                                           _mm256_set1_pd(LUMINANCE[k]),
                                           _mm256_set1_pd(0x1p52 * LUMINANCE[k]));
            fours[four] = _mm256_cvttpd_epi32(parts[0] + parts[1] + parts[2]);
        }
        store_half(gray + done, _mm_packus_epi16(_mm_packs_epi32(fours[0], fours[1]),
                                                 _mm_packs_epi32(fours[2], fours[3])));
    }
    return done;
}
#endif

inline void to_gray(const uint8_t* rgb, size_t pixels, uint8_t* gray, bool plain = false) {
    size_t k = 0;
#ifdef DRAWING_AVX2
    if (has_avx2() && !plain) k = to_gray_avx2(rgb, pixels, gray);
#endif
    for (; k < pixels; k++)
        gray[k] = int(rgb[3 * k] * LUMINANCE[0] + rgb[3 * k + 1] * LUMINANCE[1] +
                      rgb[3 * k + 2] * LUMINANCE[2]);
}

}  // namespace leakfree::drawing
