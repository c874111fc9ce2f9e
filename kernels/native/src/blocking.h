/* Cutting a matrix product into tasks whose operands stay in the second-level cache. */
#pragma once

#include "vector.h"

enum { MIN_BLOCK_ROWS = 2 * TILE_ROWS, MAX_BLOCK_ROWS = IS_SCALAR ? 8 : 96 };
_Static_assert(MAX_BLOCK_ROWS % TILE_ROWS == 0, "a block is rounded up to whole tiles");

enum {
    /* Two of these fit the smallest second-level cache in common use, with room for the output. */
    BLOCK_BYTES = 160 * 1024,
    /* Enough tasks that a thread which falls behind costs little. */
    TASKS_PER_THREAD = 8,
    /* With so few rows a panel is used once, and the product is bound by fetching it. */
    FEW_ROWS = 2,
    /* A block of a sliced product is this wide. At 80, a product of 2048 by 2048 took 3% longer. */
    SLICED_COLUMNS = 512,
};

typedef struct {
    int64_t rows, panels, block_rows, block_panels, row_blocks, panel_blocks;
    /* Whether consecutive tasks share their panels, and not their rows. The larger operand is read only once. */
    int panels_outside;
} blocking;

typedef struct {
    int64_t matrix;
    span rows, panels;
} block;

/* `row_bytes` is what one more left row adds to the cache's load, and `panel_bytes` one more panel. `row_limits` has
 * the fewest rows that a block is cut to for the threads' sake, and the most that it may have. */
static blocking cut_product(int64_t matrices, int64_t rows, int64_t panels, int64_t row_bytes, int64_t panel_bytes,
                            span row_limits, int is_sliced, int threads) {
    blocking cut = {.rows = rows, .panels = panels, .panels_outside = panels * panel_bytes > rows * row_bytes};
    int64_t most_rows =
        least(greatest(BLOCK_BYTES / greatest(row_bytes, 1) / TILE_ROWS, 4) * TILE_ROWS, row_limits.end);
    int64_t most_panels = cut.panels_outside ? greatest(BLOCK_BYTES / greatest(panel_bytes, 1), 1) : panels;
    /* A block's slices push one another out of the cache, so only its rows can stay, and should meet many panels. */
    if (is_sliced) most_panels = greatest(most_panels, SLICED_COLUMNS / PANEL);
    int64_t wanted = threads > 1 ? divide_up(threads * TASKS_PER_THREAD, matrices) : 1;
    /* Weights that nearly fit the threads' caches stay there only if each thread always takes the same ones. */
    if (rows <= FEW_ROWS && panels * panel_bytes <= 8 * BLOCK_BYTES * threads) most_panels = panels, wanted = threads;
    if (!cut.panels_outside)
        most_rows = least(most_rows, greatest(round_up(rows / wanted, TILE_ROWS), row_limits.first));
    cut.block_rows = round_up(divide_up(rows, divide_up(rows, most_rows)), TILE_ROWS);
    cut.row_blocks = divide_up(rows, cut.block_rows);
    cut.block_panels = least(most_panels, divide_up(panels, divide_up(wanted, cut.row_blocks)));
    cut.panel_blocks = divide_up(panels, cut.block_panels);
    return cut;
}

/* For blocks that each have work to do on their panels first: as many rows as leave a few tasks for each thread. */
INLINE int64_t fewest_rows(int64_t rows, int64_t panels, int64_t most, int threads) {
    return least(greatest(round_up(rows * panels / (TASKS_PER_THREAD / 2 * threads), TILE_ROWS), MIN_BLOCK_ROWS), most);
}

INLINE int64_t blocks_in(const blocking *cut) { return cut->row_blocks * cut->panel_blocks; }

INLINE block block_at(const blocking *cut, int64_t task) {
    int64_t index = task % blocks_in(cut);
    int64_t row = (cut->panels_outside ? index % cut->row_blocks : index / cut->panel_blocks) * cut->block_rows;
    int64_t panel = (cut->panels_outside ? index / cut->row_blocks : index % cut->panel_blocks) * cut->block_panels;
    return (block){task / blocks_in(cut),
                   {row, least(row + cut->block_rows, cut->rows)},
                   {panel, least(panel + cut->block_panels, cut->panels)}};
}

/* Cycles for this many multiply-adds, on two vector units. */
INLINE double product_cost(int64_t outputs, int64_t depth) {
    return (double)outputs * (double)(depth + 4) / (2 * LANES);
}
