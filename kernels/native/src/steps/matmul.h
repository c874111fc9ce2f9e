/* A batch of products of two matrices that both change between calls. The left's rows and the output are dense. */
#include "../blocking.h"
#include "../tile.h"

/* Strides run over batch, row and column. */
STEP(matmul, float *out, const float *left, const float *right, int64_t batch, int64_t rows, int64_t depth,
     int64_t columns, int64_t left_strides[2], int64_t right_strides[3]);

/* One panel of the right matrix. */
INLINE float *lay_out_matmul(const matmul_step *s, pte_scratch *scratch) {
    return take(&scratch->own, s->depth, scratch->tiles.panel * (int64_t)sizeof(float));
}

static void multiply_by_panel(const void *fields, int64_t task, void *scratch) {
    const matmul_step *s = fields;
    int64_t panels = divide_up(s->columns, PANEL), matrix = task / panels, column = task % panels * PANEL;
    const float *right = s->right + matrix * s->right_strides[0] + column * s->right_strides[2];
    float *panel = lay_out_matmul(s, SCRATCH(scratch, NULL));
    pack_panel(panel, right, s->depth, s->columns - column, s->right_strides[1], s->right_strides[2]);
    for (int64_t first = 0; first < s->rows && !pte_is_stopped(); first += MAX_BLOCK_ROWS) {
        const void *left[MAX_BLOCK_ROWS];
        int64_t rows = least(s->rows - first, MAX_BLOCK_ROWS);
        for (int64_t row = 0; row < rows; row++)
            left[row] = s->left + matrix * s->left_strides[0] + (first + row) * s->left_strides[1];
        float *out = s->out + (matrix * s->rows + first) * s->columns + column;
        multiply_panel(float_tiles, plain_tile(left, s->depth, panel, out, s->columns, s->columns - column), rows, 0);
    }
}

static pte_status run_matmul(pte_run *run, const matmul_step *s) {
    double cost = product_cost(s->batch * (s->rows + LANES) * s->columns, s->depth);
    pte_parallel(run, multiply_by_panel, s, s->batch * divide_up(s->columns, PANEL), cost);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(matmul, lay_out_matmul);
