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
BATCH_INLINE void transpose_fours(Floats (&q)[4]) {
    const Quad low01 = mix<0, 4, 1, 5>(q[0], q[1]), high01 = mix<2, 6, 3, 7>(q[0], q[1]);
    const Quad low23 = mix<0, 4, 1, 5>(q[2], q[3]), high23 = mix<2, 6, 3, 7>(q[2], q[3]);
    q[0] = mix<0, 1, 4, 5>(low01, low23), q[1] = mix<2, 3, 6, 7>(low01, low23);
    q[2] = mix<0, 1, 4, 5>(high01, high23), q[3] = mix<2, 3, 6, 7>(high01, high23);
}
}  // namespace
}  // namespace batch

#include "sines.h"
#include "solving.h"
#include "hits.h"

const batch::Width batch::BASELINE = {
    "baseline", LANES, &SINGLE, memory_for, solve, cast, rotations};
