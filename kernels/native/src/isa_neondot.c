/* The kernels for AArch64 with NEON's byte dot product, and with ISA_I8MM its product of byte matrices too. */
#ifdef __aarch64__
#define ISA_EXTENDS neon
#define ISA_NEON
#define ISA_SDOT

#ifdef ISA_I8MM
#define ISA neoni8mm
#if defined(__clang__)
#define ISA_TARGET "dotprod,i8mm"
#elif !defined(__ARM_FEATURE_MATMUL_INT8) || !defined(__ARM_FEATURE_DOTPROD)
#define ISA_TARGET "arch=armv8.2-a+dotprod+i8mm"
#endif
#define IS_SUPPORTED processor_has(HAS_I8MM)
#else
#define ISA neondot
#if defined(__clang__)
#define ISA_TARGET "dotprod"
#elif !defined(__ARM_FEATURE_DOTPROD)
#define ISA_TARGET "arch=armv8.2-a+dotprod"
#endif
#define IS_SUPPORTED processor_has(HAS_DOT_PRODUCT)
#endif

#include "kernels.h"
#endif
