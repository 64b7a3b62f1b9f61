// Draws from a NumPy bit generator, giving what `numpy.random.Generator` would. Needs no GIL.
#pragma once

#include <cstdint>

namespace leakfree {

struct BitGenerator {  // NumPy's bitgen_t, the documented way to draw from compiled code
    void* state;
    uint64_t (*next_uint64)(void*);
    uint32_t (*next_uint32)(void*);
    double (*next_double)(void*);
};

struct Random {
    BitGenerator* bits = nullptr;

    double random() { return bits->next_double(bits->state); }

    double uniform(double low, double high) { return low + (high - low) * random(); }

    // From `low` up to but not including `high`, by Lemire's method. One choice takes no draw.
    int32_t integers(int32_t low, int32_t high) {
        const uint32_t choices = uint32_t(high - low);
        if (choices == 1) return low;
        const uint32_t unfair = (0u - choices) % choices;
        uint64_t scaled;
        do {
            scaled = uint64_t(bits->next_uint32(bits->state)) * choices;
        } while (uint32_t(scaled) < unfair);
        return low + int32_t(scaled >> 32);
    }
};

}  // namespace leakfree
