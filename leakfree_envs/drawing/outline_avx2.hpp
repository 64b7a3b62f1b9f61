// Projection::trace for polygons of four corners, in AVX2. It gives the same bits.
#pragma once

#include "leakfree_envs/drawing/outline.hpp"

#ifdef DRAWING_AVX2
namespace leakfree::drawing {

DRAWING_AVX2 inline __m256d clamp(__m256d values, double low, double high) {
    return _mm256_min_pd(_mm256_max_pd(values, _mm256_set1_pd(low)), _mm256_set1_pd(high));
}

DRAWING_AVX2 inline __m256d truncate(__m256d values) {
    return _mm256_round_pd(values, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
}

// A number of each of the four edges, and then a zero for no edge.
struct EdgeNumbers {
    float of[5];

    DRAWING_AVX2 explicit EdgeNumbers(__m256d values) {
        _mm_storeu_ps(of, _mm256_cvtpd_ps(values));
        of[4] = 0;
    }
};

DRAWING_AVX2 inline bool Projection::trace_quad(size_t polygon, Outline& outline) const {
    const Point* points = layer_.points + 4 * polygon;
    const __m256d head = _mm256_loadu_pd(&points[0].x), tail = _mm256_loadu_pd(&points[2].x);
    const __m256d own_x = _mm256_permute4x64_pd(_mm256_unpacklo_pd(head, tail), 0xD8);
    const __m256d own_y = _mm256_permute4x64_pd(_mm256_unpackhi_pd(head, tail), 0xD8);
    __m256d x = cos_ * own_x - sin_ * own_y + origin_.x,
            y = sin_ * own_x + cos_ * own_y + origin_.y;
    if (_mm256_movemask_pd(__m256d(x * 0 + y * 0 != 0))) return false;
    x = clamp(x, -FAR, FAR), y = clamp(y, -FAR, FAR);
    if (snap_) x = truncate(x) + 0.5, y = truncate(y) + 0.5;
    if (!layer_.on_screen) y = window_.y - y;
    x = x * scale_.x, y = y * scale_.y - 0.5;

    const __m256d last_x = _mm256_permute4x64_pd(x, 0x93), last_y = _mm256_permute4x64_pd(y, 0x93);
    const __m256d upper_y = _mm256_min_pd(y, last_y), lower_y = _mm256_max_pd(y, last_y);
    const __m256d least_x = _mm256_min_pd(x, last_x) - bleed_.x;
    const __m256d most_x = _mm256_max_pd(x, last_x) + bleed_.x;
    const __m256d first = truncate(clamp(upper_y - pad_, -1, rows * LINES - 1) + 1);
    const __m256d end = truncate(clamp(lower_y + pad_, -1, rows * LINES - 1) + 1);
    // Edges 0 and 2 have all four corners between them.
    const int top = std::min(first[0], first[2]), bottom = std::max(end[0], end[2]);
    const int16_t left = clamp(std::min(least_x[0], least_x[2]), 0, full);
    const int16_t right = clamp(std::max(most_x[0], most_x[2]) + 1, 0, full);
    if ((top >= bottom) | (left >= right)) return false;
    outline.extent = {int16_t(top / LINES), int16_t((bottom + LINES - 1) / LINES), left, right};

    const __m256d upper_x = y < last_y ? x : last_x, lower_x = y < last_y ? last_x : x;
    const auto flat = lower_y - upper_y < 1e-9;
    const __m256d slope = flat ? 0 : (lower_x - upper_x) / (lower_y - upper_y);
    const __m256d steepness = _mm256_andnot_pd(_mm256_set1_pd(-0.0), slope);
    const __m256d reach =
        flat ? 1e30 : _mm256_max_pd(bleed_.y * steepness, _mm256_set1_pd(bleed_.x));
    const __m256d start = upper_x + (first - upper_y) * slope;
    const EdgeNumbers firsts(first), lines(end - first), slopes(slope);
    const EdgeNumbers left_x(start - reach),
        left_limit(_mm256_max_pd(least_x, _mm256_setzero_pd()));
    const EdgeNumbers right_x(start + reach),
        right_limit(_mm256_min_pd(most_x, _mm256_set1_pd(full)));

    const __m256d areas = (last_x - x[0]) * (y - y[0]) - (x - x[0]) * (last_y - y[0]);
    const unsigned on_right =
        _mm256_movemask_pd(__m256d(y > last_y)) ^ (areas[2] + areas[3] > 0 ? 0 : 15);
    const unsigned level = _mm256_movemask_pd(__m256d(y == last_y));
    const unsigned crossing = _mm256_movemask_pd(__m256d(end > first));
    unsigned lefts = crossing & (level | ~on_right), rights = crossing & (level | on_right);
    outline.pairs = std::max(__builtin_popcount(lefts), __builtin_popcount(rights)) > 2 ? 2 : 1;
    for (int k = 0; k < 2 * outline.pairs; k++, lefts &= lefts - 1, rights &= rights - 1) {
        const int l = __builtin_ctz(lefts | 16), r = __builtin_ctz(rights | 16);
        outline.lefts[k] = {firsts.of[l], lines.of[l], left_x.of[l], slopes.of[l],
                            left_limit.of[l]};
        outline.rights[k] = {firsts.of[r], lines.of[r], right_x.of[r], slopes.of[r],
                             right_limit.of[r]};
    }
    return true;
}

}  // namespace leakfree::drawing
#endif
