/* Vectors from and to bytes. */
#pragma once

#include "vector.h"

typedef int8_t eight_bytes __attribute__((vector_size(8), aligned(1), may_alias));

INLINE vint load_ints(const void *from) {
    vint x;
    memcpy(&x, from, sizeof x);
    return x;
}

/* Four bytes, in every lane. */
INLINE vint splat_word(const void *from) {
#if defined(ISA_AVX2)
    /* The float form is only a load, where on AMD processors the integer form takes an arithmetic unit too. */
    typedef float unaligned_float __attribute__((aligned(1), may_alias));
    return (vint)_mm256_set1_ps(*(const unaligned_float *)from);
#else
    int32_t word;
    memcpy(&word, from, sizeof word);
    return word - (vint){0};
#endif
}

INLINE vfloat to_float(vint x) { return __builtin_convertvector(x, vfloat); }

/* `load_bytes` widens LANES signed bytes to 32 bits, and `load_byte_pairs` twice as many to 16. */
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
INLINE vint load_byte_pairs(const int8_t *from) { return (vint)vmovl_s8(vld1_s8(from)); }
#elif defined(ISA_ARMV7)
INLINE vint load_bytes(const int8_t *from) {
    vint x = splat_word(from);
    __asm__("vmovl.s8 %q0, %e0\n vmovl.s16 %q0, %e0" : "+w"(x));
    return x;
}
INLINE vint load_byte_pairs(const int8_t *from) {
    vint pairs;
    __asm__("vmovl.s8 %q0, %P1" : "=w"(pairs) : "w"(*(const eight_bytes *)from));
    return pairs;
}
#else
INLINE vint load_bytes(const int8_t *from) { return (vint){from[0], from[1], from[2], from[3]}; }
#endif

/* The low byte of each lane. GCC would narrow a vector one lane at a time. */
INLINE void store_bytes(int8_t *to, vint x) {
#if HAS_MASKS
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)x));
#elif defined(ISA_AVX2)
    __m256i packed = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((void *)to,
                     _mm_unpacklo_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1)));
#elif defined(ISA_NEON)
    int16x4_t halves = vmovn_s32(x);
    int8x8_t bytes = vmovn_s16(vcombine_s16(halves, halves));
    memcpy(to, &bytes, LANES);
#elif defined(ISA_ARMV7)
    __asm__("vmovn.i32 %e0, %q0\n vmovn.i16 %e0, %q0" : "+w"(x));
    memcpy(to, &x, LANES);
#else
    typedef int8_t vbytes __attribute__((vector_size(LANES)));
    vbytes bytes = __builtin_convertvector(x, vbytes);
    memcpy(to, &bytes, sizeof bytes);
#endif
}

/* The low byte of each lane of two vectors. */
INLINE void store_byte_vectors(int8_t *to, vint first, vint second) {
#if HAS_MASKS
    const __m512i low_bytes = _mm512_set1_epi32(0x0c080400), firsts = _mm512_shuffle_epi8((__m512i)first, low_bytes);
    const __m512i both = _mm512_mask_shuffle_epi8(firsts, 0x00f000f000f000f0, (__m512i)second, low_bytes);
    const vint words = {0, 4, 8, 12, 1, 5, 9, 13};
    _mm256_storeu_si256((void *)to, _mm512_castsi512_si256(_mm512_permutexvar_epi32((__m512i)words, both)));
#elif defined(ISA_AVX2)
    __m256i halves = _mm256_blend_epi16((__m256i)first, _mm256_slli_epi32((__m256i)second, 16), 0xaa);
    __m256i packed = _mm256_shuffle_epi8(halves, _mm256_set1_epi64x(0x0e0a06020c080400));
    _mm_storeu_si128((void *)to,
                     _mm_unpacklo_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1)));
#elif defined(ISA_NEON)
    vst1_s8(to, vmovn_s16(vuzp1q_s16((int16x8_t)first, (int16x8_t)second)));
#else
    store_bytes(to, first), store_bytes(to + LANES, second);
#endif
}

/* These touch `count` bytes, as the partial forms for floats do. */
#if HAS_MASKS
INLINE vint load_partial_bytes(const int8_t *from, int64_t count) {
    return (vint)_mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8((1u << count) - 1, from));
}
INLINE void store_partial_bytes(int8_t *to, vint x, int64_t count) {
    _mm_mask_storeu_epi8(to, (1u << count) - 1, _mm512_cvtepi32_epi8((__m512i)x));
}
#else
INLINE vint load_partial_bytes(const int8_t *from, int64_t count) {
    int8_t bytes[LANES] = {0};
    for (int lane = 0; lane < count; lane++) bytes[lane] = from[lane];
    return load_bytes(bytes);
}
INLINE void store_partial_bytes(int8_t *to, vint x, int64_t count) {
    int8_t bytes[LANES];
    const int8_t *from = bytes;
    store_bytes(bytes, x);
    UNROLL
    for (int part = LANES / 2; part > 0; part /= 2)
        if (count & part) memcpy(to, from, (size_t)part), to += part, from += part;
}
#endif

INLINE vint load_bytes_up_to(const int8_t *from, int64_t count) {
    return count >= LANES ? load_bytes(from) : load_partial_bytes(from, count);
}

INLINE void store_bytes_up_to(int8_t *to, vint x, int64_t count) {
    if (count >= LANES) store_bytes(to, x);
    else store_partial_bytes(to, x, count);
}
