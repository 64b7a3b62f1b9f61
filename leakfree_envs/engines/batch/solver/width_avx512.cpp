// Thirty-two lanes in two AVX-512 registers, so that one's arithmetic fills the other's waits.
#ifdef __x86_64__
#define BATCH_REGISTERS 2
#define BATCH_WIDTH AVX512
#define BATCH_NARROWER AVX512_NARROW
#include "avx512.h"
#endif
