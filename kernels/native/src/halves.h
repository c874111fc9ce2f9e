/* Vectors from and to float16 and bfloat16. Loads are exact, and stores round to the nearest, ties to even. */
#pragma once

#include "vector.h"

typedef uint16_t vhalves __attribute__((vector_size(LANES * 2), aligned(2), may_alias));

/* Sixteen bits in the low half of each lane. */
#if defined(ISA_AVX512) && !defined(PTE_EMULATE)
INLINE vbits load_shorts(const uint16_t *from) {
    return (vbits)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from));
}
#elif defined(ISA_AVX2)
INLINE vbits load_shorts(const uint16_t *from) {
    return (vbits)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from));
}
#elif defined(ISA_NEON)
INLINE vbits load_shorts(const uint16_t *from) { return vmovl_u16(vld1_u16(from)); }
#else
INLINE vbits load_shorts(const uint16_t *from) { return __builtin_convertvector(*(const vhalves *)from, vbits); }
#endif

INLINE void store_shorts(uint16_t *to, vbits x) { *(vhalves *)to = __builtin_convertvector(x, vhalves); }

INLINE vbits choose_bits(vint mask, vbits yes, vbits no) { return (vbits)choose(mask, (vfloat)yes, (vfloat)no); }

/* SIMDe 0.7 lacks the AVX-512 conversions. */
#if defined(ISA_AVX512) && !defined(PTE_EMULATE)
INLINE vfloat load_float16(const uint16_t *from) { return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from)); }
INLINE void store_float16(uint16_t *to, vfloat x) {
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(ISA_AVX2)
INLINE vfloat load_float16(const uint16_t *from) { return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from)); }
INLINE void store_float16(uint16_t *to, vfloat x) {
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}
#elif defined(ISA_NEON)
INLINE vfloat load_float16(const uint16_t *from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
INLINE void store_float16(uint16_t *to, vfloat x) { vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x))); }
#else
/* What turns float16's exponent into float32's, once it is in place. */
enum { REBIAS = (127 - 15) << 23 };

/* A subnormal gets the smallest normal number added, by its exponent, and then subtracted. So no operand is itself
 * subnormal, which some processors flush and others are slow over. */
INLINE vfloat load_float16(const uint16_t *from) {
    vbits half = load_shorts(from), size = half & 0x7fff, is_subnormal = (vbits)((vint)size < 0x400);
    vbits bits = (size << 13) + REBIAS + ((vbits)((vint)size > 0x7bff) & REBIAS) + (is_subnormal & 1 << 23);
    return (vfloat)((vbits)((vfloat)bits - (vfloat)(is_subnormal & (vbits)splat(0x1p-14f))) | (half ^ size) << 16);
}

/* The last place of 0.5 is float16's smallest number, so adding 0.5 rounds a subnormal result into the low bits. */
INLINE void store_float16(uint16_t *to, vfloat x) {
    vfloat size = at_most(magnitude(x), splat(65536.0f));
    vbits normal = ((vbits)size - REBIAS + 0xfff + ((vbits)size >> 13 & 1)) >> 13;
    vbits half = choose_bits(size < 0x1p-14f, (vbits)(size + 0.5f) & 0x7ff, normal);
    store_shorts(to, choose_bits(x != x, 0x7e00 + (vbits){0}, half) | ((vbits)x >> 16 & 0x8000));
}
#endif

INLINE vfloat load_bfloat16(const uint16_t *from) { return (vfloat)(load_shorts(from) << 16); }

/* Every NaN becomes the one that PyTorch writes. */
INLINE void store_bfloat16(uint16_t *to, vfloat x) {
    store_shorts(to, choose_bits(x != x, 0x7fc0 + (vbits){0}, ((vbits)x + 0x7fff + ((vbits)x >> 16 & 1)) >> 16));
}

/* Of either type. At most `count` elements, which is positive. Lanes past them load as zero. */
INLINE vfloat load_halves(const uint16_t *from, element_type type, int64_t count) {
    uint16_t padded[LANES] = {0};
    if (count < LANES) from = memcpy(padded, from, (size_t)count * sizeof *from);
    return type == TYPE_float16 ? load_float16(from) : load_bfloat16(from);
}

INLINE void store_halves(uint16_t *to, element_type type, vfloat x, int64_t count) {
    uint16_t padded[LANES];
    if (type == TYPE_float16) store_float16(count < LANES ? padded : to, x);
    else store_bfloat16(count < LANES ? padded : to, x);
    if (count < LANES) memcpy(to, padded, (size_t)count * sizeof *to);
}

/* The nearest number of that type. */
INLINE vfloat rounded_to(element_type type, vfloat x) {
    uint16_t halves[LANES];
    store_halves(halves, type, x, LANES);
    return load_halves(halves, type, LANES);
}
