// Resizes an image with the weights of OpenCV's INTER_AREA, which Gymnasium's ResizeObservation
// uses. The sums are in 256ths of a level, so the result is within one level of OpenCV's.
#pragma once

#include "leakfree_envs/drawing/avx2.hpp"
#include "leakfree_envs/drawing/scene.hpp"

namespace leakfree::drawing {

// Made once for a pair of sizes, and then only read, by any number of threads.
class Resizer {
public:
    static constexpr int OVERREAD = 16;  // bytes after the source that must be readable

    Resizer() = default;

    Resizer(Size from, Size to, int channels)
        : source_rows_(from.height),
          source_bytes_(from.width * channels),
          bytes_(to.width * channels),
          stride_((bytes_ + LANES - 1) / LANES * LANES) {
        const bool shrinks = to.width <= from.width && to.height <= from.height;
        size_t most_across = 0, most_down = 0;
        for (int row = 0; row < to.height; row++) {
            rows_.push_back(taps(row, from.height, to.height, shrinks));
            most_down = std::max(most_down, rows_.back().size());
        }
        for (int byte = 0; byte < bytes_; byte++) {
            const std::vector<Tap> across = taps(byte / channels, from.width, to.width, shrinks);
            most_across = std::max(most_across, across.size());
            for (Tap tap : across)
                gather(byte, tap.source * channels + byte % channels, tap.weight);
        }
        rounding_ = 128 + (most_across + most_down) / 2;  // each tap truncates
    }

    // How many numbers `resize` needs as working memory.
    size_t sums() const { return size_t(source_rows_) * stride_; }

    void resize(const uint8_t* source, uint8_t* out, uint16_t* sums, bool plain = false) const {
#ifdef DRAWING_AVX2
        if (has_avx2() && !plain && bytes_ >= 16) {
            for (const Gather& gather : gathers_) sum_across_avx2(gather, source, sums);
            return sum_down_avx2(sums, out);
        }
#endif
        for (const Gather& gather : gathers_) sum_across(gather, source, sums);
        sum_down(sums, out);
    }

private:
    static constexpr int LANES = 8;  // bytes of an output row that are summed together

    struct Tap {
        int source;
        uint16_t weight;  // in 65,536ths
    };

    // For each lane of a block, at most one of the 16 source bytes from `start`, and its weight.
    struct Gather {
        int block, start;
        bool is_first;            // of its block's
        uint8_t picks[LANES][2];  // as a byte shuffle takes them: nothing, then the byte
        uint16_t weights[LANES];
    };

    // What goes into output pixel `index`, along one axis.
    static std::vector<Tap> taps(int index, int from, int to, bool shrinks) {
        std::vector<Tap> found;
        auto add = [&](int source, double share) {
            const uint16_t weight = std::min(std::lround(share * 65536), 65535L);
            if (weight) found.push_back({std::min(source, from - 1), weight});
        };
        if (shrinks) {  // the mean over its area
            const int start = index * from, end = start + from;
            for (int k = start / to; k * to < end; k++)
                add(k, double(std::min(end, (k + 1) * to) - std::max(start, k * to)) / from);
        } else {  // if either axis grows, OpenCV blends two pixels on both
            const double growth = double(to) / from;
            const int source = int(index * (1 / growth));
            const float past = std::max(float(index + 1 - (source + 1) * growth), 0.f);
            add(source, 1 - (past - std::floor(past)));
            add(source + 1, past - std::floor(past));
        }
        return found;
    }

    // Puts a tap into one of its block's gathers that has room for it, or into a new one.
    void gather(int byte, int source, uint16_t weight) {
        const int block = byte / LANES, lane = byte % LANES;
        auto home = std::find_if(gathers_.begin(), gathers_.end(), [&](const Gather& g) {
            return g.block == block && !g.weights[lane] && unsigned(source - g.start) < OVERREAD;
        });
        if (home == gathers_.end()) {
            // It starts a little early, since the next pixel's red may lie before this byte.
            const bool is_first = gathers_.empty() || gathers_.back().block != block;
            home = gathers_.insert(home, {block, std::max(source - 2, 0), is_first, {}, {}});
        }
        home->picks[lane][0] = 0x80;
        home->picks[lane][1] = source - home->start;
        home->weights[lane] = weight;
    }

    void sum_across(Gather gather, const uint8_t* source, uint16_t* sums) const {
        source += gather.start, sums += gather.block * LANES;
        for (int row = 0; row < source_rows_; row++, source += source_bytes_, sums += stride_) {
            if (gather.is_first) std::fill_n(sums, LANES, 0);
            for (int k = 0; k < LANES; k++)
                sums[k] += source[gather.picks[k][1]] * gather.weights[k] >> 8;
        }
    }

    void sum_down(const uint16_t* sums, uint8_t* out) const {
        const int bytes = bytes_;
        uint16_t totals[3 * MAX_SIDE];
        for (const std::vector<Tap>& down : rows_) {
            std::fill_n(totals, bytes, rounding_);
            for (Tap tap : down) {
                const uint16_t* row = sums + tap.source * stride_;
                for (int k = 0; k < bytes; k++) totals[k] += uint32_t(row[k]) * tap.weight >> 16;
            }
            for (int k = 0; k < bytes; k++) *out++ = totals[k] >> 8;
        }
    }

#ifdef DRAWING_AVX2
    DRAWING_AVX2 void sum_across_avx2(const Gather& gather, const uint8_t* source,
                                      uint16_t* sums) const {
        const __m128i picks = load_half(gather.picks), weights = load_half(gather.weights);
        const int rows = source_rows_, source_stride = source_bytes_, stride = stride_;
        const bool is_first = gather.is_first;
        source += gather.start, sums += gather.block * LANES;
#pragma GCC unroll 4
        for (int row = 0; row < rows; row++, source += source_stride, sums += stride) {
            __m128i share = _mm_mulhi_epu16(_mm_shuffle_epi8(load_half(source), picks), weights);
            store_half(sums, is_first ? share : _mm_add_epi16(load_half(sums), share));
        }
    }

    // Sixteen bytes at a time. The last sixteen of a row overlap those before.
    DRAWING_AVX2 void sum_down_avx2(const uint16_t* sums, uint8_t* out) const {
        const int bytes = bytes_, stride = stride_;
        const __m256i rounding = _mm256_set1_epi16(rounding_);
        for (const std::vector<Tap>& down : rows_) {
            const Tap *first = down.data(), *end = first + down.size();
            for (int next = 0; next < bytes; next += 16) {
                const int k = std::min(next, bytes - 16);
                __m256i total = rounding;
                for (const Tap* tap = first; tap != end; tap++) {
                    const __m256i row = load(sums + tap->source * stride + k);
                    const __m256i weight = _mm256_set1_epi16(tap->weight);
                    total = _mm256_add_epi16(total, _mm256_mulhi_epu16(row, weight));
                }
                total = _mm256_srli_epi16(total, 8);
                store_half(out + k, _mm_packus_epi16(_mm256_castsi256_si128(total),
                                                     _mm256_extracti128_si256(total, 1)));
            }
            out += bytes;
        }
    }
#endif

    int source_rows_ = 0, source_bytes_ = 0, bytes_ = 0, stride_ = 0;
    uint16_t rounding_ = 0;
    std::vector<Gather> gathers_;
    std::vector<std::vector<Tap>> rows_;
};

}  // namespace leakfree::drawing
