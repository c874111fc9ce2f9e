/* The steps of Arm's matrix tiles, which multiply a vector of weights by one lane of a left row.
 *
 * Left to themselves, GCC loads each operand just before its use, which stalls a core that runs in order, and Clang
 * loads so early that the sums spill. So the loads and the products here are volatile, and keep the order written. */
#pragma once

#include "bytes.h"

#if defined(ISA_NEON) || defined(ISA_ARMV7)
#define HAS_LANE_PRODUCTS

typedef int16_t four_shorts __attribute__((vector_size(8), aligned(2), may_alias));

/* A lane's number is part of the instruction. */
#define AT_LANE(lane, instruction, ...)                                                                                \
    if (lane == 0) __asm__ volatile(instruction "[0]" : __VA_ARGS__);                                                  \
    else if (lane == 1) __asm__ volatile(instruction "[1]" : __VA_ARGS__);                                             \
    else if (lane == 2) __asm__ volatile(instruction "[2]" : __VA_ARGS__);                                             \
    else __asm__ volatile(instruction "[3]" : __VA_ARGS__)

#if defined(ISA_NEON)
/* There are registers for the next vector of weights to load while this one is used. */
enum { FLOAT_LANES = 4, LOADS_AHEAD = 1 };
typedef float float_lanes __attribute__((vector_size(16), aligned(4), may_alias));

INLINE float_lanes load_float_lanes(const float *from) { return *(const volatile float_lanes *)from; }

INLINE vfloat add_float_lane(vfloat sum, vfloat weights, float_lanes left, int lane, int row) {
    (void)row;
    AT_LANE(lane, "fmla %0.4s, %1.4s, %2.s", "+w"(sum) : "w"(weights), "w"(left));
    return sum;
}

/* Only half of it is used, but Clang knows the low registers only by their whole width. */
typedef int16x8_t short_lanes;

INLINE short_lanes load_short_lanes(const int16_t *from) {
    short_lanes lanes;
    __asm__ volatile("ldr %d0, %1" : "=x"(lanes) : "m"(*(const four_shorts *)from));
    return lanes;
}

INLINE vint widened_weights(eight_bytes bytes) {
    vint shorts;
    __asm__ volatile("sxtl %0.8h, %1.8b" : "=w"(shorts) : "w"(bytes));
    return shorts;
}

INLINE vint add_short_lane(vint sum, vint weights, int half, short_lanes left, int lane) {
    if (half) {
        AT_LANE(lane, "smlal2 %0.4s, %1.8h, %2.h", "+w"(sum) : "w"(weights), "x"(left));
    } else {
        AT_LANE(lane, "smlal %0.4s, %1.4h, %2.h", "+w"(sum) : "w"(weights), "x"(left));
    }
    return sum;
}
#else
enum { FLOAT_LANES = 2, LOADS_AHEAD = 0 };
typedef float float_lanes __attribute__((vector_size(8), aligned(4), may_alias));

INLINE float_lanes load_float_lanes(const float *from) {
    float_lanes lanes;
    __asm__ volatile("vldr %P0, %1" : "=x"(lanes) : "Uv"(*(const float(*)[2])from));
    return lanes;
}

#define FROM_REGISTER(number)                                                                                          \
    if (row == number) {                                                                                               \
        register float_lanes named __asm__("d" #number) = left;                                                        \
        if (lane == 0) __asm__ volatile("vmla.f32 %q0, %q1, %P2[0]" : "+w"(sum) : "w"(weights), "w"(named));           \
        else __asm__ volatile("vmla.f32 %q0, %q1, %P2[1]" : "+w"(sum) : "w"(weights), "w"(named));                     \
    }

/* Only the low registers have lanes. Unless each row names its own, GCC gives them to the sums. */
INLINE vfloat add_float_lane(vfloat sum, vfloat weights, float_lanes left, int lane, int row) {
    FROM_REGISTER(0) FROM_REGISTER(1) FROM_REGISTER(2) FROM_REGISTER(3) FROM_REGISTER(4) FROM_REGISTER(5) return sum;
}

typedef int16_t short_lanes __attribute__((vector_size(8)));

INLINE short_lanes load_short_lanes(const int16_t *from) { return *(const volatile four_shorts *)from; }

INLINE vint widened_weights(eight_bytes bytes) {
    vint shorts;
    __asm__ volatile("vmovl.s8 %q0, %P1" : "=w"(shorts) : "w"(bytes));
    return shorts;
}

INLINE vint add_short_lane(vint sum, vint weights, int half, short_lanes left, int lane) {
    if (half) {
        AT_LANE(lane, "vmlal.s16 %q0, %f1, %P2", "+w"(sum) : "w"(weights), "x"(left));
    } else {
        AT_LANE(lane, "vmlal.s16 %q0, %e1, %P2", "+w"(sum) : "w"(weights), "x"(left));
    }
    return sum;
}
#endif

/* FLOAT_LANES rows of a panel. */
INLINE void add_float_lanes(vfloat (*sums)[TILE_VECTORS], const float *const *left, ptrdiff_t k, const float *panel,
                            int rows, int vectors) {
    const volatile unaligned_vfloat *right = (const unaligned_vfloat *)panel;
    vfloat weights = right[0];
    float_lanes lanes[TILE_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++) lanes[r] = load_float_lanes(left[r] + k);
    UNROLL
    for (int i = 0; i < FLOAT_LANES * vectors; i++) {
        const int has_next = i + 1 < FLOAT_LANES * vectors, next = (i + 1) / vectors * TILE_VECTORS + (i + 1) % vectors;
        const vfloat now = weights;
        if (has_next && LOADS_AHEAD) weights = right[next];
        UNROLL
        for (int r = 0; r < rows; r++)
            sums[r][i % vectors] = add_float_lane(sums[r][i % vectors], now, lanes[r], i / vectors, r);
        if (has_next && !LOADS_AHEAD) weights = right[next];
    }
}

/* `depth` rows of a panel of bytes, which is 4 or 1, times 16-bit operands. A load has two vectors of columns. */
INLINE void add_short_lanes(vint (*sums)[TILE_VECTORS], const int16_t *const *left, ptrdiff_t k, const int8_t *panel,
                            int rows, int vectors, int depth) {
    const volatile eight_bytes *right = (const eight_bytes *)panel;
    const int pairs = (vectors + 1) / 2;
    eight_bytes bytes = right[0];
    short_lanes lanes[TILE_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++)
        lanes[r] = depth == 1 ? left[r][k] + (short_lanes){0} : load_short_lanes(left[r] + k);
    vint weights = widened_weights(bytes);
    UNROLL
    for (int i = 0; i < depth * pairs; i++) {
        const int has_next = i + 1 < depth * pairs, next = (i + 1) / pairs * TILE_VECTORS / 2 + (i + 1) % pairs;
        const vint now = weights;
        if (has_next && LOADS_AHEAD) bytes = right[next];
        UNROLL
        for (int half = 0; half < 2; half++) {
            const int v = i % pairs * 2 + half;
            if (has_next && LOADS_AHEAD && half) weights = widened_weights(bytes);
            UNROLL
            for (int r = 0; r < rows; r++)
                if (v < vectors) sums[r][v] = add_short_lane(sums[r][v], now, half, lanes[r], i / pairs);
        }
        if (has_next && !LOADS_AHEAD) weights = widened_weights(right[next]);
    }
}
#endif
