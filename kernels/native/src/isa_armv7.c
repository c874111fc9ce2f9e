/* The kernels for 32-bit Arm with NEON. */
#include "engine.h"

#ifdef PTE_ARMV7
#define ISA armv7
#define ISA_ARMV7
#ifndef __ARM_NEON
#define ISA_TARGET "fpu=neon"
#endif
#define IS_SUPPORTED processor_has(HAS_NEON)

#include "kernels.h"
#endif
