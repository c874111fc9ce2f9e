/* The kernels for 32-bit Arm with NEON. */
#include "engine.h"

#ifdef PTE_ARMV7
#define ISA armv7
#define ISA_ARMV7
#ifndef __ARM_NEON
#define ISA_TARGET "fpu=neon"
#endif

#include <sys/auxv.h>

/* HWCAP_NEON, whose name differs from one C library to the next. */
static int is_supported(void) { return (getauxval(AT_HWCAP) & 1 << 12) != 0; }

#include "kernels.h"
#endif
