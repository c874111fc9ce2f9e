/* Vectors of floats and of 32-bit integers. Arithmetic is the compiler's; all else that differs by instruction set
 * is here, or in bytes.h, dot.h or halves.h. A matrix tile is TILE_ROWS by TILE_VECTORS accumulators, which leaves
 * registers for its operands. */
#pragma once

#include "fields.h"

#if defined(ISA_AVX512)
enum { LANES = 16, TILE_VECTORS = 4 };
#elif defined(ISA_AVX2)
enum { LANES = 8, TILE_VECTORS = 2 };
#elif defined(ISA_NEON)
enum { LANES = 4, TILE_VECTORS = 4 };
#else
enum { LANES = 4, TILE_VECTORS = 2 };
#endif
enum { PANEL = LANES * TILE_VECTORS };

/* STACK_RUN is the elements of a buffer on the stack, of which a step may have a dozen. */
#ifdef ISA_SCALAR
enum { IS_SCALAR = 1, TILE_ROWS = 2, STACK_RUN = 16 };
#else
enum { IS_SCALAR = 0, TILE_ROWS = 6, STACK_RUN = 256 };
#endif

typedef float vfloat __attribute__((vector_size(LANES * 4)));
typedef int32_t vint __attribute__((vector_size(LANES * 4)));
typedef uint32_t vbits __attribute__((vector_size(LANES * 4)));
typedef float unaligned_vfloat __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

/* For the totals of long sums. Equal terms round the same way each time, so a float's error grows with their number:
 * 2e-3 after 250,000. A float therefore takes about SUMMED_FLOATS terms, and is then added to a double. */
typedef double vdouble __attribute__((vector_size(LANES * 8), aligned(8), may_alias));
enum { SUMMED_FLOATS = 64 };
/* Macros, since no instruction set passes so wide a vector in a register. */
#define TO_DOUBLES(x) __builtin_convertvector(x, vdouble)
#define TO_FLOATS(x) __builtin_convertvector(x, vfloat)

INLINE vfloat load(const float *from) { return *(const unaligned_vfloat *)from; }

INLINE void store(float *to, vfloat x) { *(unaligned_vfloat *)to = x; }

/* Subtracting zero keeps the sign of a zero, where adding it would not. */
INLINE vfloat splat(float x) { return x - (vfloat){0}; }

/* `mask` is a comparison's result. */
INLINE vfloat choose(vint mask, vfloat yes, vfloat no) { return (vfloat)((mask & (vint)yes) | (~mask & (vint)no)); }

INLINE vint lane_numbers(void) {
    static const int32_t ramp[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vint lanes;
    memcpy(&lanes, ramp, sizeof lanes);
    return lanes;
}

INLINE vint first_lanes(int64_t count) { return lane_numbers() < (int32_t)count; }

/* `at_least` and `at_most` give `x` where either operand is NaN. The partial forms touch `count` < LANES floats. */
#if defined(ISA_AVX512)
INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vfloat at_least(vfloat x, vfloat low) { return _mm512_max_ps(low, x); }
INLINE vfloat at_most(vfloat x, vfloat high) { return _mm512_min_ps(high, x); }
INLINE vfloat square_root(vfloat x) { return _mm512_sqrt_ps(x); }
#elif defined(ISA_AVX2)
INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vfloat at_least(vfloat x, vfloat low) { return _mm256_max_ps(low, x); }
INLINE vfloat at_most(vfloat x, vfloat high) { return _mm256_min_ps(high, x); }
INLINE vfloat square_root(vfloat x) { return _mm256_sqrt_ps(x); }
#else
#if defined(ISA_ARMV7)
/* 32-bit NEON takes subnormal floats for zero, so GCC never uses it for floats unasked. */
INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) {
    __asm__("vmla.f32 %q0, %q1, %q2" : "+w"(c) : "w"(a), "w"(b));
    return c;
}
INLINE vint is_greater(vfloat a, vfloat b) {
    vint mask;
    __asm__("vcgt.f32 %q0, %q1, %q2" : "=w"(mask) : "w"(a), "w"(b));
    return mask;
}
#else
INLINE vint is_greater(vfloat a, vfloat b) { return a > b; }
#if defined(ISA_NEON)
INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) { return vfmaq_f32(c, a, b); }
#else
INLINE vfloat multiply_add(vfloat a, vfloat b, vfloat c) { return a * b + c; }
#endif
#endif
/* NEON's own maximum gives either the NaN or the number, whichever side each is on. */
INLINE vfloat at_least(vfloat x, vfloat low) { return choose(is_greater(low, x), low, x); }
INLINE vfloat at_most(vfloat x, vfloat high) { return choose(is_greater(x, high), high, x); }
#if defined(ISA_NEON)
INLINE vfloat square_root(vfloat x) { return vsqrtq_f32(x); }
#else
INLINE vfloat square_root(vfloat x) { return (vfloat){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
#endif
#endif

/* sum + a * b, with the sum staying in its register. With only sixteen, GCC otherwise moves a tile's sums from one to
 * another until two of them spill. */
INLINE vfloat add_product(vfloat sum, float a, vfloat b) {
#if defined(ISA_AVX2)
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(splat(a)), "x"(b));
    return sum;
#elif defined(ISA_ARMV7)
    __asm__("vmla.f32 %q0, %q1, %y2" : "+w"(sum) : "w"(b), "t"(a));
    return sum;
#else
    return multiply_add(splat(a), b, sum);
#endif
}

#if defined(ISA_AVX512) && !defined(PTE_EMULATE)
/* Part of a vector costs no more than all of it, and the partial forms take a `count` of LANES too. */
#define HAS_MASKS 1
INLINE vfloat load_partial(const float *from, int64_t count) { return _mm512_maskz_loadu_ps((1u << count) - 1, from); }
INLINE void store_partial(float *to, vfloat x, int64_t count) { _mm512_mask_storeu_ps(to, (1u << count) - 1, x); }
#else
#define HAS_MASKS 0
#if defined(ISA_AVX2)
INLINE vfloat load_partial(const float *from, int64_t count) {
    return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
}
#else
INLINE vfloat load_partial(const float *from, int64_t count) {
    vfloat x = {0};
    for (int lane = 0; lane < count; lane++) x[lane] = from[lane];
    return x;
}
#endif
/* AVX2's masked store takes dozens of cycles on AMD processors. */
INLINE void store_partial(float *to, vfloat x, int64_t count) {
    float lanes[LANES];
    const float *from = lanes;
    store(lanes, x);
    UNROLL
    for (int part = LANES / 2; part > 0; part /= 2)
        if (count & part) memcpy(to, from, part * sizeof(float)), to += part, from += part;
}
#endif

/* At most `count` floats, which is positive. Lanes past them load as zero. */
INLINE vfloat load_up_to(const float *from, int64_t count) {
    return count >= LANES ? load(from) : load_partial(from, count);
}

INLINE void store_up_to(float *to, vfloat x, int64_t count) {
    if (count >= LANES) store(to, x);
    else store_partial(to, x, count);
}

INLINE vfloat magnitude(vfloat x) { return (vfloat)((vint)x & INT32_MAX); }

/* PyTorch's maximum and minimum, which are NaN if either operand is. */
INLINE vfloat larger(vfloat a, vfloat b) { return choose(b != b, b, at_least(a, b)); }

INLINE vfloat smaller(vfloat a, vfloat b) { return choose(b != b, b, at_most(a, b)); }

typedef float quad __attribute__((vector_size(16)));

INLINE float lane_sum(vfloat x) {
    quad parts[LANES / 4];
    memcpy(parts, &x, sizeof x);
    UNROLL
    for (int part = 1; part < LANES / 4; part++) parts[0] += parts[part];
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

/* `permuted` takes each lane from the one that `sources` names. `lane_bits` has a bit for each lane of a comparison's
 * result. */
#if defined(ISA_AVX512)
INLINE vfloat permuted(vfloat x, vint sources) { return _mm512_permutexvar_ps((__m512i)sources, x); }
INLINE uint32_t lane_bits(vint mask) { return _mm512_movepi32_mask((__m512i)mask); }
#elif defined(ISA_AVX2)
INLINE vfloat permuted(vfloat x, vint sources) { return _mm256_permutevar8x32_ps(x, (__m256i)sources); }
INLINE uint32_t lane_bits(vint mask) { return (uint32_t)_mm256_movemask_ps((__m256)mask); }
#else
INLINE vfloat permuted(vfloat x, vint sources) {
#if defined(ISA_NEON)
    return (vfloat)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)(sources * 0x04040404 + 0x03020100));
#else
    const vint words = (vint)x;
    return (vfloat)(vint){words[sources[0]], words[sources[1]], words[sources[2]], words[sources[3]]};
#endif
}
INLINE uint32_t lane_bits(vint mask) {
    vint bits = mask & (vint){1, 2, 4, 8};
    return (uint32_t)((bits[0] | bits[1]) | (bits[2] | bits[3]));
}
#endif

/* Lane i trades places with lane i ^ `distance`. */
INLINE vfloat exchanged(vfloat x, int distance) { return permuted(x, lane_numbers() ^ distance); }

/* Lane i is the sum of the lanes of `x[i]`. It overwrites them. */
INLINE vfloat lane_sums(vfloat x[LANES]) {
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2) {
        const vint is_upper = (lane_numbers() & distance) != 0;
        UNROLL
        for (int i = 0; i < LANES / 2; i++)
            if (i < distance)
                x[i] = choose(is_upper, x[i + distance], x[i]) +
                       exchanged(choose(is_upper, x[i], x[i + distance]), distance);
    }
    return x[0];
}

/* The largest lane, in every lane. None is NaN. */
INLINE vfloat spread_peak(vfloat x) {
    UNROLL
    for (int distance = LANES / 2; distance > 0; distance /= 2) x = at_least(x, exchanged(x, distance));
    return x;
}

INLINE float lane_peak(vfloat x) { return spread_peak(x)[0]; }
