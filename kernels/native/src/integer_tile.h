/* The int8 and int4 matrix micro-kernels. They take the same `tile` as the float one.
 *
 * An int8 panel is [tap][depth / DOT_DEPTH][PANEL][DOT_DEPTH] bytes, and its left rows are `operand`s.
 * An int4 panel is a `nibble_block` for each 32 of depth, and its left rows are `activation_block`s. */
#pragma once

#include "coding.h"
#include "dot.h"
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

/* Rows of bytes, straight from the registers. In a shallow layer this is half of the work. */
INLINE void finish_bytes(const tile *shared, integer_sums sums, int rows, int vectors) {
    const tile t = *shared;
    const int whole = vectors - HAS_MASKS;
    UNROLL
    for (int v = 0; v < vectors; v += 2) {
        vfloat scales[2], biases[2];
        UNROLL
        for (int i = 0; i < 2; i++)
            scales[i] = load(t.scales + (v + i) * LANES), biases[i] = load(t.bias + (v + i) * LANES);
        UNROLL
        for (int r = 0; r < rows; r++) {
            int8_t *out = (int8_t *)t.out + r * t.out_stride + v * LANES;
            vint rounded[2];
            UNROLL
            for (int i = 0; i < 2; i++) {
                const vfloat x = multiply_add(to_float(sums[r][least(v + i, vectors - 1)]), scales[i], biases[i]);
                rounded[i] = rounded_within(x, splat(t.low), splat(t.high));
            }
            if (v + 1 < whole) store_byte_vectors(out, rounded[0], rounded[1]);
            else if (v < whole) store_bytes(out, rounded[0]);
            if (HAS_MASKS && v + 2 >= vectors)
                store_partial_bytes(out + whole % 2 * LANES, rounded[whole % 2], t.columns - whole * LANES);
        }
    }
}

#ifdef ISA_I8MM
/* Two rows share two accumulators for each vector of columns, of which the first has its first two columns. */
INLINE int accumulators_for(int rows) { return rows + rows % 2; }

INLINE vint load_row_pair(const int8_t *first, const int8_t *second) {
    return (vint)vcombine_s8(vld1_s8(first), vld1_s8(second));
}

INLINE void accumulate_bytes(integer_sums sums, const operand *const *left, ptrdiff_t k, const int8_t *panel, int rows,
                             int vectors, int depth) {
    (void)depth;
    vint pairs[TILE_ROWS / 2];
    UNROLL
    for (int r = 0; r < rows; r += 2) pairs[r / 2] = load_row_pair(left[r] + k, left[least(r + 1, rows - 1)] + k);
    UNROLL
    for (int half = 0; half < 2 * vectors; half++) {
        const vint columns = load_ints(panel + half * sizeof(vint));
        UNROLL
        for (int r = 0; r < rows; r += 2)
            sums[r + half % 2][half / 2] = square_add(sums[r + half % 2][half / 2], pairs[r / 2], columns);
    }
}

INLINE void part_rows(integer_sums sums, int rows, int vectors) {
    UNROLL
    for (int r = 0; r < rows; r += 2) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            const vint first = sums[r][v], second = sums[r + 1][v];
            sums[r][v] = SHUFFLED(vint, first, second, 0, 1, 4, 5);
            sums[r + 1][v] = SHUFFLED(vint, first, second, 2, 3, 6, 7);
        }
    }
}
#else
INLINE int accumulators_for(int rows) { return rows; }

/* `depth` rows of the panel: UNROLLED, or DOT_DEPTH. */
INLINE void accumulate_bytes(integer_sums sums, const operand *const *left, ptrdiff_t k, const int8_t *panel, int rows,
                             int vectors, int depth) {
#if defined(HAS_LANE_PRODUCTS) && defined(WIDE_OPERANDS)
    add_short_lanes(sums, left, k, panel, rows, vectors, depth);
#else
    UNROLL
    for (int step = 0; step < depth; step += DOT_DEPTH) {
        vint weights[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++) weights[v] = load_weights(panel + step * PANEL + v * LANES * DOT_DEPTH);
        UNROLL
        for (int r = 0; r < rows; r++) {
            UNROLL
            for (int v = 0; v < vectors; v++) sums[r][v] = shared_dot_add(sums[r][v], left[r] + k + step, weights[v]);
        }
    }
#endif
}
#endif

#ifdef ISA_SCALAR
/* Two columns at a time, since a dozen registers hold no more sums beside their operands. */
INLINE void multiply_int8(const tile *t, int rows, int vectors) {
    tile_sums reals;
    const size_t depth = (size_t)t->depth;
    for (int column = 0; column < vectors * LANES; column += 2) {
        int32_t sums[TILE_ROWS][2] = {{0}};
        const int8_t *panel = (const int8_t *)t->panel + column * DOT_DEPTH;
        for (ptrdiff_t tap = 0; tap < (ptrdiff_t)t->taps; tap++) {
            const void *const *left = t->left + tap * (ptrdiff_t)t->left_stride;
            const operand *first = left[0], *second = left[rows - 1];
            for (const operand *end = first + depth; first < end; first += 4, second += 4, panel += 4 * PANEL) {
                UNROLL
                for (int r = 0; r < rows; r++) {
                    UNROLL
                    for (int c = 0; c < 2; c++)
                        sums[r][c] =
                            word_dot_add(sums[r][c], splat_word(r ? second : first)[0], splat_word(panel + 4 * c)[0]);
                }
            }
        }
        for (int r = 0; r < rows; r++)
            for (int c = 0; c < 2; c++) reals[r][column / LANES][column % LANES + c] = (float)sums[r][c];
    }
    finish_scaled(t, reals, rows);
}
#else
INLINE void multiply_int8(const tile *t, int rows, int vectors) {
    enum { STRIDE = DOT_DEPTH > (int)UNROLLED ? (int)DOT_DEPTH : (int)UNROLLED };
    integer_sums sums;
    UNROLL
    for (int r = 0; r < accumulators_for(rows); r++) {
        UNROLL
        for (int v = 0; v < vectors; v++) sums[r][v] = (vint){0};
    }
    const int8_t *panel = t->panel;
    const char *ahead = t->ahead;
    const ptrdiff_t depth = (ptrdiff_t)t->depth;
    for (int64_t tap = 0; tap < t->taps; tap++) {
        const operand *left[TILE_ROWS];
        UNROLL
        for (int r = 0; r < rows; r++) left[r] = t->left[tap * t->left_stride + r];
        ptrdiff_t k = 0;
        for (; k + STRIDE <= depth; k += STRIDE, panel += STRIDE * PANEL, ahead += STRIDE / UNROLLED * CACHE_LINE) {
            if (is_streamed(t, rows)) fetch_panel(panel, STRIDE * PANEL);
            else __builtin_prefetch(ahead, 0, 2);
            /* Hides the index's progress, or GCC would advance a pointer for each row. */
            __asm__("" : "+r"(k));
            accumulate_bytes(sums, left, k, panel, rows, vectors, STRIDE);
        }
        for (; DOT_DEPTH < (int)STRIDE && k < depth; k += DOT_DEPTH, panel += DOT_DEPTH * PANEL)
            accumulate_bytes(sums, left, k, panel, rows, vectors, DOT_DEPTH);
    }
#ifdef ISA_I8MM
    part_rows(sums, rows, vectors);
#endif
    if (t->out_size == 1 && is_stored_directly(t, vectors)) {
        finish_bytes(t, sums, rows, vectors);
        return;
    }
    tile_sums reals;
    SPILL(reals, sums, to_float)
    finish_scaled(t, reals, rows);
}
#endif

INLINE void multiply_int4(const tile *t, int rows, int vectors) {
    tile_sums reals = {0};
    const activation_block *left[TILE_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++) left[r] = t->left[r];
    const nibble_block *block = t->panel;
    for (int64_t b = 0, blocks = t->depth / BLOCK_DEPTH; b < blocks; b++, block++) {
        if (is_streamed(t, rows)) {
            fetch_panel(block, sizeof *block);
        } else {
            UNROLL
            for (size_t line = 0; line < sizeof *block; line += CACHE_LINE)
                __builtin_prefetch(t->ahead + b * sizeof *block + line, 0, 2);
        }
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
                UNROLL
                for (int v = 0; v < vectors; v++) {
                    sums[r][v] = nibble_dot_add(sums[r][v], nibbles[v], left[r][b].elements + 4 * step);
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
