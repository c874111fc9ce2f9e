/* The kernels for AArch64 with NEON's product of byte matrices. */
#ifdef __aarch64__
#define ISA_I8MM
#include "isa_neondot.c"
#endif
