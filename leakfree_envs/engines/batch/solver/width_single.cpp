// One island at a time, where a branch can skip what the island doesn't need.
#include <cstring>

#include "algebra.h"
#include "widths.h"

namespace batch {
namespace {

using Number = float;

bool mask_of(uint32_t bits) { return bits; }
uint32_t lane_bits(bool mask) { return mask; }

template <int First, int Count> void gather(void* numbers, const void* const* sources) {
    std::memcpy(static_cast<float*>(numbers) + First, static_cast<const float*>(*sources) + First,
                Count * sizeof(float));
}

template <int First, int Count> void scatter(const void* numbers, void* const* targets) {
    std::memcpy(static_cast<float*>(*targets) + First, static_cast<const float*>(numbers) + First,
                Count * sizeof(float));
}

void rotations(const float* angle, float* sine, float* cosine) {
    const Rotation<float> turn = rotation(*angle);
    *sine = turn.sin;
    *cosine = turn.cos;
}

}  // namespace
}  // namespace batch

#include "solving.h"
#include "hits.h"

const batch::Width batch::SINGLE = {"single", 1, nullptr, memory_for, solve, cast, rotations};
