// Numbers from many worlds that are computed on together, each exactly as a float would be.
//
// The file that includes this one has chosen a CPU, and defined how many REGISTERS to use, their
// types Floats, Ints and Doubles (each of the same number of lanes), and these:
//
//     sign_bits        a bit for each lane
//     load_fours       four numbers from every fourth of some rows, and store_fours back to them
//     transpose_fours  of four registers, within each run of four lanes
#pragma once

#include "algebra.h"

namespace batch {
namespace {

constexpr int REGISTER_LANES = sizeof(Floats) / sizeof(float);
constexpr int LANES = REGISTERS * REGISTER_LANES;

struct Lanes {
    Floats part[REGISTERS];

    Lanes() = default;
    BATCH_INLINE explicit Lanes(float everywhere) {
        for (Floats& each : part) each = everywhere - Floats{};
    }
};

struct Mask {
    Ints part[REGISTERS];
};

#define BATCH_FOR_EACH_PART(Result, expression)                       \
    Result result;                                                    \
    for (int i = 0; i < REGISTERS; ++i) result.part[i] = expression;  \
    return result;
#define BATCH_OPERATOR(Result, Operand, op)                           \
    BATCH_INLINE Result operator op(Operand a, Operand b) {           \
        BATCH_FOR_EACH_PART(Result, a.part[i] op b.part[i])           \
    }

BATCH_OPERATOR(Lanes, Lanes, +)
BATCH_OPERATOR(Lanes, Lanes, -)
BATCH_OPERATOR(Lanes, Lanes, *)
BATCH_OPERATOR(Lanes, Lanes, /)
BATCH_OPERATOR(Mask, Lanes, ==)
BATCH_OPERATOR(Mask, Lanes, !=)
BATCH_OPERATOR(Mask, Lanes, >)
BATCH_OPERATOR(Mask, Lanes, <)
BATCH_OPERATOR(Mask, Lanes, >=)
BATCH_OPERATOR(Mask, Lanes, <=)
BATCH_OPERATOR(Mask, Mask, &)
BATCH_OPERATOR(Mask, Mask, |)

BATCH_INLINE Lanes operator-(Lanes a) { BATCH_FOR_EACH_PART(Lanes, -a.part[i]) }
BATCH_INLINE Mask operator!(Mask a) { BATCH_FOR_EACH_PART(Mask, ~a.part[i]) }
BATCH_INLINE Lanes lesser(Lanes a, Lanes b) {
    BATCH_FOR_EACH_PART(Lanes, a.part[i] < b.part[i] ? a.part[i] : b.part[i])
}
BATCH_INLINE Lanes greater(Lanes a, Lanes b) {
    BATCH_FOR_EACH_PART(Lanes, a.part[i] > b.part[i] ? a.part[i] : b.part[i])
}
BATCH_INLINE Lanes choose(Mask condition, Lanes a, Lanes b) {
    BATCH_FOR_EACH_PART(Lanes, condition.part[i] ? a.part[i] : b.part[i])
}

BATCH_INLINE Lanes root(Lanes a) {
    for (Floats& part : a.part) {
        for (int i = 0; i < REGISTER_LANES; ++i) part[i] = __builtin_sqrtf(part[i]);
    }
    return a;
}

#undef BATCH_OPERATOR
#undef BATCH_FOR_EACH_PART

BATCH_INLINE uint32_t lane_bits(Mask mask) {
    uint32_t bits = 0;
    for (int i = 0; i < REGISTERS; ++i) bits |= sign_bits(mask.part[i]) << (i * REGISTER_LANES);
    return bits;
}

constexpr uint32_t first_lanes(int count) { return uint32_t((uint64_t(1) << count) - 1); }

BATCH_INLINE bool all(Mask mask) { return lane_bits(mask) == first_lanes(LANES); }
BATCH_INLINE bool any(Mask mask) { return lane_bits(mask) != 0; }

BATCH_INLINE Mask mask_of(uint32_t bits) {
    Ints places = {};
    for (int i = 0; i < REGISTER_LANES; ++i) places[i] = 1 << i;
    Mask mask;
    for (int i = 0; i < REGISTERS; ++i) {
        mask.part[i] = (places & int(bits >> (i * REGISTER_LANES))) != 0;
    }
    return mask;
}

// Fills `numbers`, by fours, with those of a source for each lane. A null source gives zeros.
template <int First, int Count>
BATCH_INLINE void gather(void* numbers, const void* const* sources) {
    static constexpr float ZEROS[First + Count] = {};
    for (int part = 0; part < REGISTERS; ++part) {
        const float* from[REGISTER_LANES];
        for (int i = 0; i < REGISTER_LANES; ++i) {
            const void* source = sources[part * REGISTER_LANES + i];
            from[i] = source ? static_cast<const float*>(source) : ZEROS;
        }
        for (int at = First; at < First + Count; at += 4) {
            Floats block[4];
            for (int k = 0; k < 4; ++k) block[k] = load_fours(from + k, at);
            transpose_fours(block);
            for (int k = 0; k < 4; ++k) static_cast<Lanes*>(numbers)[at + k].part[part] = block[k];
        }
    }
}

template <int First, int Count>
BATCH_INLINE void scatter(const void* numbers, void* const* targets) {
    float nowhere[First + Count];
    for (int part = 0; part < REGISTERS; ++part) {
        float* to[REGISTER_LANES];
        for (int i = 0; i < REGISTER_LANES; ++i) {
            void* target = targets[part * REGISTER_LANES + i];
            to[i] = target ? static_cast<float*>(target) : nowhere;
        }
        for (int at = First; at < First + Count; at += 4) {
            Floats block[4];
            for (int k = 0; k < 4; ++k)
                block[k] = static_cast<const Lanes*>(numbers)[at + k].part[part];
            transpose_fours(block);
            for (int k = 0; k < 4; ++k) store_fours(block[k], to + k, at);
        }
    }
}

using Number = Lanes;

}  // namespace
}  // namespace batch
