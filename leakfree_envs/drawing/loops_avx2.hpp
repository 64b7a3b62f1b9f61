// The loops of loops.hpp in AVX2. An `Ends` is two vectors here, each with the left ends in its low
// half and the right ends in its high half.
#pragma once

#include "leakfree_envs/drawing/avx2.hpp"
#include "leakfree_envs/drawing/outline_avx2.hpp"

#ifdef DRAWING_AVX2
namespace leakfree::drawing {

struct Avx2Loops {
    static bool trace_quad(const Projection& projection, size_t polygon, Outline& outline) {
        return projection.trace_quad(polygon, outline);
    }

    DRAWING_AVX2 static void scan(Ends* ends, int top, int bottom, const Edge* left_pair,
                                  const Edge* right_pair, float full, int16_t paint, bool widen) {
        const Edge lefts[] = {left_pair[0], left_pair[1]},
                   rights[] = {right_pair[0], right_pair[1]};
        __m256 line = _mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7) + float(top * LINES);
        for (int row = top; row < bottom; row++, ends++, line += float(LINES)) {
            __m256 left = _mm256_set1_ps(full), right = _mm256_setzero_ps();
            for (int k = 0; k < 2; k++) {
                __m256 along = line - lefts[k].first;
                __m256 x = _mm256_max_ps(lefts[k].x + lefts[k].slope * along,
                                         _mm256_set1_ps(lefts[k].limit));
                left = _mm256_blendv_ps(left, _mm256_min_ps(left, x), crossed(lefts[k], along));
                along = line - rights[k].first;
                x = _mm256_min_ps(rights[k].x + rights[k].slope * along,
                                  _mm256_set1_ps(rights[k].limit));
                right = _mm256_blendv_ps(right, _mm256_max_ps(right, x), crossed(rights[k], along));
            }
            __m256i both = _mm256_packs_epi32(_mm256_cvttps_epi32(left + 0.5f),
                                              _mm256_cvttps_epi32(right + 0.5f));
            both = _mm256_permute4x64_epi64(both, 0xD8);
            if (widen) {
                __m256i old = load(ends->position);
                both = _mm256_blend_epi32(_mm256_min_epi16(both, old), _mm256_max_epi16(both, old),
                                          0xF0);
            }
            __m256i drawn = _mm256_cmpgt_epi16(stops(both), starts(both));
            store(ends->position, both);
            store(ends->under, _mm256_andnot_si256(drawn, _mm256_set1_epi16(paint)));
        }
    }

    DRAWING_AVX2 static uint32_t meeting(const Extents& boxes, Extent extent) {
        __m256i rows = _mm256_cmpgt_epi16(_mm256_set1_epi16(extent.bottom), load(boxes.top)) &
                       _mm256_cmpgt_epi16(load(boxes.bottom), _mm256_set1_epi16(extent.top));
        __m256i apart = _mm256_cmpgt_epi16(load(boxes.left), _mm256_set1_epi16(extent.right)) |
                        _mm256_cmpgt_epi16(_mm256_set1_epi16(extent.left), load(boxes.right));
        __m256i met = _mm256_andnot_si256(apart, rows);
        return _mm_movemask_epi8(
            _mm_packs_epi16(_mm256_castsi256_si128(met), _mm256_extracti128_si256(met, 1)));
    }

    DRAWING_AVX2 static void cover(Ends* upper, Ends* lower, int rows, int16_t lower_paint) {
        __m256i paint = _mm256_set1_epi16(lower_paint);
        for (; rows > 0; rows--, upper++, lower++) {
            __m256i a = load(upper->position), b = load(lower->position);
            __m256i a_start = twice(upper->position[0]), a_stop = twice(upper->position[1]);
            __m256i b_start = twice(lower->position[0]), b_stop = twice(lower->position[1]);
            __m256i lies =
                _mm256_cmpgt_epi16(a_stop, a_start) &
                _mm256_andnot_si256(_mm256_cmpgt_epi16(b_start, a), _mm256_cmpgt_epi16(b_stop, a));
            __m256i hides =
                _mm256_andnot_si256(_mm256_cmpgt_epi16(b, a_stop), _mm256_cmpgt_epi16(b, a_start));
            store(upper->under, _mm256_blendv_epi8(load(upper->under), paint, lies));
            store(lower->under, _mm256_blendv_epi8(load(lower->under), paint, hides));
        }
    }

    DRAWING_AVX2 static void add_changes(const Ends* ends, int top, int bottom,
                                         const uint64_t* palette, int16_t paint, Band band) {
        const uint64_t color = palette[paint];
        for (int row = top; row < bottom; row++, ends++) {
            const __m256i hidden = _mm256_cmpeq_epi16(load(ends->under), _mm256_set1_epi16(paint));
            const __m256i positions = load(ends->position) | hidden;
            const uint32_t visible = ~_mm256_movemask_epi8(hidden);
            if (visible & 0xFFFF)
                add_side<0>(*ends, _mm256_castsi256_si128(positions), visible, palette, color,
                            band.row(row));
            if (visible >> 16)
                add_side<1>(*ends, _mm256_extracti128_si256(positions, 1), visible >> 16, palette,
                            color, band.row(row));
        }
    }

    // Eight columns of four rows at a time.
    DRAWING_AVX2 static void sum(uint64_t* changes, uint64_t* totals, int rows, int width,
                                 uint8_t* out) {
        int x = 0;
        if (rows == WEAVE) {
            __m256i total = load(totals);
            for (; x + 8 <= width; x += 8) {
                __m256i even[2], odd[2];
                four_columns(changes + x * WEAVE, total, even[0], odd[0]);
                four_columns(changes + (x + 4) * WEAVE, total, even[1], odd[1]);
                write_two_rows(even, out + 3 * x, 6 * width);
                write_two_rows(odd, out + 3 * (x + width), 6 * width);
            }
            store(totals, total);
        }
        if (x < width) PlainLoops::sum(changes, totals, rows, width, out, x);
    }

private:
    // The sign bit is set where 0 <= along < lines.
    DRAWING_AVX2 static __m256 crossed(const Edge& edge, __m256 along) {
        return _mm256_andnot_ps(along, along - edge.lines);
    }

    DRAWING_AVX2 static __m256i starts(__m256i ends) {
        return _mm256_permute4x64_epi64(ends, 0x44);
    }
    DRAWING_AVX2 static __m256i stops(__m256i ends) { return _mm256_permute4x64_epi64(ends, 0xEE); }

    // Most sides are steep, so their ends fall within two pixels, on one paint. Those that go with
    // the leftmost in that way are added at once. `visible` has two bits for each line.
    template <int SIDE> DRAWING_AVX2 static void add_side(const Ends& ends, __m128i positions,
                                                          uint32_t visible, const uint64_t* palette,
                                                          uint64_t color, uint64_t* changes) {
        const int16_t* under = ends.under[SIDE];
        const uint32_t leftmost = _mm_cvtsi128_si32(_mm_minpos_epu16(positions));
        const uint32_t pixel = (leftmost & 0xFFFF) / STEPS;
        const int16_t beneath = under[leftmost >> 16];
        const __m128i step = _mm_set1_epi16(STEPS);
        const __m128i offset = _mm_sub_epi16(positions, _mm_set1_epi16(pixel * STEPS));
        const __m128i together = _mm_cmpeq_epi16(load_half(under), _mm_set1_epi16(beneath)) &
                                 _mm_cmplt_epi16(offset, _mm_set1_epi16(2 * STEPS + 1));
        const __m128i shares =
            _mm_sad_epu8(_mm_packus_epi16(_mm_subs_epu16(step, offset) & together,
                                          _mm_subs_epu16(offset, step) & together),
                         _mm_setzero_si128());
        const uint32_t taken = _mm_movemask_epi8(together);
        const uint64_t change = SIDE ? palette[beneath] - color : color - palette[beneath];
        const uint64_t first = change * _mm_cvtsi128_si64(shares);
        const uint64_t third = change * _mm_extract_epi64(shares, 1);
        uint64_t* three = changes + pixel * WEAVE;
        three[0] += first;
        three[WEAVE] += change * (__builtin_popcount(taken) * (STEPS / 2)) - first - third;
        three[2 * WEAVE] += third;
        for (uint32_t rest = visible & ~taken & 0x5555; rest; rest &= rest - 1) {
            const int line = __builtin_ctz(rest) / 2;
            const uint64_t other = palette[under[line]];
            add_end(changes, ends.position[SIDE][line], SIDE ? other - color : color - other);
        }
    }

    // Gives four pixels of four bytes for rows 0 | 2, and for rows 1 | 3.
    DRAWING_AVX2 static void four_columns(uint64_t* changes, __m256i& total, __m256i& even,
                                          __m256i& odd) {
        __m256i means[4];
        for (int k = 0; k < 4; k++) {
            total = _mm256_add_epi64(total, load(changes + k * WEAVE));
            store(changes + k * WEAVE, _mm256_setzero_si256());
            means[k] = _mm256_srli_epi16(total, 8);
        }
        __m256 near = _mm256_castsi256_ps(_mm256_packus_epi16(means[0], means[1]));
        __m256 far = _mm256_castsi256_ps(_mm256_packus_epi16(means[2], means[3]));
        even = _mm256_castps_si256(_mm256_shuffle_ps(near, far, 0x88));
        odd = _mm256_castps_si256(_mm256_shuffle_ps(near, far, 0xDD));
    }

    // Drops each pixel's fourth byte, and writes 24 bytes to `out` and 24 to `out + apart`.
    DRAWING_AVX2 static void write_two_rows(const __m256i* pixels, uint8_t* out, int apart) {
        static constexpr uint8_t HEAD[16] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
        static constexpr uint8_t TAIL[16] = {5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0, 0, 1, 2, 4};
        __m256i head = _mm256_shuffle_epi8(pixels[0], twice(HEAD));
        __m256i tail = _mm256_shuffle_epi8(pixels[1], twice(TAIL));
        head = _mm256_blend_epi32(head, tail, 0x88);
        for (int half = 0; half < 2; half++, out += apart) {
            store_half(out, _mm256_castsi256_si128(head));
            _mm_storel_epi64(reinterpret_cast<__m128i*>(out + 16), _mm256_castsi256_si128(tail));
            head = _mm256_permute2x128_si256(head, head, 1);
            tail = _mm256_permute2x128_si256(tail, tail, 1);
        }
    }
};

}  // namespace leakfree::drawing
#endif
