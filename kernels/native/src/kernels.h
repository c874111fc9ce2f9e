/* Every kernel, compiled for the instruction set that the including file names, and that set's table. */
#include <math.h>
#include <string.h>

#include "engine.h"
#include "steps.h"

#if defined(PTE_EMULATE) && defined(ISA_AVX512)
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#ifndef _mm512_cvtepi8_epi32 /* SIMDe 0.7 lacks it. */
typedef int8_t sixteen_bytes __attribute__((vector_size(16)));
#define _mm512_cvtepi8_epi32(x) __builtin_convertvector((sixteen_bytes)(x), vint)
#endif
#elif defined(ISA_AVX2) || defined(ISA_AVX512)
#include <immintrin.h>
#elif defined(ISA_NEON)
#include <arm_neon.h>
#ifndef __clang__
/* Scheduling before registers are allocated hoists a tile's loads until its sums spill. Before version 12, GCC may
 * forget the build's own options here, so they are repeated. */
#pragma GCC optimize("no-schedule-insns", "no-strict-aliasing", "no-math-errno")
#endif
#endif

#define PRAGMA_TEXT(...) _Pragma(#__VA_ARGS__)
#define PRAGMA(...) PRAGMA_TEXT(__VA_ARGS__)
#if defined(ISA_TARGET) && defined(__clang__)
PRAGMA(clang attribute push(__attribute__((target(ISA_TARGET))), apply_to = function))
#elif defined(ISA_TARGET)
PRAGMA(GCC target(ISA_TARGET))
#endif

#include "steps/attention.h"
#include "steps/convolution.h"
#include "steps/copy.h"
#include "steps/depthwise.h"
#include "steps/elementwise.h"
#include "steps/gather.h"
#include "steps/group_norm.h"
#include "steps/matmul.h"
#include "steps/normalization.h"
#include "steps/pool.h"
#include "steps/quantize.h"
#include "steps/reduce.h"
#include "steps/resize.h"
#include "steps/rotary.h"
#include "steps/winograd.h"

#if defined(ISA_TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif

/* The step loop runs these itself. */
#define run_scalar NULL
#define run_check NULL
#define run_jump NULL
#define run_host NULL
#define KERNEL(name, ...) run_##name,
static const pte_kernel kernels[] = {STEPS(KERNEL)};

#define DEFINE_ISA_NAMED(name)                                                                                         \
    const pte_isa pte_isa_##name = {#name, is_supported, LANES, PANEL, DOT_DEPTH, OPERAND_OFFSET, kernels}
#define DEFINE_ISA(name) DEFINE_ISA_NAMED(name)
DEFINE_ISA(ISA);
