/* The table of weight formats, and a product by a panel in any of them. accel/cpu/packing.py has the same rows. */
#pragma once

#include "integer_tile.h"
#include "narrow_tile.h"

/* Panels are [group][panel] of `depth` rows for each tap, in blocks. The rest are [group][panel][PANEL], and the `tile`
 * says what they mean. With float32 rows, `scales` and `zero_points` are [group][panel][scale_count][PANEL] instead:
 * each `group_depth` of a tap's rows have their own. `block_scales` are [panel][block][PANEL], and
 * `palettes` are [panel][scale_count][vector][entry]. */
STRUCT(packed_weights, weight_format format, const void *panels, int64_t depth, OPTIONAL const float *bias,
       OPTIONAL const float *scales, OPTIONAL const float *offsets, OPTIONAL const int8_t *zero_points,
       int64_t scale_count, int64_t group_depth, OPTIONAL const float *block_scales, OPTIONAL const float *palettes);

struct pte_format {
    /* So many rows of a panel take so many bytes. */
    int block_depth, block_bytes;
    /* Whether the left rows are float32. A deep product can then go in slices. */
    bool takes_floats;
    /* For each number of rows. */
    const tile_kernel *tiles;
    /* Makes a float32 panel, if the format has narrow weights for float32 rows. */
    void (*widen)(const tile *);
};

#define DECLARE_NARROW(format)                                                                                         \
    extern const tile_kernel KERNEL(ISA_BASE, format##_tiles)[];                                                       \
    void KERNEL(ISA_BASE, widen_##format)(const tile *)
DECLARE_NARROW(float16);
DECLARE_NARROW(bfloat16);
DECLARE_NARROW(weight_only_int8);
DECLARE_NARROW(weight_only_int4);
DECLARE_NARROW(palette4);

#define IF_USED(format, kernel) (USES(FORMAT_##format) ? kernel : NULL)
/* A scalar processor gains nothing from going through scratch, and has no room for it. */
#define NARROW(format, bits)                                                                                           \
    [FORMAT_##format] = {1, PANEL * bits / 8, true, IF_USED(format, KERNEL(ISA_BASE, format##_tiles)),                 \
                         IS_SCALAR ? NULL : IF_USED(format, KERNEL(ISA_BASE, widen_##format))}

static const struct pte_format formats[] = {
    [FORMAT_float32] = {1, PANEL * 4, true, IF_USED(float32, float_tiles), NULL},
    NARROW(float16, 16),
    NARROW(bfloat16, 16),
    NARROW(weight_only_int8, 8),
    NARROW(weight_only_int4, 4),
    NARROW(palette4, 4),
    [FORMAT_int8] = {DOT_DEPTH, sizeof(int8_t[PANEL][DOT_DEPTH]), false, IF_USED(int8, KERNEL(ISA, int8_tiles)), NULL},
    [FORMAT_int4] = {BLOCK_DEPTH, sizeof(nibble_block), false, IF_USED(int4, KERNEL(ISA, int4_tiles)), NULL},
};

enum {
    MAY_WIDEN = (IS_SCALAR == 0) & (USES(FORMAT_float16) | USES(FORMAT_bfloat16) | USES(FORMAT_weight_only_int8) |
                                    USES(FORMAT_weight_only_int4) | USES(FORMAT_palette4))
};

/* At 12 rows, a second tile that widens each weight again took about as long as going through scratch. */
enum { MAX_NARROW_ROWS = 2 * TILE_ROWS };

INLINE bool is_widened(const struct pte_format *format, int64_t rows) {
    return MAY_WIDEN != 0 && format->widen && rows > MAX_NARROW_ROWS;
}

/* Room for `depth` rows of a panel as float32, if the format may want it for so many left rows. */
INLINE float *take_widened(pte_scratch *scratch, weight_format format, int64_t rows, int64_t depth) {
    if (!is_widened(&formats[format], rows)) return NULL;
    return take(&scratch->own, depth, scratch->tiles.panel * (int64_t)sizeof(float));
}

/* Gives `t` all that panel number `index` has besides its weights. */
INLINE void use_parameters(tile *t, const packed_weights *weights, int64_t index) {
    const int64_t first_scale = index * weights->scale_count * PANEL;
    t->bias = optional_at(weights->bias, index * PANEL), t->offsets = optional_at(weights->offsets, index * PANEL);
    t->scales = optional_at(weights->scales, first_scale);
    t->block_scales = optional_at(weights->block_scales, index * (weights->depth / BLOCK_DEPTH) * PANEL);
    t->palettes = optional_at(weights->palettes, index * weights->scale_count * TILE_VECTORS * PALETTE_ENTRIES);
    t->zero_points = weights->zero_points ? weights->zero_points + first_scale : NULL;
}

/* As `multiply_rows`, for any format. */
INLINE void multiply_packed(const struct pte_format *format, tile *t, int64_t rows, int64_t upcoming) {
    const tile_kernel *tiles = format->tiles;
    if (is_widened(format, rows)) format->widen(t), tiles = float_tiles, t->panel = t->widened;
    multiply_rows(tiles, t, rows, upcoming);
}
