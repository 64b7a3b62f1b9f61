// Numbers from many worlds that are computed on together, each exactly as a float would be.
//
// The file that includes this one has chosen a CPU, and defined the register types Floats, Ints
// and Doubles (each of the same number of lanes), sign_bits(Ints), and how many REGISTERS to use.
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
BATCH_OPERATOR(Mask, Lanes, >=)
BATCH_OPERATOR(Mask, Lanes, <=)
BATCH_OPERATOR(Mask, Mask, &)

BATCH_INLINE Lanes operator-(Lanes a) { BATCH_FOR_EACH_PART(Lanes, -a.part[i]) }
BATCH_INLINE Lanes lesser(Lanes a, Lanes b) {
    BATCH_FOR_EACH_PART(Lanes, a.part[i] < b.part[i] ? a.part[i] : b.part[i])
}
BATCH_INLINE Lanes greater(Lanes a, Lanes b) {
    BATCH_FOR_EACH_PART(Lanes, a.part[i] > b.part[i] ? a.part[i] : b.part[i])
}
BATCH_INLINE Lanes choose(Mask condition, Lanes a, Lanes b) {
    BATCH_FOR_EACH_PART(Lanes, condition.part[i] ? a.part[i] : b.part[i])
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

}  // namespace
}  // namespace batch
