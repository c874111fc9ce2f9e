/* The int8 and int4 matrix micro-kernels. They take the same `tile` as the float one.
 *
 * An int8 panel is [tap][depth / DOT_DEPTH][PANEL][DOT_DEPTH] bytes, and its left rows are `operand`s.
 * An int4 panel is a `nibble_block` for each 32 of depth, and its left rows are `activation_block`s. */
#pragma once

#include "coding.h"
#include "tile.h"

enum { BLOCK_DEPTH = 32 };

typedef struct {
    /* [i][column] has elements 8 i to 8 i + 7, the even ones in the low nibbles, as files have them. */
    uint8_t nibbles[BLOCK_DEPTH / 8][PANEL][4];
    /* bfloat16. Of each two vectors of columns, the first is in the low halves. */
    uint32_t scales[PANEL / 2];
} nibble_block;

typedef struct {
    /* Of each eight, the even ones come first. */
    int8_t elements[BLOCK_DEPTH];
    int32_t start;
} activation_block;

INLINE void finish_vector(const tile *t, tile_sums sums, int rows, int v, int64_t count) {
    vfloat scale = load(t->scales + v * LANES), bias = load(t->bias + v * LANES);
    int64_t at = v * LANES;
    if (t->out_size == 1) {
        for (int r = 0; r < rows; r++, at += t->out_stride) {
            vint rounded = rounded_within(multiply_add(sums[r][v], scale, bias), splat(t->low), splat(t->high));
            store_bytes_up_to((int8_t *)t->out + at, rounded, count);
        }
        return;
    }
    for (int r = 0; r < rows; r++, at += t->out_stride) {
        vfloat sum = sums[r][v];
        if (t->ranges)
            sum = multiply_add(splat(t->ranges[r].zero), load(t->offsets + v * LANES), sum) * t->ranges[r].scale;
        store_result(t, at, multiply_add(sum, scale, bias), count);
    }
}

/* Real results from sums of products: see `tile`. */
static NOINLINE void finish_scaled(const tile *shared, tile_sums sums, int rows) {
    const tile t = *shared;
    int v = 0;
    for (; (v + 1) * LANES <= t.columns; v++) finish_vector(&t, sums, rows, v, LANES);
    if (v * LANES < t.columns) finish_vector(&t, sums, rows, v, t.columns - v * LANES);
}

typedef vint integer_sums[TILE_ROWS][TILE_VECTORS];

/* Whole rows of bytes, straight from the registers. In a shallow layer this is half of the work. */
INLINE void finish_bytes(const tile *shared, integer_sums sums, int rows) {
    const tile t = *shared;
    UNROLL
    for (int r = 0; r < rows; r++) {
        vint rounded[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++) {
            vfloat x = multiply_add(to_float(sums[r][v]), load(t.scales + v * LANES), load(t.bias + v * LANES));
            rounded[v] = rounded_within(x, splat(t.low), splat(t.high));
            if (v % 2)
                store_byte_vectors((int8_t *)t.out + r * t.out_stride + (v - 1) * LANES, rounded[v - 1], rounded[v]);
        }
    }
}

INLINE void accumulate_bytes(integer_sums sums, const operand *const *left, int64_t k, const int8_t *panel, int rows,
                             int vectors) {
    vint weights[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) weights[v] = load_weights(panel + v * LANES * DOT_DEPTH);
    UNROLL
    for (int r = 0; r < rows; r++) {
        vint operands = splat_word(left[r] + k);
        UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[r][v] = dot_add(sums[r][v], operands, weights[v]);
            PIN(sums[r][v]);
        }
    }
}

INLINE void multiply_int8(const tile *t, int rows, int vectors) {
    integer_sums sums;
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++) sums[r][v] = (vint){0};
    }
    const int8_t *panel = t->panel;
    const char *ahead = t->ahead;
    const int64_t depth = t->depth;
    for (int64_t tap = 0; tap < t->taps; tap++) {
        const operand *left[TILE_ROWS];
        UNROLL
        for (int r = 0; r < rows; r++) left[r] = t->left[tap * t->left_stride + r];
        int64_t k = 0;
        for (; k + UNROLLED <= depth; k += UNROLLED, panel += UNROLLED * PANEL, ahead += CACHE_LINE) {
            __builtin_prefetch(ahead, 0, 2);
            /* Hides the index's progress, or GCC would advance a pointer for each row. */
            __asm__("" : "+r"(k));
            UNROLL
            for (int step = 0; step < UNROLLED; step += DOT_DEPTH)
                accumulate_bytes(sums, left, k + step, panel + step * PANEL, rows, vectors);
        }
        for (; DOT_DEPTH < (int)UNROLLED && k < depth; k += DOT_DEPTH, panel += DOT_DEPTH * PANEL)
            accumulate_bytes(sums, left, k, panel, rows, vectors);
    }
    if (vectors == TILE_VECTORS && t->out_size == 1 && t->columns == PANEL) {
        finish_bytes(t, sums, rows);
        return;
    }
    tile_sums reals;
    SPILL(reals, sums, to_float)
    finish_scaled(t, reals, rows);
}

INLINE void multiply_int4(const tile *t, int rows, int vectors) {
    tile_sums reals = {0};
    const activation_block *left[TILE_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++) left[r] = t->left[r];
    const nibble_block *block = t->panel;
    for (int64_t b = 0; b < t->depth / BLOCK_DEPTH; b++, block++) {
        UNROLL
        for (size_t line = 0; line < sizeof *block; line += CACHE_LINE)
            __builtin_prefetch(t->ahead + b * sizeof *block + line, 0, 2);
        vint sums[TILE_ROWS][TILE_VECTORS];
        UNROLL
        for (int r = 0; r < rows; r++) {
            UNROLL
            for (int v = 0; v < vectors; v++) sums[r][v] = splat_word(&left[r][b].start);
        }
        UNROLL
        for (int step = 0; step < BLOCK_DEPTH / 4; step++) {
            vint nibbles[TILE_VECTORS];
            UNROLL
            for (int v = 0; v < vectors; v++)
                nibbles[v] = load_ints(block->nibbles[step / 2][v * LANES]) >> step % 2 * 4 & 0x0f0f0f0f;
            UNROLL
            for (int r = 0; r < rows; r++) {
                vint activations = splat_word(left[r][b].elements + 4 * step);
                UNROLL
                for (int v = 0; v < vectors; v++) {
                    sums[r][v] = nibble_dot_add(sums[r][v], nibbles[v], activations);
                    PIN(sums[r][v]);
                }
            }
        }
        UNROLL
        for (int v = 0; v < vectors; v++) {
            vbits pair = (vbits)load_ints(block->scales + v / 2 * LANES);
            vfloat scale = (vfloat)(v % 2 ? pair & 0xffff0000u : pair << 16);
            if (t->block_scales) scale = load(t->block_scales + b * PANEL + v * LANES);
            UNROLL
            for (int r = 0; r < rows; r++)
                reals[r][v] = multiply_add(to_float(nibble_total(sums[r][v])), scale, reals[r][v]);
        }
    }
    tile_sums spilled;
    SPILL(spilled, reals, )
    finish_scaled(t, spilled, rows);
}

DEFINE_TILES(int8);
DEFINE_TILES(int4);
