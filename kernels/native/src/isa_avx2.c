/* The kernels for x86-64 with AVX2, FMA and F16C. */
#ifdef __x86_64__
#define ISA avx2
#define ISA_AVX2
#define ISA_TARGET "avx2,fma,f16c"

#include <cpuid.h>

/* Older compilers cannot ask for F16C by name. A virtual machine is slow to answer CPUID, so it is asked only once. */
static int is_supported(void) {
    static unsigned features;
    unsigned a, b, d;
    if (!features) __cpuid(1, a, b, features, d);
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && features & bit_F16C;
}

#include "kernels.h"
#endif
