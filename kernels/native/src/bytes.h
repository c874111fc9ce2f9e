/* Vectors from and to bytes, and the integer dot products. They differ by instruction set.
 *
 * An int8 product multiplies DOT_DEPTH neighbouring `operand`s, which are activations plus OPERAND_OFFSET, with as
 * many weights in each lane. x86's byte product saturates and NEON's has 16-bit sums, so without VNNI or SDOT the
 * operands are 16 bits wide.
 *
 * An int4 product multiplies four signed bytes with four nibbles in each lane. `nibble_sum` starts a block's
 * accumulator, so that the 8 in each nibble cancels. Where the operands are wide, that accumulator is two 16-bit
 * halves, which a block of 32 cannot overflow. */
#pragma once

#include "vector.h"

INLINE vint load_ints(const void *from) {
    vint x;
    memcpy(&x, from, sizeof x);
    return x;
}

/* Four bytes, in every lane. */
INLINE vint splat_word(const void *from) {
#if defined(ISA_AVX2)
    /* The float form is only a load, where on AMD processors the integer form takes an arithmetic unit too. */
    return (vint)_mm256_broadcast_ss(from);
#else
    int32_t word;
    memcpy(&word, from, sizeof word);
    return word - (vint){0};
#endif
}

INLINE vfloat to_float(vint x) { return __builtin_convertvector(x, vfloat); }

#if defined(ISA_AVX512)
#ifdef PTE_EMULATE /* SIMDe 0.7 gives one of its aliases the wrong parameters. */
#define X86(name) simde_mm512_##name
#else
#define X86(name) _mm512_##name
#endif
typedef __m512i x86_vector;
INLINE vint load_bytes(const int8_t *from) { return (vint)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from)); }
INLINE vint load_byte_pairs(const int8_t *from) {
    return (vint)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)from));
}
#elif defined(ISA_AVX2)
#define X86(name) _mm256_##name
typedef __m256i x86_vector;
INLINE vint load_bytes(const int8_t *from) { return (vint)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)from)); }
INLINE vint load_byte_pairs(const int8_t *from) {
    return (vint)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)from));
}
#elif defined(ISA_NEON)
INLINE vint load_bytes(const int8_t *from) {
    return vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8((int8x16_t)splat_word(from)))));
}
#else
INLINE vint load_bytes(const int8_t *from) { return (vint){from[0], from[1], from[2], from[3]}; }
#endif

/* The low byte of each lane. */
INLINE void store_bytes(int8_t *to, vint x) {
#if defined(ISA_AVX2)
    __m256i packed = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((void *)to,
                     _mm_unpacklo_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1)));
#elif defined(ISA_NEON)
    int16x4_t halves = vmovn_s32(x);
    int8x8_t bytes = vmovn_s16(vcombine_s16(halves, halves));
    memcpy(to, &bytes, LANES);
#else
    typedef int8_t vbytes __attribute__((vector_size(LANES)));
    vbytes bytes = __builtin_convertvector(x, vbytes);
    memcpy(to, &bytes, sizeof bytes);
#endif
}

/* The low byte of each lane of two vectors. */
INLINE void store_byte_vectors(int8_t *to, vint first, vint second) {
#if defined(ISA_AVX2)
    __m256i halves = _mm256_blend_epi16((__m256i)first, _mm256_slli_epi32((__m256i)second, 16), 0xaa);
    __m256i packed = _mm256_shuffle_epi8(halves, _mm256_set1_epi64x(0x0e0a06020c080400));
    _mm_storeu_si128((void *)to,
                     _mm_unpacklo_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1)));
#else
    store_bytes(to, first), store_bytes(to + LANES, second);
#endif
}

INLINE vint load_bytes_up_to(const int8_t *from, int64_t count) {
    if (count >= LANES) return load_bytes(from);
    int8_t bytes[LANES] = {0};
    for (int lane = 0; lane < count; lane++) bytes[lane] = from[lane];
    return load_bytes(bytes);
}

INLINE void store_bytes_up_to(int8_t *to, vint x, int64_t count) {
    if (count >= LANES) store_bytes(to, x);
    else
        for (int lane = 0; lane < count; lane++) to[lane] = (int8_t)x[lane];
}

#if defined(ISA_VNNI)
typedef uint8_t operand;
enum { DOT_DEPTH = 4, OPERAND_OFFSET = 128 };
INLINE vint load_weights(const int8_t *from) { return load_ints(from); }
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    return (vint)X86(dpbusd_epi32)((x86_vector)sum, (x86_vector)operands, (x86_vector)weights);
}

#elif defined(ISA_SDOT)
typedef int8_t operand;
enum { DOT_DEPTH = 4, OPERAND_OFFSET = 0 };
INLINE vint load_weights(const int8_t *from) { return load_ints(from); }
/* Before version 16, Clang declares the intrinsic only if the whole build may use it. */
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(operands), "w"(weights));
    return sum;
}

#elif defined(ISA_NEON)
#define WIDE_OPERANDS
typedef int16_t operand;
enum { DOT_DEPTH = 2, OPERAND_OFFSET = 0 };
/* A widening product takes half a vector, so each lane's first weight goes to the low half, and its second to the high.
 */
INLINE vint load_weights(const int8_t *from) {
    return (vint)vmovl_s8(vtbl1_s8(vld1_s8(from), (int8x8_t){0, 2, 4, 6, 1, 3, 5, 7}));
}
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    sum = vmlal_laneq_s16(sum, vget_low_s16((int16x8_t)weights), (int16x8_t)operands, 0);
    return vmlal_high_laneq_s16(sum, (int16x8_t)weights, (int16x8_t)operands, 1);
}
/* Likewise for each lane's two pairs of bytes. The compiler shares this among the rows and columns of a tile. */
INLINE int8x16_t pairs_apart(vint x) {
    return vqtbl1q_s8((int8x16_t)x, (uint8x16_t){0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15});
}
INLINE vint nibble_dot_add(vint sum, vint nibbles, vint activations) {
    int8x16_t a = pairs_apart(nibbles), b = pairs_apart(activations);
    return (vint)vmlal_high_s8(vmlal_s8((int16x8_t)sum, vget_low_s8(a), vget_low_s8(b)), a, b);
}
INLINE vint nibble_total(vint sum) { return vpaddlq_s16((int16x8_t)sum); }

#elif defined(X86)
#define WIDE_OPERANDS
typedef int16_t operand;
enum { DOT_DEPTH = 2, OPERAND_OFFSET = 0 };
INLINE vint load_weights(const int8_t *from) { return load_byte_pairs(from); }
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
INLINE vint nibble_dot_add(vint sum, vint nibbles, vint activations) {
    return (vint)X86(add_epi16)((x86_vector)sum, X86(maddubs_epi16)((x86_vector)nibbles, (x86_vector)activations));
}
INLINE vint nibble_total(vint sum) { return (vint)X86(madd_epi16)((x86_vector)sum, X86(set1_epi16)(1)); }

#elif defined(__arm__) && defined(__ARM_FEATURE_SIMD32)
/* 32-bit Arm multiplies pairs of 16 bits in its ordinary registers. The portable form below, split into scalars, is
 * so much code that GCC takes minutes over the tiles. */
typedef int8_t operand;
enum { DOT_DEPTH = 4, OPERAND_OFFSET = 0 };
INLINE vint load_weights(const int8_t *from) { return load_ints(from); }
INLINE int32_t word_dot_add(int32_t sum, int32_t a, int32_t b) {
    int32_t x, y;
    __asm__("sxtb16 %1, %3\n sxtb16 %2, %4\n smlad %0, %1, %2, %0\n"
            "sxtb16 %1, %3, ror #8\n sxtb16 %2, %4, ror #8\n smlad %0, %1, %2, %0"
            : "+&r"(sum), "=&r"(x), "=&r"(y)
            : "r"(a), "r"(b));
    return sum;
}
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    return (vint){word_dot_add(sum[0], operands[0], weights[0]), word_dot_add(sum[1], operands[1], weights[1]),
                  word_dot_add(sum[2], operands[2], weights[2]), word_dot_add(sum[3], operands[3], weights[3])};
}

#else
typedef int8_t operand;
enum { DOT_DEPTH = 4, OPERAND_OFFSET = 0 };
typedef int16_t vshort __attribute__((vector_size(LANES * 4)));
typedef uint16_t vushort __attribute__((vector_size(LANES * 4)));

INLINE vint load_weights(const int8_t *from) { return load_ints(from); }

INLINE vbits pair_sums(vshort x) { return (vbits)((vint)((vbits)x << 16) >> 16) + (vbits)((vint)x >> 16); }

/* A product of two bytes fits in 16 bits, which is as wide as many processors multiply. */
INLINE vint dot_add(vint sum, vint operands, vint weights) {
    vshort even = ((vshort)((vushort)operands << 8) >> 8) * ((vshort)((vushort)weights << 8) >> 8);
    return (vint)((vbits)sum + pair_sums(even) + pair_sums(((vshort)operands >> 8) * ((vshort)weights >> 8)));
}
#endif

#define TILES                                                                                                          \
    { LANES, PANEL, DOT_DEPTH, OPERAND_OFFSET }

#ifdef WIDE_OPERANDS
INLINE int32_t nibble_sum(int32_t activations) { return (int32_t)((uint16_t)(-4 * activations) * 0x10001u); }
#else
INLINE int32_t nibble_sum(int32_t activations) { return -8 * activations; }
INLINE vint nibble_dot_add(vint sum, vint nibbles, vint activations) { return dot_add(sum, nibbles, activations); }
INLINE vint nibble_total(vint sum) { return sum; }
#endif

/* Keeps a sum where it is written. Integer adds reorder freely, and the compiler's order runs out of registers. */
#if defined(X86) && !defined(PTE_EMULATE)
#define PIN(sum) __asm__("" : "+v"(sum))
#elif defined(ISA_NEON)
#define PIN(sum) __asm__("" : "+w"(sum))
#else
#define PIN(sum) (void)0
#endif
