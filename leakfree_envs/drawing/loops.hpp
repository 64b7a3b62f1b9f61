// The painter's data and its inner loops, for any CPU. loops_avx2.hpp gives the same bits faster.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace leakfree::drawing {

// A colour is one word, its channels 16 bits apart, so one multiplication weights all three. A
// pixel's weights sum to LINES * STEPS = 256, which leaves each mean in its channel's high byte.
constexpr int LINES = 8;   // scan lines in a row of pixels
constexpr int STEPS = 32;  // positions across a pixel
// Changes of colour are stored for WEAVE rows side by side, so that they are summed together.
constexpr int WEAVE = 4;

// One polygon on the scan lines of one row of pixels. Index 0 is its left end, and 1 its right.
struct alignas(32) Ends {
    int16_t position[2][LINES];
    int16_t under[2][LINES];  // the paint beneath; the polygon's own if the end is hidden
};

// An edge bounds its polygon at `x + slope * n`, but not past `limit`, on line `first + n`.
struct Edge {
    float first, lines, x, slope, limit;
};

// The boxes around 16 polygons: rows [top, bottom) and positions [left, right].
struct alignas(32) Extents {
    static constexpr int COUNT = 16;
    int16_t top[COUNT], bottom[COUNT], left[COUNT], right[COUNT];
};

struct Extent {
    int16_t top, bottom, left, right;
};

// Rows of changes. Those of one row lie WEAVE apart.
struct Band {
    uint64_t* changes;
    size_t columns;

    uint64_t* row(unsigned index) const {
        return changes + index / WEAVE * WEAVE * columns + index % WEAVE;
    }
};

// Spreads one end's change of colour over the pixel that it falls in and the next. A change may be
// negative: it wraps around, and the running sum wraps back.
inline void add_end(uint64_t* changes, size_t position, uint64_t change) {
    const uint64_t beyond = change * (position % STEPS);
    changes += position / STEPS * WEAVE;
    changes[0] += change * STEPS - beyond;
    changes[WEAVE] += beyond;
}

// In vectors of 16 bytes, which every 64-bit CPU has.
struct PlainLoops {
    using Lines = int16_t __attribute__((vector_size(16), may_alias));
    using Words = uint64_t __attribute__((vector_size(16)));
    using Wholes = int32_t __attribute__((vector_size(16)));
    using Floats = float __attribute__((vector_size(16)));

    template <class Projection, class Outline>
    static bool trace_quad(const Projection& projection, size_t polygon, Outline& outline) {
        return projection.trace(polygon, outline);
    }

    // Finds the ends that two left and two right edges give. With `widen`, adds to earlier edges.
    static void scan(Ends* ends, int top, int bottom, const Edge* left_pair, const Edge* right_pair,
                     float full, int16_t paint, bool widen) {
        const Edge lefts[] = {left_pair[0], left_pair[1]},
                   rights[] = {right_pair[0], right_pair[1]};
        for (int row = top; row < bottom; row++, ends++) {
            Lines start = side<false>(lefts, row, full), stop = side<true>(rights, row, 0);
            if (widen) {
                const Lines old_start = lines(ends->position[0]),
                            old_stop = lines(ends->position[1]);
                start = start < old_start ? start : old_start,
                stop = stop > old_stop ? stop : old_stop;
            }
            lines(ends->position[0]) = start, lines(ends->position[1]) = stop;
            lines(ends->under[0]) = lines(ends->under[1]) = ~(start < stop) & paint;
        }
    }

    // A bit for each of the boxes that meets `extent`.
    static uint32_t meeting(const Extents& boxes, Extent extent) {
        uint32_t found = 0;
        for (int k = 0; k < Extents::COUNT; k += LINES) {
            const Lines met =
                (lines(boxes.top + k) < extent.bottom) & (lines(boxes.bottom + k) > extent.top) &
                (lines(boxes.left + k) <= extent.right) & (lines(boxes.right + k) >= extent.left);
            found |= total(met & Lines{1, 2, 4, 8, 16, 32, 64, 128}) << k;
        }
        return found;
    }

    // Marks the ends of `upper` that lie on `lower`, and those of `lower` that it hides.
    // Ends at the same position count as in the order of their polygons, so the changes cancel.
    static void cover(Ends* upper, Ends* lower, int rows, int16_t lower_paint) {
        const Lines paint = Lines{} + lower_paint;
        for (; rows > 0; rows--, upper++, lower++) {
            const Lines a[] = {lines(upper->position[0]), lines(upper->position[1])};
            const Lines b[] = {lines(lower->position[0]), lines(lower->position[1])};
            for (int side = 0; side < 2; side++) {
                const Lines lies = (a[0] < a[1]) & ~(a[side] < b[0]) & (a[side] < b[1]);
                const Lines hides = (a[0] < b[side]) & ~(a[1] < b[side]);
                Lines &above = lines(upper->under[side]), &below = lines(lower->under[side]);
                above ^= (above ^ paint) & lies;
                below ^= (below ^ paint) & hides;
            }
        }
    }

    // Adds the visible ends of a polygon of `paint` to rows [top, bottom) of the band.
    static void add_changes(const Ends* ends, int top, int bottom, const uint64_t* palette,
                            int16_t paint, Band band) {
        const uint64_t color = palette[paint];
        for (int row = top; row < bottom; row++, ends++) {
            uint64_t* changes = band.row(row);
            for (int side = 0; side < 2; side++) {
                const int16_t *positions = ends->position[side], *under = ends->under[side];
                auto change = [&](int line) {
                    return side ? palette[under[line]] - color : color - palette[under[line]];
                };
                const bool on_one_paint = !any(lines(under) ^ under[0]);
                if (on_one_paint && (under[0] == paint || add_steep(changes, positions, change(0))))
                    continue;
                for (int line = 0; line < LINES; line++)
                    add_end(changes, positions[line], change(line));
            }
        }
    }

    // Turns columns [from, width) of up to WEAVE rows of changes into pixels, and zeroes them.
    static void sum(uint64_t* changes, uint64_t* totals, int rows, int width, uint8_t* out,
                    int from = 0) {
        for (int row = 0; row < rows; row++, out += 3 * width) {
            uint64_t sum = totals[row];
            for (int x = from; x < width; x++) {
                sum += changes[x * WEAVE + row];
                out[3 * x] = sum >> 8, out[3 * x + 1] = sum >> 24, out[3 * x + 2] = sum >> 40;
            }
        }
        std::fill(changes + from * WEAVE, changes + width * WEAVE, 0);
    }

private:
    static Lines& lines(int16_t* eight) { return *reinterpret_cast<Lines*>(eight); }
    static Lines lines(const int16_t* eight) { return *reinterpret_cast<const Lines*>(eight); }
    static bool any(Lines values) { return Words(values)[0] | Words(values)[1]; }

    // Of small numbers that aren't negative.
    static uint64_t total(Lines values) {
        return (Words(values)[0] + Words(values)[1]) * 0x0001'0001'0001'0001 >> 48;
    }

    // The outermost of `neutral` and two edges, on each line of a row.
    template <bool RIGHTWARD> static Lines side(const Edge (&edges)[2], int row, float neutral) {
        Wholes halves[2];
        for (int half = 0; half < 2; half++) {
            const Floats line = Floats{0, 1, 2, 3} + float(row * LINES + 4 * half);
            Floats outermost = Floats{} + neutral;
            for (const Edge& edge : edges) {
                const Floats along = line - edge.first, limit = Floats{} + edge.limit;
                Floats x = edge.x + edge.slope * along;
                x = RIGHTWARD ? (x < limit ? x : limit) : (x > limit ? x : limit);
                const Wholes further = RIGHTWARD ? x > outermost : x < outermost;
                const Wholes taken = further & (along >= 0) & (along < edge.lines);
                outermost = Floats((Wholes(x) & taken) | (Wholes(outermost) & ~taken));
            }
            halves[half] = __builtin_convertvector(outermost + 0.5f, Wholes);
        }
        using Both = int32_t __attribute__((vector_size(32)));
        Both both;
        std::memcpy(&both, halves, sizeof both);
        return __builtin_convertvector(both, Lines);
    }

    // Does what `add_end` would for every line at once, if they all fall within two pixels.
    static bool add_steep(uint64_t* changes, const int16_t* positions, uint64_t change) {
        const int16_t left = std::min(positions[0], positions[LINES - 1]) & -STEPS;
        const Lines offsets = lines(positions) - left;
        if (any(offsets & int16_t(-2 * STEPS))) return false;
        const uint64_t third = total((offsets - STEPS) & (offsets > STEPS));
        const uint64_t first = LINES * STEPS - total(offsets) + third;
        changes += left / STEPS * WEAVE;
        changes[0] += change * first;
        changes[WEAVE] += change * (LINES * STEPS - first - third);
        changes[2 * WEAVE] += change * third;
        return true;
    }
};

}  // namespace leakfree::drawing
