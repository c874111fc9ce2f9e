/* The integer dot products, which differ by instruction set.
 *
 * An int8 product multiplies `operand`s, which are activations plus OPERAND_OFFSET, with as many weights as they are in
 * a 32-bit lane. x86's byte product saturates and NEON's has 16-bit sums, so without VNNI or SDOT the operands are 16
 * bits wide. `dot_add` takes each lane's own operands, after `arranged`, and `shared_dot_add` one word for all lanes.
 * A panel keeps DOT_DEPTH weights of a column side by side.
 *
 * An int4 product multiplies one word of four signed bytes with four nibbles in each lane. `nibble_sum` starts a
 * block's accumulator, so that the 8 in each nibble cancels. Where the operands are wide, that accumulator is two
 * 16-bit halves, which a block of 32 cannot overflow. */
#pragma once

#include "bytes.h"
#include "shuffles.h"

#if defined(ISA_VNNI)
typedef uint8_t operand;
enum { DOT_DEPTH = 4, OPERAND_OFFSET = 128 };
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    return (vint)X86(dpbusd_epi32)((x86_vector)sum, (x86_vector)operands, (x86_vector)weights);
}

#elif defined(ISA_SDOT)
#define MULTIPLIES_BY_LANE
typedef int8_t operand;
/* Before version 16, Clang declares the intrinsics only if the whole build may use them. */
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(operands), "w"(weights));
    return sum;
}
/* As a float the word is only a load, where filling the lanes would take an arithmetic unit too. */
INLINE vint shared_dot_add(vint sum, const operand *word, vint weights) {
    float operands;
    memcpy(&operands, word, sizeof operands);
    __asm__("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sum) : "w"(weights), "w"(operands));
    return sum;
}
INLINE vint nibble_dot_add(vint sum, vint nibbles, const int8_t *word) { return shared_dot_add(sum, word, nibbles); }
#if defined(ISA_I8MM)
enum { DOT_DEPTH = 8, OPERAND_OFFSET = 0 };
/* Two rows of eight bytes times two columns of eight. The lanes have the first row's sums, and then the second's. */
INLINE vint square_add(vint sums, vint rows, vint columns) {
    __asm__("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(columns));
    return sums;
}
#else
enum { DOT_DEPTH = 4, OPERAND_OFFSET = 0 };
#endif

#elif defined(ISA_NEON) || defined(ISA_ARMV7)
#define WIDE_OPERANDS
#define MULTIPLIES_BY_LANE
typedef int16_t operand;
/* The tiles' products are in by_lane.h. */
enum { DOT_DEPTH = 1, OPERAND_OFFSET = 0 };
/* A widening product takes half a vector, so each lane's first 16 bits go to the low half, and the rest to the high. */
#if defined(ISA_NEON)
INLINE vint arranged(vint x) {
    return (vint)vqtbl1q_s8((int8x16_t)x, (uint8x16_t){0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15});
}
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    const int16x8_t a = (int16x8_t)operands, b = (int16x8_t)weights;
    return vmlal_high_s16(vmlal_s16(sum, vget_low_s16(a), vget_low_s16(b)), a, b);
}
/* The compiler shares the arranging among the rows and columns of a tile. */
INLINE vint nibble_dot_add(vint sum, vint nibbles, const int8_t *word) {
    const int8x16_t a = (int8x16_t)arranged(nibbles), b = (int8x16_t)arranged(splat_word(word));
    return (vint)vmlal_high_s8(vmlal_s8((int16x8_t)sum, vget_low_s8(a), vget_low_s8(b)), a, b);
}
INLINE vint nibble_total(vint sum) { return vpaddlq_s16((int16x8_t)sum); }
#else
INLINE vint arranged(vint x) {
    __asm__("vuzp.16 %e0, %f0" : "+w"(x));
    return x;
}
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    __asm__("vmlal.s16 %q0, %e1, %e2\n vmlal.s16 %q0, %f1, %f2" : "+&w"(sum) : "w"(operands), "w"(weights));
    return sum;
}
INLINE vint nibble_dot_add(vint sum, vint nibbles, const int8_t *word) {
    const vint a = arranged(nibbles), b = arranged(splat_word(word));
    __asm__("vmlal.s8 %q0, %e1, %e2\n vmlal.s8 %q0, %f1, %f2" : "+&w"(sum) : "w"(a), "w"(b));
    return sum;
}
INLINE vint nibble_total(vint sum) {
    __asm__("vpaddl.s16 %q0, %q0" : "+w"(sum));
    return sum;
}
#endif

#elif defined(X86)
#define WIDE_OPERANDS
typedef int16_t operand;
enum { DOT_DEPTH = 2, OPERAND_OFFSET = 0 };
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    vint products = (vint)X86(madd_epi16)((x86_vector)operands, (x86_vector)weights);
#if defined(ISA_AVX2)
    /* In place, for the reason that `add_product` gives. */
    __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(products));
    return sum;
#else
    return (vint)X86(add_epi32)((x86_vector)sum, (x86_vector)products);
#endif
}
INLINE vint nibble_dot_add(vint sum, vint nibbles, const int8_t *word) {
    const x86_vector products = X86(maddubs_epi16)((x86_vector)nibbles, (x86_vector)splat_word(word));
    return (vint)X86(add_epi16)((x86_vector)sum, products);
}
INLINE vint nibble_total(vint sum) { return (vint)X86(madd_epi16)((x86_vector)sum, X86(set1_epi16)(1)); }

#elif defined(ISA_SCALAR) || (defined(__arm__) && defined(__ARM_FEATURE_SIMD32))
/* The portable form below, split into scalars, is so much code that GCC takes minutes over the tiles. */
typedef int8_t operand;
enum { DOT_DEPTH = 4, OPERAND_OFFSET = 0 };
#if defined(__arm__) && defined(__ARM_FEATURE_SIMD32)
/* Without NEON, Arm multiplies pairs of 16 bits in its ordinary registers. The compiler shares the widening. */
INLINE int32_t word_dot_add(int32_t sum, int32_t a, int32_t b) {
    int32_t x, y;
    __asm__("sxtb16 %0, %1" : "=r"(x) : "r"(a));
    __asm__("sxtb16 %0, %1" : "=r"(y) : "r"(b));
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(x), "r"(y));
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(x) : "r"(a));
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(y) : "r"(b));
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(x), "r"(y));
    return sum;
}
#else
INLINE int32_t word_dot_add(int32_t sum, int32_t a, int32_t b) {
    return sum + (int8_t)a * (int8_t)b + (int8_t)(a >> 8) * (int8_t)(b >> 8) + (int8_t)(a >> 16) * (int8_t)(b >> 16) +
           (a >> 24) * (b >> 24);
}
#endif
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    return (vint){word_dot_add(sum[0], operands[0], weights[0]), word_dot_add(sum[1], operands[1], weights[1]),
                  word_dot_add(sum[2], operands[2], weights[2]), word_dot_add(sum[3], operands[3], weights[3])};
}

#else
typedef int8_t operand;
enum { DOT_DEPTH = 4, OPERAND_OFFSET = 0 };
typedef int16_t vshort __attribute__((vector_size(LANES * 4)));
typedef uint16_t vushort __attribute__((vector_size(LANES * 4)));

INLINE vbits pair_sums(vshort x) { return (vbits)((vint)((vbits)x << 16) >> 16) + (vbits)((vint)x >> 16); }

/* A product of two bytes fits in 16 bits, which is as wide as many processors multiply. */
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    vshort even = ((vshort)((vushort)operands << 8) >> 8) * ((vshort)((vushort)weights << 8) >> 8);
    return (vint)((vbits)sum + pair_sums(even) + pair_sums(((vshort)operands >> 8) * ((vshort)weights >> 8)));
}
#endif

#define TILES                                                                                                          \
    { LANES, PANEL, DOT_DEPTH, OPERAND_OFFSET, TILE_ROWS }

/* The operands in one lane. */
enum { WORD_DEPTH = 4 / sizeof(operand) };

#if !defined(WIDE_OPERANDS) || !defined(MULTIPLIES_BY_LANE)
INLINE vint arranged(vint x) { return x; }
#endif

/* Keeps a sum where it is written. Integer adds reorder freely, and the compiler's order runs out of registers. */
#if defined(X86) && !defined(PTE_EMULATE)
#define PIN(sum) __asm__("" : "+v"(sum))
#elif defined(ISA_NEON)
#define PIN(sum) __asm__ volatile("" : "+w"(sum))
#else
#define PIN(sum) (void)0
#endif

#ifndef MULTIPLIES_BY_LANE
INLINE vint shared_dot_add(vint sum, const operand *word, vint weights) {
    sum = dot_add(sum, splat_word(word), weights);
    PIN(sum);
    return sum;
}
#endif

#ifdef WIDE_OPERANDS
INLINE vint load_weights(const int8_t *from) { return arranged(load_byte_pairs(from)); }
INLINE int32_t nibble_sum(int32_t activations) { return (int32_t)((uint16_t)(-4 * activations) * 0x10001u); }
#else
INLINE vint load_weights(const int8_t *from) { return load_ints(from); }
INLINE int32_t nibble_sum(int32_t activations) { return -8 * activations; }
INLINE vint nibble_total(vint sum) { return sum; }
#ifndef MULTIPLIES_BY_LANE
INLINE vint nibble_dot_add(vint sum, vint nibbles, const int8_t *word) {
    return dot_add(sum, nibbles, splat_word(word));
}
#endif
#endif
