/* Small things that all kernels use: hints to the compiler, and integer arithmetic. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Whether a member of an ENUM can occur. A library knows its model's, and so has no code for the others. */
#ifdef PTE_LIBRARY
#define USES(member) USES_##member
#else
#define USES(member) 1
#endif

/* A product and a sum are fused only where a kernel says so, and results do not depend on the compiler's options. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off", "no-strict-aliasing", "no-math-errno")
#endif

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#ifdef __clang__
/* Given a count, Clang unrolls before inlining has made the loop's own count a constant, and a tile's sums then stay
 * in memory, at a quarter of the speed. */
#define UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

/* For a pointer that may be NULL. */
INLINE const float *optional_at(const float *floats, int64_t offset) { return floats ? floats + offset : NULL; }

INLINE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

INLINE int64_t greatest(int64_t a, int64_t b) { return a > b ? a : b; }

INLINE int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

INLINE int64_t round_up(int64_t a, int64_t multiple) { return divide_up(a, multiple) * multiple; }

typedef struct {
    int64_t first, end;
} span;

/* The taps of a window, whose first is at `start`, that fall inside an axis of `size`. */
INLINE span taps_inside(int64_t start, int64_t taps, int64_t dilation, int64_t size) {
    if (start >= 0 && start + (taps - 1) * dilation < size) return (span){0, taps};
    return (span){start < 0 ? divide_up(-start, dilation) : 0,
                  start < size ? least(taps, divide_up(size - start, dilation)) : 0};
}
