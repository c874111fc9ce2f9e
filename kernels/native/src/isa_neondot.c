/* The kernels for AArch64 with NEON's byte dot product. */
#ifdef __aarch64__
#define ISA neondot
#define ISA_EXTENDS neon
#define ISA_NEON
#define ISA_SDOT
#if defined(__clang__)
#define ISA_TARGET "dotprod"
#elif !defined(__ARM_FEATURE_DOTPROD)
#define ISA_TARGET "arch=armv8.2-a+dotprod"
#endif

#if defined(__linux__)
#include <sys/auxv.h>

static int is_supported(void) { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
#elif defined(__APPLE__)
#include <sys/sysctl.h>

static int is_supported(void) {
    int has = 0;
    size_t size = sizeof has;
    return sysctlbyname("hw.optional.arm.FEAT_DotProd", &has, &size, NULL, 0) == 0 && has;
}
#else
static int is_supported(void) { return 0; }
#endif

#include "kernels.h"
#endif
