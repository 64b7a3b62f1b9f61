// Eight lanes in two of the 128-bit registers that every 64-bit CPU has: SSE2 or NEON.
#include <cstring>

#include "algebra.h"
#include "widths.h"

namespace batch {
namespace {
using Floats = Quad;
using Ints = QuadMask;
typedef double Doubles __attribute__((vector_size(32)));
constexpr int REGISTERS = 2;

inline uint32_t sign_bits(Ints mask) { return quad_bits(mask); }

BATCH_INLINE Floats load_fours(const float* const* rows, int at) {
    Floats four;
    std::memcpy(&four, rows[0] + at, sizeof four);
    return four;
}
BATCH_INLINE void store_fours(Floats four, float* const* rows, int at) {
    std::memcpy(rows[0] + at, &four, sizeof four);
}
BATCH_INLINE void transpose_fours(Floats (&block)[4]) { transpose(block); }
}  // namespace
}  // namespace batch

#include "sines.h"
#include "solving.h"
#include "hits.h"

const batch::Width batch::BASELINE = {
    "baseline", LANES, &SINGLE, memory_for, solve, cast, rotations};
