/* The kernels for x86-64 with AVX2, FMA and F16C. */
#ifdef __x86_64__
#define ISA avx2
#define ISA_AVX2
#define ISA_TARGET "avx2,fma,f16c"
#define IS_SUPPORTED processor_has(HAS_AVX2)

#include "kernels.h"
#endif
