// Paints convex polygons straight at the output size, each pixel the mean colour of its area.
//
// Only edges cost time, since no canvas is ever filled:
//
// 1. Trace each polygon: where it starts and stops on each of 8 scan lines a row of pixels.
// 2. For each pair that overlaps, note at each such end which paint lies beneath, or that it is
//    hidden.
// 3. Add each visible end's change of colour to the two pixels that it falls across.
// 4. A running sum along the row turns those changes into pixels.
#pragma once

#include "leakfree_envs/drawing/loops_avx2.hpp"
#include "leakfree_envs/drawing/outline.hpp"

namespace leakfree::drawing {

// Memory that will be needed soon. In a large vector it has left the cache, and fetching it bit by
// bit while a picture is traced hides the wait.
struct Upcoming {
    const void* start = nullptr;
    size_t bytes = 0, fetched = 0;

    void fetch_some() {
        constexpr size_t CACHE_LINE = 64, AT_ONCE = 12 * CACHE_LINE, MOST = 64 << 10;
        for (size_t end = std::min({fetched + AT_ONCE, bytes, MOST}); fetched < end;
             fetched += CACHE_LINE)
            __builtin_prefetch(static_cast<const char*>(start) + fetched, 1, 2);
    }
};

// One thread's working memory. It grows to fit the busiest scene so far, and then painting
// allocates nothing. Nothing here touches Python.
class Painter {
public:
    // Writes `size.height` rows of RGB pixels, `darken` levels darker than the scene. The size is
    // at most the window's, and the limits of scene.hpp hold. With `plain`, does without AVX2.
    void paint(const Scene& scene, Size size, int darken, uint8_t* out, bool plain = false) {
        size_ = size, darken_ = darken, out_ = out;
#ifdef DRAWING_AVX2
        if (has_avx2() && !plain) return paint_with<Avx2Loops>(scene);
#endif
        paint_with<PlainLoops>(scene);
    }

    // For the next `paint`.
    void fetch_meanwhile(Upcoming one, Upcoming other) { upcoming_[0] = one, upcoming_[1] = other; }

private:
    static constexpr int SPILL = 3;  // how many pixels past the right edge a change can fall on
    static constexpr size_t BAND_BYTES = 80 << 10;  // of changes, so that they stay in the cache
    static constexpr uint64_t EACH_CHANNEL = 0x000100010001;

    struct Traced {
        int16_t top, bottom, paint;
        ptrdiff_t ends;  // ends_[this + row] is that row's
    };

    template <class Loops> void paint_with(const Scene& scene) {
        start_over(scene.background);
        const Point turn = {std::cos(scene.camera.turn), std::sin(scene.camera.turn)};
        for (const Layer* layer = scene.layers; layer < scene.layers + scene.layer_count; layer++)
            trace_layer<Loops>(Projection(scene, turn, *layer, size_), *layer);
        fill<Loops>();
    }

    void start_over(Color background) {
        traced_.clear();
        extents_.clear();
        palette_.assign(1, pack(background));
        std::fill(std::begin(recent_paints_), std::end(recent_paints_), 0);
        ends_used_ = 0;
    }

    uint64_t pack(Color color) const {
        auto level = [&](int channel) { return uint64_t(std::max(channel - darken_, 0)); };
        return level(color.red) | level(color.green) << 16 | level(color.blue) << 32;
    }

    // The colour's place in the palette. Ends between equal paints cost next to nothing.
    int16_t paint_of(Color color) {
        uint64_t packed = pack(color);
        int16_t& recent = recent_paints_[packed * 0x9E3779B97F4A7C15 >> 58];
        if (palette_[recent] != packed) {
            recent = palette_.size();
            palette_.push_back(packed);
        }
        return recent;
    }

    template <class Loops> void trace_layer(const Projection& projection, const Layer& layer) {
        const Box view = projection.view();
        Outline outline;
        for (size_t first = 0; first < layer.polygons; first += Bounds::GROUP) {
            if (layer.bounds) {
                const Box& box = layer.bounds->groups[first / Bounds::GROUP];
                if ((box.right < view.left) | (box.left > view.right) | (box.high < view.low) |
                    (box.low > view.high))
                    continue;
            }
            const size_t end = std::min(first + Bounds::GROUP, layer.polygons);
            for (uint32_t near = projection.may_show(first, end); near; near &= near - 1) {
                const size_t k = first + __builtin_ctz(near);
                const bool shows = layer.corners == 4 ? Loops::trace_quad(projection, k, outline)
                                                      : projection.trace(k, outline);
                if (shows) add_polygon<Loops>(projection, outline, layer.colors[k]);
            }
        }
    }

    template <class Loops>
    void add_polygon(const Projection& projection, const Outline& outline, Color color) {
        for (Upcoming& memory : upcoming_) memory.fetch_some();
        const Extent extent = outline.extent;
        const int rows = extent.bottom - extent.top;
        if (ends_used_ + rows > ends_.size()) ends_.resize(2 * (ends_used_ + size_.height));
        const Traced polygon{extent.top, extent.bottom, paint_of(color),
                             ptrdiff_t(ends_used_) - extent.top};
        Ends* ends = &ends_[ends_used_];
        for (int pair = 0; pair < outline.pairs; pair++)
            Loops::scan(ends, extent.top, extent.bottom, outline.lefts + 2 * pair,
                        outline.rights + 2 * pair, projection.full, polygon.paint, pair > 0);
        auto spans = [&](const Ends& row, int line) {
            return row.position[0][line] == 0 && row.position[1][line] == projection.full;
        };
        if (rows == projection.rows && spans(ends[0], 0) && spans(ends[rows - 1], LINES - 1))
            return start_over(color);  // it hides all that came before

        for (size_t block = 0; block < extents_.size(); block++) {
            for (uint32_t met = Loops::meeting(extents_[block], extent); met; met &= met - 1) {
                const Traced& lower = traced_[block * Extents::COUNT + __builtin_ctz(met)];
                int top = std::max(polygon.top, lower.top);
                Loops::cover(&ends_[polygon.ends + top], &ends_[lower.ends + top],
                             std::min(polygon.bottom, lower.bottom) - top, lower.paint);
            }
        }
        const size_t slot = traced_.size() % Extents::COUNT;
        Extents& boxes = slot ? extents_.back() : extents_.emplace_back();
        boxes.top[slot] = extent.top, boxes.bottom[slot] = extent.bottom;
        boxes.left[slot] = extent.left, boxes.right[slot] = extent.right;
        traced_.push_back(polygon);
        ends_used_ += rows;
    }

    // Works down the image in bands. Between calls, all of `changes_` is zero.
    template <class Loops> void fill() {
        const size_t stride = size_.width + SPILL;
        const int band = WEAVE * std::max<int>(BAND_BYTES / (WEAVE * stride * sizeof(uint64_t)), 1);
        if (changes_.size() < band * stride) changes_.resize(band * stride);
        // A truncating filter, which `darken` imitates, takes less from mixed pixels.
        const uint64_t start = palette_[0] * LINES * STEPS + EACH_CHANNEL * (darken_ ? 240 : 128);
        for (int top = 0; top < size_.height; top += band) {
            const int bottom = std::min(top + band, size_.height);
            for (const Traced& polygon : traced_) {
                int first = std::max<int>(polygon.top, top),
                    end = std::min<int>(polygon.bottom, bottom);
                if (first >= end) continue;
                Loops::add_changes(&ends_[polygon.ends + first], first - top, end - top,
                                   palette_.data(), polygon.paint, {changes_.data(), stride});
            }
            for (int row = top; row < bottom; row += WEAVE) {
                uint64_t totals[WEAVE] = {start, start, start, start};
                uint64_t* changes = &changes_[(row - top) * stride];
                Loops::sum(changes, totals, std::min(WEAVE, bottom - row), size_.width,
                           out_ + size_t(3) * row * size_.width);
                std::fill_n(changes + size_.width * WEAVE, SPILL * WEAVE, 0);
            }
        }
    }

    Size size_{};
    int darken_ = 0;
    uint8_t* out_ = nullptr;
    Upcoming upcoming_[2];
    std::vector<uint64_t> palette_;  // paint 0 is the background's
    int16_t recent_paints_[64];      // by a hash of their colour
    std::vector<Traced> traced_;
    std::vector<Extents> extents_;
    std::vector<Ends> ends_;
    size_t ends_used_ = 0;
    std::vector<uint64_t> changes_;
};

}  // namespace leakfree::drawing
