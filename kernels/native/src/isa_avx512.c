/* The kernels for x86-64 with AVX-512. With PTE_EMULATE, SIMDe stands in for the instructions, for tests. */
#ifdef __x86_64__
#define ISA_AVX512
#ifdef ISA_VNNI
#define LAST_FEATURE "avx512vnni"
#else
#define ISA avx512
#define LAST_FEATURE "fma"
#endif

#ifdef PTE_EMULATE
static int is_supported(void) { return 1; }
#else
#define ISA_TARGET "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl," LAST_FEATURE
static int is_supported(void) {
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports(LAST_FEATURE);
}
#endif

#include "kernels.h"
#endif
