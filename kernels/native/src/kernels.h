/* Every kernel, compiled for the instruction set that the including file names, and that set's table.
 * A set that only adds a dot product to another names that one as ISA_EXTENDS, and shares most of its kernels. */
#include <math.h>
#include <string.h>

#include "control.h"
#include "processor.h"

#ifndef IS_SUPPORTED
#define IS_SUPPORTED true
#endif
/* A virtual machine is slow to answer, so it is asked only once. This comes before any new instruction is allowed. */
static int is_supported(void) {
    static _Atomic int answer = -1;
    int known = atomic_load_explicit(&answer, memory_order_relaxed);
    if (known < 0) atomic_store_explicit(&answer, known = IS_SUPPORTED, memory_order_relaxed);
    return known;
}

#if defined(PTE_EMULATE) && defined(ISA_AVX512)
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#ifndef _mm512_cvtepi8_epi32 /* SIMDe 0.7 lacks it. */
#define _mm512_cvtepi8_epi32(x) __builtin_convertvector((int8_t __attribute__((vector_size(16))))(x), vint)
#endif
#elif defined(ISA_AVX2) || defined(ISA_AVX512)
#include <immintrin.h>
#elif defined(ISA_NEON)
#include <arm_neon.h>
#endif

#if (defined(ISA_NEON) || defined(ISA_ARMV7)) && !defined(__clang__)
/* Scheduling before registers are allocated hoists a tile's loads until its sums spill. Before version 12, GCC may
 * forget the build's own options here, so they are repeated. */
#pragma GCC optimize("no-schedule-insns", "no-strict-aliasing", "no-math-errno")
#endif

#define PRAGMA_TEXT(...) _Pragma(#__VA_ARGS__)
#define PRAGMA(...) PRAGMA_TEXT(__VA_ARGS__)
#if defined(ISA_TARGET) && defined(__clang__)
PRAGMA(clang attribute push(__attribute__((target(ISA_TARGET))), apply_to = function))
#elif defined(ISA_TARGET)
PRAGMA(GCC target(ISA_TARGET))
#endif

/* A library has one instruction set, which so has all the kernels. */
#ifdef PTE_LIBRARY
#undef ISA_EXTENDS
#define PTE_HAS_KERNELS
#endif

#ifdef ISA_EXTENDS
#define ISA_BASE ISA_EXTENDS
/* The headers have functions that only the shared kernels call. */
#pragma GCC diagnostic ignored "-Wunused-function"
#else
#define ISA_BASE ISA
#endif

#include "convert.h"
#include "formats.h"
#ifdef PTE_LIBRARY
#include PTE_STEPS
#else
#include "steps.h"
#endif

#if defined(ISA_TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif

#ifdef PTE_LIBRARY
#define NUMBERED_KERNEL(opcode, name) [opcode] = KERNEL(ISA, name),
static pte_kernel *const kernels[] = {[STEP_host] = NULL, STEPS(NUMBERED_KERNEL)};
#else
#define DECLARE_PLAIN(name) pte_kernel KERNEL(generic, name);
#define DECLARE_VECTOR(name) pte_kernel KERNEL(ISA_BASE, name);
#define DECLARE_DOT(name) pte_kernel KERNEL(ISA, name);
STEPS(DECLARE_PLAIN, DECLARE_VECTOR, DECLARE_DOT)

#define PLAIN_KERNEL(name) KERNEL(generic, name),
#define VECTOR_KERNEL(name) KERNEL(ISA_BASE, name),
#define DOT_KERNEL(name) KERNEL(ISA, name),
static pte_kernel *const kernels[] = {[STEP_host] = NULL, STEPS(PLAIN_KERNEL, VECTOR_KERNEL, DOT_KERNEL)};
#endif

#ifdef PTE_LIBRARY
#define ISA_NAMED(name) pte_only_isa
#else
#define ISA_NAMED(name) pte_isa_##name
#endif
#define NAMED_ISA(name) ISA_NAMED(name)
#define QUOTED(name) #name
#define NAME_OF(name) QUOTED(name)
PTE_INTERNAL const pte_isa NAMED_ISA(ISA) = {
    .name = NAME_OF(ISA),
    .is_supported = is_supported,
    .tiles = TILES,
    .kernels = kernels,
    .formats = formats,
    .convert_run = USES(TYPE_float16) | USES(TYPE_bfloat16) ? KERNEL(ISA_BASE, convert_run) : NULL,
};
