/* The matrix micro-kernels for float32 rows and weights of fewer bits. They take the same `tile` as the float one.
 *
 * All arithmetic is in float32. For a few rows, a tile widens each weight in a register as it comes. For more, the
 * panel is widened into scratch once, and the float kernel does the rest.
 *
 * A panel is stored row after row. In a row of bfloat16 or of nibbles, column c shares a word or a byte with column
 * c + PANEL / 2, and has its low half. Of integers, a low nibble is stored plus 8, and a high one is signed. */
#pragma once

#include "bytes.h"
#include "halves.h"
#include "tile.h"

enum { PALETTE_ENTRIES = 16 };

INLINE int row_bytes_of(weight_format format) {
    if (format == FORMAT_weight_only_int4 || format == FORMAT_palette4) return PANEL / 2;
    return format == FORMAT_weight_only_int8 ? PANEL : 2 * PANEL;
}

/* What one group of a panel's rows has for each column. */
typedef struct {
    vfloat scales[TILE_VECTORS];
    vint zeros[TILE_VECTORS];
    const float *palettes;
} group_parameters;

INLINE group_parameters parameters_of(const tile *t, weight_format format, int64_t group) {
    group_parameters p;
    p.palettes = format == FORMAT_palette4 ? t->palettes + group * TILE_VECTORS * PALETTE_ENTRIES : NULL;
    UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) {
        int64_t at = group * PANEL + v * LANES;
        p.scales[v] = t->scales ? load(t->scales + at) : splat(1.0f);
        p.zeros[v] = t->zero_points ? load_bytes(t->zero_points + at) : (vint){0};
        if (format == FORMAT_weight_only_int4 && v < TILE_VECTORS / 2) p.zeros[v] += 8;
    }
    return p;
}

/* Only the low four bits of an index count. */
INLINE vfloat looked_up(const float *palette, vint indices) {
#if defined(ISA_AVX512)
    return permuted(load(palette), indices);
#elif defined(ISA_AVX2)
    return _mm256_blendv_ps(permuted(load(palette), indices), permuted(load(palette + LANES), indices),
                            (vfloat)((vbits)indices << 28));
#elif defined(ISA_NEON)
    const uint8_t *const bytes = (const uint8_t *)palette;
    const uint8x16x4_t table = {{vld1q_u8(bytes), vld1q_u8(bytes + 16), vld1q_u8(bytes + 32), vld1q_u8(bytes + 48)}};
    return (vfloat)vqtbl4q_u8(table, (uint8x16_t)((indices & 15) * 0x04040404 + 0x03020100));
#else
    const vint at = indices & 15;
    return (vfloat){palette[at[0]], palette[at[1]], palette[at[2]], palette[at[3]]};
#endif
}

/* Vector `v` of a panel's row, before its scale. `p` is NULL if there are known to be no zero points. */
INLINE vfloat widened_vector(weight_format format, const char *row, int v, const group_parameters *p) {
    const vint zeros = p ? p->zeros[v] : (vint){0};
    const int is_low = v < TILE_VECTORS / 2, pair = v % (TILE_VECTORS / 2) * LANES;
    if (format == FORMAT_float16) return load_float16((const uint16_t *)row + v * LANES);
    if (format == FORMAT_weight_only_int8) return to_float(load_bytes((const int8_t *)row + v * LANES) - zeros);
    if (format == FORMAT_bfloat16) {
        vbits words = (vbits)load_ints(row + pair * 4);
        return (vfloat)(is_low ? words << 16 : words & 0xffff0000u);
    }
    vint bytes = load_bytes((const int8_t *)row + pair);
    if (format == FORMAT_palette4) return looked_up(p->palettes + v * PALETTE_ENTRIES, is_low ? bytes : bytes >> 4);
    return to_float((is_low ? bytes & 15 : bytes >> 4) - zeros);
}

/* The group that the tile starts in, and where a group ends in the tile's part of a left row. */
INLINE int64_t first_group(const tile *t) { return t->skipped < t->group_depth ? 0 : t->skipped / t->group_depth; }

INLINE int64_t end_of_group(const tile *t, int64_t group) {
    return least((group + 1) * t->group_depth - t->skipped, t->depth);
}

INLINE void accumulate_narrow(vfloat (*sums)[TILE_VECTORS], const float *const *left, int64_t k, const char *row,
                              const group_parameters *p, weight_format format, int rows) {
    vfloat right[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < TILE_VECTORS; v++) right[v] = widened_vector(format, row, v, p);
    add_products(sums, left, k, right, rows, TILE_VECTORS);
}

/* Adds rows `k` to `end` of a panel, which start at `row`. */
INLINE void accumulate_group(tile_sums sums, const float *const *left, int64_t k, int64_t end, const char *row,
                             const group_parameters *p, weight_format format, int rows) {
    for (; k + UNROLLED <= end; k += UNROLLED) {
        fetch_panel(row, UNROLLED * row_bytes_of(format));
        UNROLL
        for (int step = 0; step < UNROLLED; step++, row += row_bytes_of(format))
            accumulate_narrow(sums + step % copies_for(rows) * rows, left, k + step, row, p, format, rows);
    }
    _Pragma("GCC unroll 1")
    for (; k < end; k++, row += row_bytes_of(format)) accumulate_narrow(sums, left, k, row, p, format, rows);
}

/* A group's scale is applied to its sums. It always computes the whole panel, as other widths would triple the code. */
INLINE void multiply_narrow(const tile *t, weight_format format, int rows) {
    tile_sums totals;
    for (int r = 0; r < rows; r++)
        for (int v = 0; v < TILE_VECTORS; v++) totals[r][v] = t->bias ? load(t->bias + v * LANES) : splat(0.0f);
    for (int64_t tap = 0; tap < t->taps; tap++) {
        const float *left[TILE_ROWS];
        UNROLL
        for (int r = 0; r < rows; r++) left[r] = (const float *)t->left[tap * t->left_stride + r] + t->skipped;
        for (int64_t k = 0, group = first_group(t), end; k < t->depth; k = end, group++) {
            const group_parameters p = parameters_of(t, format, group);
            const char *row = (const char *)t->panel + (tap * t->depth + k) * row_bytes_of(format);
            tile_sums sums;
            UNROLL
            for (int r = 0; r < rows * copies_for(rows); r++) {
                UNROLL
                for (int v = 0; v < TILE_VECTORS; v++) sums[r][v] = splat(0.0f);
            }
            end = end_of_group(t, group);
            /* Most bytes have no zero point, and subtracting one made four rows take a sixth longer. */
            if (format == FORMAT_weight_only_int8 && !t->zero_points)
                accumulate_group(sums, left, k, end, row, NULL, format, rows);
            else accumulate_group(sums, left, k, end, row, &p, format, rows);
            UNROLL
            for (int r = 0; r < rows * copies_for(rows); r++) {
                UNROLL
                for (int v = 0; v < TILE_VECTORS; v++)
                    totals[r % rows][v] = multiply_add(sums[r][v], p.scales[v], totals[r % rows][v]);
            }
        }
    }
    finish_ragged(t, totals, rows);
}

/* The tile's part of its panel, into `t->widened`. */
INLINE void widen_panel(const tile *t, weight_format format) {
    const char *row = t->panel;
    float *to = t->widened;
    for (int64_t tap = 0; tap < t->taps; tap++)
        for (int64_t k = 0, group = first_group(t); k < t->depth; group++) {
            const group_parameters p = parameters_of(t, format, group);
            for (const int64_t end = end_of_group(t, group); k < end; k++, row += row_bytes_of(format), to += PANEL) {
                fetch_panel(row, row_bytes_of(format));
                UNROLL
                for (int v = 0; v < TILE_VECTORS; v++)
                    store(to + v * LANES, widened_vector(format, row, v, &p) * p.scales[v]);
            }
        }
}

#define DEFINE_NARROW_TILE(format, rows)                                                                               \
    static void multiply_##format##_##rows(tile *t, int64_t count) {                                                   \
        for (; count > 0; count--, pass_rows(t, rows)) multiply_narrow(t, FORMAT_##format, rows);                      \
    }
/* clang-format off */
#define DEFINE_NARROW_TILES(format)                                                                                    \
    EACH_HEIGHT(DEFINE_NARROW_TILE, format)                                                                            \
    PTE_INTERNAL void KERNEL(ISA, widen_##format)(const tile *t) { widen_panel(t, FORMAT_##format); }                  \
    TILE_TABLE(format)
/* clang-format on */

#ifndef ISA_EXTENDS
DEFINE_NARROW_TILES(float16);
DEFINE_NARROW_TILES(bfloat16);
DEFINE_NARROW_TILES(weight_only_int8);
DEFINE_NARROW_TILES(weight_only_int4);
DEFINE_NARROW_TILES(palette4);
#endif
