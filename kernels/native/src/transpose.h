/* Transposing a block of floats or of bytes, a few rows and columns at a time. */
#pragma once

#include "shuffles.h"

/* LANES rows of VECTORS_TURNED floats, turned into that many vectors. */
#if HAS_MASKS
enum { VECTORS_TURNED = LANES };
/* Each round rotates the bits of an element's place by one. */
INLINE void transpose_to_vectors(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    const vint zip = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
    vfloat rounds[5][LANES];
    UNROLL
    for (int i = 0; i < LANES; i++) rounds[0][i] = load(from + i * from_stride);
    UNROLL
    for (int round = 0; round < 4; round++) {
        UNROLL
        for (int i = 0; i < LANES; i++)
            rounds[round + 1][i] =
                _mm512_permutex2var_ps(rounds[round][i / 2], (__m512i)(zip + i % 2 * 8), rounds[round][i / 2 + 8]);
    }
    UNROLL
    for (int i = 0; i < LANES; i++) store(to + i * to_stride, rounds[4][i]);
}
#elif defined(ISA_AVX2)
enum { VECTORS_TURNED = 4 };
INLINE void transpose_to_vectors(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    vfloat rows[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        rows[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from + i * from_stride)),
                                       _mm_loadu_ps(from + (i + 4) * from_stride), 1);
    const vfloat low[2] = {_mm256_unpacklo_ps(rows[0], rows[2]), _mm256_unpacklo_ps(rows[1], rows[3])};
    const vfloat high[2] = {_mm256_unpackhi_ps(rows[0], rows[2]), _mm256_unpackhi_ps(rows[1], rows[3])};
    store(to, _mm256_unpacklo_ps(low[0], low[1])), store(to + to_stride, _mm256_unpackhi_ps(low[0], low[1]));
    store(to + 2 * to_stride, _mm256_unpacklo_ps(high[0], high[1]));
    store(to + 3 * to_stride, _mm256_unpackhi_ps(high[0], high[1]));
}
#else
enum { VECTORS_TURNED = 4 };
INLINE void transpose_to_vectors(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    UNROLL
    for (int i = 0; i < LANES; i += 4) transpose_quads(to + i, to_stride, from + i * from_stride, from_stride);
}
#endif

/* `out` has `rows` of `columns`, and `in` the other way round. Strides count elements. */
typedef struct {
    void *out;
    int64_t out_stride;
    const void *in;
    int64_t in_stride, rows, columns;
} transposition;

/* The fewest rows and columns that `transpose` takes. */
INLINE int64_t least_transposed(int64_t itemsize) { return itemsize == 1 ? 8 : 4; }

/* The pieces of `height` by `width` in a square whose sides are a cache line. The last in each direction overlap those
 * before them. */
INLINE void transpose_square(transposition t, int64_t top, int64_t left, int64_t itemsize, int height, int width) {
    const int64_t side = CACHE_LINE / itemsize;
    for (int64_t j = left; j < least(left + side, t.columns); j += width)
        for (int64_t i = top; i < least(top + side, t.rows); i += height) {
            const int64_t row = least(i, t.rows - height), column = least(j, t.columns - width);
            void *to = (char *)t.out + (row * t.out_stride + column) * itemsize;
            const void *from = (const char *)t.in + (column * t.in_stride + row) * itemsize;
            if (itemsize == 1) transpose_bytes(to, t.out_stride, from, t.in_stride);
            else if (width == LANES && height == VECTORS_TURNED)
                transpose_to_vectors(to, t.out_stride, from, t.in_stride);
            else transpose_quads(to, t.out_stride, from, t.in_stride);
        }
}

/* It goes along a band of the lines that lie farther apart, the input's or the output's. No processor follows so many
 * by itself, so the next band's are fetched. */
INLINE void transpose_as(transposition t, int64_t itemsize, int height, int width) {
    const int along_out = t.out_stride > t.in_stride;
    const int64_t side = CACHE_LINE / itemsize, stride = greatest(t.out_stride, t.in_stride);
    const int64_t lines = along_out ? t.rows : t.columns, length = along_out ? t.columns : t.rows;
    const char *const distant = along_out ? t.out : t.in;
    for (int64_t band = 0; band < lines; band += side)
        for (int64_t at = 0; at < length; at += side) {
            transpose_square(t, along_out ? band : at, along_out ? at : band, itemsize, height, width);
            for (int64_t line = band + side; line < least(band + 2 * side, lines); line++)
                __builtin_prefetch(distant + (line * stride + at) * itemsize, 0, 2);
        }
}

static NOINLINE void transpose(const transposition *t, int64_t itemsize) {
    if (itemsize == 1) transpose_as(*t, 1, 8, 8);
    else if (t->columns >= LANES && t->rows >= VECTORS_TURNED) transpose_as(*t, 4, VECTORS_TURNED, LANES);
    else transpose_as(*t, 4, 4, 4);
}
