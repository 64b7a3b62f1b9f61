// Finds out, once, which widths this CPU runs and whose sines this C library has.
#include "widths.h"

#include <atomic>

namespace batch {

bool polynomial_sines = true;

namespace {

// The polynomial rounds the wrong way for about one angle in a hundred. A library with another
// method can't agree on all of these.
bool has_the_librarys_sines(const Width& width) {
    for (int first = 0; first < 4096; first += width.lanes) {
        float angles[MOST_LANES], sines[MOST_LANES], cosines[MOST_LANES];
        for (int i = 0; i < width.lanes; ++i) angles[i] = float(first + i - 2048) * 0.0577f;
        width.rotations(angles, sines, cosines);
        for (int i = 0; i < width.lanes; ++i) {
            float sine, cosine;
            SINGLE.rotations(&angles[i], &sine, &cosine);
            if (sine != sines[i] || cosine != cosines[i]) return false;
        }
    }
    return true;
}

struct Widths {
    const Width* usable[5] = {&SINGLE};
    std::atomic<const Width*> chosen;

    Widths() {
        int count = 1;
        usable[count++] = &BASELINE;
#ifdef __x86_64__
        __builtin_cpu_init();
        if (__builtin_cpu_supports("avx2")) usable[count++] = &AVX2;
        if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
            usable[count++] = &AVX512;
        }
#endif
        chosen = usable[count - 1];
        polynomial_sines = has_the_librarys_sines(*usable[count - 1]);
    }
} widths;

}  // namespace

const Width* const* usable_widths() { return widths.usable; }
const Width& chosen_width() { return *widths.chosen; }
void choose_width(const Width& width) { widths.chosen = &width; }

}  // namespace batch
