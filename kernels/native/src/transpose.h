/* Transposing a block of floats or of bytes, a few rows and columns at a time. */
#pragma once

#include "shuffles.h"

/* LANES rows of four floats, turned into four vectors. */
#if HAS_MASKS || defined(ISA_AVX2)
#if HAS_MASKS
#define UNPACK(half, a, b) _mm512_unpack##half##_ps(a, b)
INLINE vfloat load_quads(const float *from, int64_t stride) {
    vfloat x = _mm512_castps128_ps512(_mm_loadu_ps(from));
    x = _mm512_insertf32x4(x, _mm_loadu_ps(from + stride), 1);
    x = _mm512_insertf32x4(x, _mm_loadu_ps(from + 2 * stride), 2);
    return _mm512_insertf32x4(x, _mm_loadu_ps(from + 3 * stride), 3);
}
#else
#define UNPACK(half, a, b) _mm256_unpack##half##_ps(a, b)
INLINE vfloat load_quads(const float *from, int64_t stride) {
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from)), _mm_loadu_ps(from + stride), 1);
}
#endif
INLINE void transpose_to_vectors(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    vfloat rows[4];
    UNROLL
    for (int i = 0; i < 4; i++) rows[i] = load_quads(from + i * from_stride, 4 * from_stride);
    const vfloat low[2] = {UNPACK(lo, rows[0], rows[2]), UNPACK(lo, rows[1], rows[3])};
    const vfloat high[2] = {UNPACK(hi, rows[0], rows[2]), UNPACK(hi, rows[1], rows[3])};
    store(to, UNPACK(lo, low[0], low[1])), store(to + to_stride, UNPACK(hi, low[0], low[1]));
    store(to + 2 * to_stride, UNPACK(lo, high[0], high[1])), store(to + 3 * to_stride, UNPACK(hi, high[0], high[1]));
}
#else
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

/* In pieces of `height` by `width`, of which the last in each direction overlap those before them. A band of the
 * output's rows reads whole cache lines. No processor follows so many rows by itself, so the next band's are fetched.
 */
INLINE void transpose_as(transposition t, int64_t itemsize, int height, int width) {
    const int64_t band = CACHE_LINE / itemsize;
    for (int64_t first = 0; first < t.rows; first += band)
        for (int64_t j = 0; j < t.columns; j += width) {
            const int64_t column = least(j, t.columns - width);
            char *const out = (char *)t.out + column * itemsize;
            const char *const in = (const char *)t.in + column * t.in_stride * itemsize;
            for (int i = 0; i < width && first + band < t.rows; i++)
                __builtin_prefetch(in + (i * t.in_stride + first + band) * itemsize, 0, 2);
            for (int64_t i = first; i < least(first + band, t.rows); i += height) {
                const int64_t row = least(i, t.rows - height);
                void *to = out + row * t.out_stride * itemsize;
                const void *from = in + row * itemsize;
                if (itemsize == 1) transpose_bytes(to, t.out_stride, from, t.in_stride);
                else if (width == LANES) transpose_to_vectors(to, t.out_stride, from, t.in_stride);
                else transpose_quads(to, t.out_stride, from, t.in_stride);
                if (j % band == 0 && i + band + height <= t.rows) {
                    UNROLL
                    for (int r = 0; r < height; r++)
                        __builtin_prefetch((char *)to + (band + r) * t.out_stride * itemsize, 0, 2);
                }
            }
        }
}

static NOINLINE void transpose(const transposition *t, int64_t itemsize) {
    if (itemsize == 1) transpose_as(*t, 1, 8, 8);
    else if (t->columns >= LANES) transpose_as(*t, 4, 4, LANES);
    else transpose_as(*t, 4, 4, 4);
}
