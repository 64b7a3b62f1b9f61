/* AVX2 twins of _raster.pyx's four busiest loops. They give the same bits as the plain ones.
 *
 * Only these functions are compiled for AVX2, and they are called only if the CPU has it, so one
 * build runs anywhere. An `Ends` is two vectors here: start | stop, and under_start | under_stop.
 */
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))
#define LOAD(address) _mm256_loadu_si256((const __m256i *)(address))
#define STORE(address, value) _mm256_storeu_si256((__m256i *)(address), value)

static int has_avx2(void) { return __builtin_cpu_supports("avx2"); }

/* Whole rows of 8 lines, with the lines outside [first, end) left as they are. */
AVX2 static void push_side_avx2(
    float *side, int first, int end, int rightward, float x, float slope, float limit)
{
    __m256 along = _mm256_setr_ps(0, 1, 2, 3, 4, 5, 6, 7);
    along = _mm256_sub_ps(along, _mm256_set1_ps(first & 7));
    for (int line = first & ~7; line < end; line += 8) {
        __m256 crossed = _mm256_and_ps(
            _mm256_cmp_ps(along, _mm256_setzero_ps(), _CMP_GE_OQ),
            _mm256_cmp_ps(along, _mm256_set1_ps(end - first), _CMP_LT_OQ));
        __m256 edge = _mm256_add_ps(_mm256_set1_ps(x), _mm256_mul_ps(_mm256_set1_ps(slope), along));
        __m256 old = _mm256_loadu_ps(side + line), bound = _mm256_set1_ps(limit);
        __m256 pushed = rightward ? _mm256_max_ps(_mm256_min_ps(bound, edge), old)
                                  : _mm256_min_ps(_mm256_max_ps(bound, edge), old);
        _mm256_storeu_ps(side + line, _mm256_blendv_ps(old, pushed, crossed));
        along = _mm256_add_ps(along, _mm256_set1_ps(8));
    }
}

AVX2 static inline __m256i starts(__m256i ends) { return _mm256_permute4x64_epi64(ends, 0x44); }
AVX2 static inline __m256i stops(__m256i ends) { return _mm256_permute4x64_epi64(ends, 0xEE); }

AVX2 static void round_ends_avx2(
    void *ends, const float *left, const float *right, int rows, int16_t number)
{
    __m256 half = _mm256_set1_ps(0.5f);
    for (__m256i *row = ends; rows > 0; rows--, row += 2, left += 8, right += 8) {
        __m256i start = _mm256_cvttps_epi32(_mm256_add_ps(_mm256_loadu_ps(left), half));
        __m256i stop = _mm256_cvttps_epi32(_mm256_add_ps(_mm256_loadu_ps(right), half));
        __m256i both = _mm256_permute4x64_epi64(_mm256_packs_epi32(start, stop), 0xD8);
        __m256i drawn = _mm256_cmpgt_epi16(stops(both), starts(both));
        STORE(row, both);
        STORE(row + 1, _mm256_andnot_si256(drawn, _mm256_set1_epi16(number)));
    }
}

AVX2 static void cover_avx2(void *upper_ends, void *lower_ends, int rows, int16_t lower)
{
    __m256i number = _mm256_set1_epi16(lower);
    __m256i *upper = upper_ends, *under = lower_ends;
    for (; rows > 0; rows--, upper += 2, under += 2) {
        __m256i a = LOAD(upper), b = LOAD(under);
        __m256i over_lower = _mm256_and_si256(
            _mm256_cmpgt_epi16(stops(a), starts(a)),
            _mm256_andnot_si256(_mm256_cmpgt_epi16(starts(b), a), _mm256_cmpgt_epi16(stops(b), a)));
        __m256i hidden = _mm256_andnot_si256(
            _mm256_cmpgt_epi16(b, stops(a)), _mm256_cmpgt_epi16(b, starts(a)));
        STORE(upper + 1, _mm256_blendv_epi8(LOAD(upper + 1), number, over_lower));
        STORE(under + 1, _mm256_blendv_epi8(LOAD(under + 1), number, hidden));
    }
}

/* Sums the start of a row, 8 pixels at a time, and returns how many it did. */
AVX2 static ptrdiff_t sum_row_avx2(
    const uint64_t *changes, ptrdiff_t width, uint64_t *total, uint8_t *out)
{
    const __m256i drop_fourth = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
    __m256i carry = _mm256_set1_epi64x(*total);
    ptrdiff_t x = 0;
    for (; x + 8 <= width; x += 8, out += 24) {
        /* Pixels 0, 1 | 4, 5 and 2, 3 | 6, 7, so that each half sums four by itself. */
        __m256i low = LOAD(changes + x), high = LOAD(changes + x + 4);
        __m256i a = _mm256_permute2x128_si256(low, high, 0x20);
        __m256i b = _mm256_permute2x128_si256(low, high, 0x31);
        a = _mm256_add_epi64(a, _mm256_slli_si256(a, 8));
        b = _mm256_add_epi64(b, _mm256_slli_si256(b, 8));
        b = _mm256_add_epi64(b, _mm256_unpackhi_epi64(a, a));
        __m256i fours = _mm256_unpackhi_epi64(b, b);
        __m256i before = _mm256_add_epi64(carry, _mm256_permute2x128_si256(fours, fours, 0x08));
        fours = _mm256_add_epi64(fours, _mm256_permute2x128_si256(fours, fours, 0x01));
        carry = _mm256_add_epi64(carry, fours);
        a = _mm256_srli_epi16(_mm256_add_epi64(a, before), 8);
        b = _mm256_srli_epi16(_mm256_add_epi64(b, before), 8);
        __m256i rgb = _mm256_shuffle_epi8(_mm256_packus_epi16(a, b), drop_fourth);
        rgb = _mm256_permutevar8x32_epi32(rgb, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 3, 7));
        _mm_storeu_si128((__m128i *)out, _mm256_castsi256_si128(rgb));
        _mm_storel_epi64((__m128i *)(out + 16), _mm256_extracti128_si256(rgb, 1));
    }
    *total = _mm_cvtsi128_si64(_mm256_castsi256_si128(carry));
    return x;
}

#else
#define has_avx2() 0
#define push_side_avx2(...) ((void)0)
#define round_ends_avx2(...) ((void)0)
#define cover_avx2(...) ((void)0)
#define sum_row_avx2(...) 0
#endif
