// Sixteen lanes in one AVX-512 register, for the packs that would leave a second empty.
#ifdef __x86_64__
#define BATCH_REGISTERS 1
#define BATCH_WIDTH AVX512_NARROW
#define BATCH_NARROWER SINGLE
#include "avx512.h"
#endif
