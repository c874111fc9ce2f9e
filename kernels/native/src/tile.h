/* The float matrix micro-kernel: up to TILE_ROWS rows of the left matrix times one panel of the right.
 *
 * A panel is PANEL columns wide, stored row after row, and padded with zeros. Its rows are `taps` runs of `depth`.
 * Left rows are reached through pointers, one for each tap and row, so a convolution needs no copy of its input. */
#pragma once

#include "by_lane.h"
#include "functions.h"
#include "shuffles.h"

/* int8 and int4 multiply integers, and the others float32. */
ENUM(weight_format, FORMAT_float32, FORMAT_float16, FORMAT_bfloat16, FORMAT_weight_only_int8, FORMAT_weight_only_int4,
     FORMAT_palette4, FORMAT_int8, FORMAT_int4);

/* How a dynamically quantized row stands for real numbers. */
typedef struct {
    float scale, zero;
} row_range;

typedef struct {
    /* The pointer for tap t and row r is left[t * left_stride + r]. */
    const void *const *left;
    /* A float product starts `skipped` elements into each left row. */
    int64_t left_stride, taps, depth, skipped;
    /* If not NULL, the zeros that float rows read outside an image. A tap that has nothing else is passed over. */
    const void *padding;
    const void *panel;
    /* PANEL floats each. A float product may have no bias. An integer product is sum * scales + bias, where with
     * `ranges` the sum first becomes (sum + zero * offsets) * scale. */
    const float *bias, *scales, *offsets;
    const row_range *ranges;
    /* If not NULL, an int4 product takes these, PANEL for each block, in place of the blocks' own scales. */
    const float *block_scales;
    /* A narrow weight stands for (weight - zero point) * scale, and either may be NULL. There are PANEL of them for
     * each `group_depth` of a left row. `widened` has room for the panel as float32. */
    const int8_t *zero_points;
    int64_t group_depth;
    float *widened;
    /* With these, a weight is an index into its vector's palette. Each group has one for each of a row's vectors. */
    const float *palettes;
    /* `columns` of each row are written, as floats or, if `out_size` is 1, rounded to bytes.
     * `residual` has the same stride, or is NULL. */
    void *out;
    const float *residual;
    int64_t out_size, out_stride, columns;
    float low, high;
    /* Memory to fetch meanwhile, a cache line for every `UNROLLED` panel rows. */
    const char *ahead, *ahead_end;
    int fetches_output, fetches_panel;
} tile;

typedef void (*tile_kernel)(tile *, int64_t count);

enum {
    UNROLLED = IS_SCALAR ? 1 : 4,
    /* A tile of so few rows is likely the only one to meet its panel. */
    MAX_STREAMED_ROWS = 4,
};

INLINE int is_streamed(const tile *t, int rows) { return !IS_SCALAR && rows <= MAX_STREAMED_ROWS && t->fetches_panel; }

/* For a kernel that reads weights straight through, `bytes` at a time: fetches as many of the pages to come. It takes a
 * line from each of several in turn, since one core reads memory a quarter faster that way than in order. */
INLINE void fetch_panel(const void *rows, int bytes) {
    enum { PAGE = 4096, PAGES = 4 };
    const int lines = bytes >= PAGES * CACHE_LINE ? PAGES : 1;
    UNROLL
    for (int done = 0; !IS_SCALAR && done < bytes; done += lines * CACHE_LINE) {
        const uintptr_t at = (uintptr_t)rows + done + PAGES * PAGE,
                        line = at / CACHE_LINE % (PAGES * PAGE / CACHE_LINE);
        const uintptr_t first = (at & -(uintptr_t)(PAGES * PAGE)) + line / PAGES * CACHE_LINE;
        UNROLL
        for (int i = 0; i < lines; i++)
            __builtin_prefetch((void *)(first + (lines == 1 ? line % PAGES : (unsigned)i) * PAGE));
    }
}

/* One or two rows have too few sums to hide a multiply-add's latency, so steps of depth get their own. */
INLINE int copies_for(int rows) { return IS_SCALAR || rows > 2 ? 1 : rows == 1 ? 4 : 2; }

INLINE void add_products(vfloat (*sums)[TILE_VECTORS], const float *const *left, int64_t k, const vfloat *right,
                         int rows, int vectors) {
    UNROLL
    for (int r = 0; r < rows; r++) {
        const float x = left[r][k];
        UNROLL
        for (int v = 0; v < vectors; v++) sums[r][v] = add_product(sums[r][v], x, right[v]);
    }
}

INLINE void accumulate(vfloat (*sums)[TILE_VECTORS], const float *const *left, int64_t k, const float *panel, int rows,
                       int vectors) {
    vfloat right[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) right[v] = load(panel + v * LANES);
    add_products(sums, left, k, right, rows, vectors);
}

typedef vfloat tile_sums[TILE_ROWS][TILE_VECTORS];

INLINE void accumulate_unrolled(tile_sums sums, const float *const *left, ptrdiff_t k, const float *panel, int rows,
                                int vectors) {
#ifdef HAS_LANE_PRODUCTS
    if (copies_for(rows) == 1) {
        UNROLL
        for (int step = 0; step < UNROLLED; step += FLOAT_LANES)
            add_float_lanes(sums, left, k + step, panel + step * PANEL, rows, vectors);
        return;
    }
#endif
    UNROLL
    for (int step = 0; step < UNROLLED; step++)
        accumulate(sums + step % copies_for(rows) * rows, left, k + step, panel + step * PANEL, rows, vectors);
}

/* A copy through memory, which leaves the caller's sums in registers. */
#define SPILL(to, from, conversion)                                                                                    \
    UNROLL                                                                                                             \
    for (int r = 0; r < rows; r++) {                                                                                   \
        UNROLL                                                                                                         \
        for (int v = 0; v < vectors; v++) to[r][v] = conversion(from[r][v]);                                           \
    }

INLINE vfloat clamped(const tile *t, vfloat x) { return at_most(at_least(x, splat(t->low)), splat(t->high)); }

INLINE void store_result(const tile *t, int64_t at, vfloat x, int64_t count) {
    if (t->residual) x += load_up_to(t->residual + at, count);
    store_up_to((float *)t->out + at, clamped(t, x), count);
}

/* One copy of this serves all sizes of tile, which keeps the engine small and quick to build. */
static NOINLINE void finish_ragged(const tile *t, tile_sums sums, int rows) {
    for (int r = 0; r < rows; r++)
        for (int v = 0; v * LANES < t->columns; v++)
            store_result(t, r * t->out_stride + v * LANES, sums[r][v], t->columns - v * LANES);
}

/* Whether a tile of so many vectors can be stored straight from its registers. */
INLINE int is_stored_directly(const tile *t, int vectors) {
#if defined(ISA_ARMV7) || defined(ISA_SCALAR)
    /* GCC adds floats one at a time. On Armv7 it would keep all the sums in the half of the registers that can. */
    (void)t, (void)vectors;
    return 0;
#else
    return HAS_MASKS || t->columns == vectors * LANES;
#endif
}

INLINE void finish_tile(const tile *shared, tile_sums sums, int rows, int vectors) {
    if (!is_stored_directly(shared, vectors)) {
        tile_sums spilled;
        SPILL(spilled, sums, )
        finish_ragged(shared, spilled, rows);
        return;
    }
    /* A copy, which the compiler can see that no store changes. */
    const tile t = *shared;
    const int64_t last = t.columns - (vectors - 1) * LANES;
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            const int64_t at = r * t.out_stride + v * LANES;
            if (HAS_MASKS && v == vectors - 1) {
                if (t.residual) sums[r][v] += load_partial(t.residual + at, last);
                store_partial((float *)t.out + at, clamped(&t, sums[r][v]), last);
            } else {
                store_result(&t, at, sums[r][v], LANES);
            }
        }
    }
}

INLINE int is_all_padding(const void *const *left, const void *padding, int rows) {
    UNROLL
    for (int r = 0; r < rows; r++)
        if (__builtin_expect(left[r] != padding, 1)) return 0;
    return 1;
}

INLINE void multiply_float32(const tile *t, int rows, int vectors) {
    const int copies = copies_for(rows);
    tile_sums sums;
    UNROLL
    for (int v = 0; v < vectors; v++) {
        vfloat bias = t->bias ? load(t->bias + v * LANES) : splat(0.0f);
        UNROLL
        for (int r = 0; r < rows * copies; r++) sums[r][v] = r < rows ? bias : splat(0.0f);
    }
    const float *panel = t->panel;
    const char *ahead = t->ahead;
    const ptrdiff_t depth = (ptrdiff_t)t->depth;
    for (int64_t tap = 0; tap < t->taps; tap++) {
        if (is_all_padding(t->left + tap * t->left_stride, t->padding, rows)) {
            panel += depth * PANEL;
            continue;
        }
        const float *left[TILE_ROWS];
        UNROLL
        for (int r = 0; r < rows; r++) left[r] = (const float *)t->left[tap * t->left_stride + r] + t->skipped;
        ptrdiff_t k = 0;
        for (; k + UNROLLED <= depth; k += UNROLLED, panel += UNROLLED * PANEL, ahead += CACHE_LINE) {
            if (is_streamed(t, rows)) fetch_panel(panel, UNROLLED * PANEL * sizeof(float));
            else __builtin_prefetch(ahead, 0, 2);
            accumulate_unrolled(sums, left, k, panel, rows, vectors);
        }
        for (; k < depth; k++, panel += PANEL) accumulate(sums, left, k, panel, rows, vectors);
    }
    UNROLL
    for (int r = rows; r < rows * copies; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++) sums[r % rows][v] += sums[r][v];
    }
    finish_tile(t, sums, rows, vectors);
}

/* With little depth, waiting for the output's cache lines would take longer than the product. */
INLINE void fetch_output(const tile *t, int rows, int vectors) {
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int column = 0; column < vectors * LANES; column += CACHE_LINE / 4) {
            __builtin_prefetch((float *)t->out + r * t->out_stride + column, 1);
            if (t->residual) __builtin_prefetch(t->residual + r * t->out_stride + column);
        }
    }
}

INLINE void pass_rows(tile *t, int rows) {
    t->left += rows, t->out = (char *)t->out + rows * t->out_stride * t->out_size;
    if (t->ranges) t->ranges += rows;
    if (t->residual) t->residual += rows * t->out_stride;
}

INLINE void next_tile(tile *t, int rows) {
    pass_rows(t, rows);
    t->ahead += t->taps * t->depth * (CACHE_LINE / UNROLLED);
    if (t->ahead >= t->ahead_end) t->ahead = t->panel, t->ahead_end = t->panel;
}

#define EACH_TILE(kernel, rows, vectors)                                                                               \
    for (; count > 0; count--, next_tile(t, rows)) {                                                                   \
        if (!IS_SCALAR && t->fetches_output) fetch_output(t, rows, vectors);                                           \
        kernel(t, rows, vectors);                                                                                      \
    }

/* Does `count` tiles of that many rows. Each size is its own code, so that the accumulators stay in registers. */
#define DEFINE_TILE(kernel, rows)                                                                                      \
    static void kernel##_##rows(tile *t, int64_t count) {                                                              \
        if (t->columns <= LANES) EACH_TILE(kernel, rows, 1)                                                            \
        else if (TILE_VECTORS > 2 && t->columns <= 2 * LANES) EACH_TILE(kernel, rows, 2)                               \
        else if (TILE_VECTORS > 3 && t->columns <= 3 * LANES) EACH_TILE(kernel, rows, TILE_VECTORS - 1)                \
        else EACH_TILE(kernel, rows, TILE_VECTORS)                                                                     \
    }
/* clang-format off */
#ifdef ISA_SCALAR
#define EACH_HEIGHT(X, name) X(name, 1) X(name, 2)
#else
#define EACH_HEIGHT(X, name) X(name, 1) X(name, 2) X(name, 3) X(name, 4) X(name, 5) X(name, 6)
#endif
#define TILE_ENTRY(kernel, rows) kernel##_##rows,
#define TILE_TABLE(format)                                                                                             \
    PTE_INTERNAL const tile_kernel KERNEL(ISA, format##_tiles)[TILE_ROWS] = {EACH_HEIGHT(TILE_ENTRY, multiply_##format)}
#define DEFINE_TILES(format) EACH_HEIGHT(DEFINE_TILE, multiply_##format) TILE_TABLE(format)
/* clang-format on */

#define float_tiles KERNEL(ISA_BASE, float32_tiles)
#ifdef ISA_EXTENDS
extern const tile_kernel float_tiles[];
#else
DEFINE_TILES(float32);
#endif

/* Any number of rows times one panel, which moves `t` past them. Meanwhile the `upcoming` bytes after `t->ahead` are
 * fetched. The last two tiles are evened out, as a short one is bound by latency. */
INLINE void multiply_rows(const tile_kernel *tiles, tile *t, int64_t rows, int64_t upcoming) {
    if (upcoming == 0) t->ahead = t->panel;
    t->ahead_end = t->ahead + upcoming;
    int64_t whole = rows / TILE_ROWS - (rows % TILE_ROWS != 0 && rows > TILE_ROWS), rest = rows - whole * TILE_ROWS;
    if (whole) tiles[TILE_ROWS - 1](t, whole);
    if (rest > TILE_ROWS) tiles[(rest + 1) / 2 - 1](t, 1), rest /= 2;
    if (rest) tiles[rest - 1](t, 1);
}

INLINE void multiply_panel(const tile_kernel *tiles, tile t, int64_t rows, int64_t upcoming) {
    multiply_rows(tiles, &t, rows, upcoming);
}

INLINE tile plain_tile(const void *const *left, int64_t depth, const void *panel, void *out, int64_t out_stride,
                       int64_t columns) {
    return (tile){.left = left,
                  .taps = 1,
                  .depth = depth,
                  .panel = panel,
                  .out = out,
                  .out_size = 4,
                  .out_stride = out_stride,
                  .columns = least(columns, PANEL),
                  .low = -INFINITY,
                  .high = INFINITY};
}

/* One panel from a matrix of any strides that has `columns` left. */
static void pack_panel(float *panel, const float *from, int64_t depth, int64_t columns, int64_t row_stride,
                       int64_t column_stride) {
    if (columns >= PANEL && column_stride == 1) {
        for (int64_t k = 0; k < depth; k++) memcpy(panel + k * PANEL, from + k * row_stride, PANEL * sizeof(float));
        return;
    }
    int64_t k = 0;
    if (columns >= PANEL && row_stride == 1)
        for (; k + 4 <= depth; k += 4)
            for (int j = 0; j < PANEL; j += 4)
                transpose_quads(panel + k * PANEL + j, PANEL, from + k + j * column_stride, column_stride);
    for (; k < depth; k++)
        for (int j = 0; j < PANEL; j++)
            panel[k * PANEL + j] = j < columns ? from[k * row_stride + j * column_stride] : 0;
}
