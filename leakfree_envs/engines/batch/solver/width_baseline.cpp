// Eight lanes in two of the 128-bit registers that every 64-bit CPU has: SSE2 or NEON.
#include "widths.h"

#ifdef BATCH_HAS_LANES

#include <cstring>

namespace batch {
namespace {
typedef float Floats __attribute__((vector_size(16)));
typedef int Ints __attribute__((vector_size(16)));
typedef double Doubles __attribute__((vector_size(32)));
constexpr int REGISTERS = 2;

inline uint32_t sign_bits(Ints mask) {
#ifdef __SSE2__
    return uint32_t(__builtin_ia32_movmskps((Floats)mask));
#else
    const Ints bits = mask & Ints{1, 2, 4, 8};
    return uint32_t(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}
}  // namespace
}  // namespace batch

#include "packs.h"

const batch::Width batch::BASELINE = {"baseline", LANES, solve_velocities, solve_positions,
                                      rotations};

#endif
