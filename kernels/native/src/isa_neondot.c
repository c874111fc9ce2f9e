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
#define APPLE_FEATURE "hw.optional.arm.FEAT_I8MM"
/* HWCAP2_I8MM, which older headers lack. */
#define LINUX_FEATURES (1 << 13)
#else
#define ISA neondot
#if defined(__clang__)
#define ISA_TARGET "dotprod"
#elif !defined(__ARM_FEATURE_DOTPROD)
#define ISA_TARGET "arch=armv8.2-a+dotprod"
#endif
#define APPLE_FEATURE "hw.optional.arm.FEAT_DotProd"
#define LINUX_FEATURES 0
#endif

#if defined(__linux__)
#include <sys/auxv.h>

static int is_supported(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP && (getauxval(AT_HWCAP2) & LINUX_FEATURES) == LINUX_FEATURES;
}
#elif defined(__APPLE__)
#include <sys/sysctl.h>

static int is_supported(void) {
    int has = 0;
    size_t size = sizeof has;
    return sysctlbyname(APPLE_FEATURE, &has, &size, NULL, 0) == 0 && has;
}
#else
static int is_supported(void) { return 0; }
#endif

#include "kernels.h"
#endif
