/* The kernels for x86-64 with AVX-512. With PTE_EMULATE, SIMDe stands in for the instructions, for tests. */
#ifdef __x86_64__
#define ISA_AVX512
#ifdef ISA_VNNI
#define LAST_FEATURE "avx512vnni"
#define LEVEL HAS_VNNI
#else
#define ISA avx512
#define LAST_FEATURE "fma"
#define LEVEL HAS_AVX512
#endif

#ifndef PTE_EMULATE
#define ISA_TARGET "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl," LAST_FEATURE
#define IS_SUPPORTED processor_has(LEVEL)
#endif

#include "kernels.h"
#endif
