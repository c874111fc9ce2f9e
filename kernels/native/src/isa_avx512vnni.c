/* The kernels for x86-64 with AVX-512 and its byte dot product. */
#define ISA avx512vnni
#define ISA_EXTENDS avx512
#define ISA_VNNI
#include "isa_avx512.c"
