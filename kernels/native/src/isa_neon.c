/* The kernels for AArch64 with NEON alone, which every such processor has. */
#ifdef __aarch64__
#define ISA neon
#define ISA_NEON

#include "kernels.h"
#endif
