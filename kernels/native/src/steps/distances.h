/* The p-norm of the difference between each row of one matrix and each column of another, which is never stored. */
#include "../scalar_functions.h"
#include "../vector.h"

/* Dense: `out` is [batch, rows, columns], `left` [batch, rows, depth] and `right` [batch, depth, columns]. If
 * `is_triangle`, there is one square of results, and `out` has only those above its diagonal. */
STEP(distances, float *out, const float *left, const float *right, float p, bool is_triangle, int64_t batch,
     int64_t rows, int64_t columns, int64_t depth);

enum { DISTANCE_VECTORS = 4, DISTANCE_COLUMNS = DISTANCE_VECTORS * LANES };

/* A long row is summed a run at a time, which keeps its digits and lets it be stopped. */
enum { DISTANCE_RUN = 1024 };

INLINE bool needs_powers(float p) { return p != 0 && p != 1 && p != 2 && p != INFINITY; }

static NOINLINE vfloat lane_powers(vfloat x, float exponent) {
    for (int lane = 0; lane < LANES; lane++) x[lane] = powf(x[lane], exponent);
    return x;
}

INLINE vfloat with_difference(vfloat total, vfloat difference, float p) {
    if (p == 2) return multiply_add(difference, difference, total);
    if (p == 1) return total + magnitude(difference);
    if (p == 0) return total + choose(difference != 0.0f, splat(1.0f), splat(0.0f));
    return p == INFINITY ? larger(total, magnitude(difference)) : total + lane_powers(magnitude(difference), p);
}

/* One row against `count` columns, which is at most DISTANCE_COLUMNS. */
INLINE void distances_of_row(const distances_step *s, float *out, const float *row, const float *right, int64_t count,
                             float p) {
    vfloat totals[DISTANCE_VECTORS] = {{0}};
    for (int64_t first = 0; first < s->depth; first += DISTANCE_RUN) {
        if (first > 0 && pte_is_stopped()) return;
        vfloat parts[DISTANCE_VECTORS] = {{0}};
        for (int64_t k = first; k < least(first + DISTANCE_RUN, s->depth); k++, right += s->columns) {
            UNROLL
            for (int v = 0; v < DISTANCE_VECTORS; v++)
                if (v * LANES < count)
                    parts[v] = with_difference(parts[v], load_up_to(right + v * LANES, count - v * LANES) - row[k], p);
        }
        UNROLL
        for (int v = 0; v < DISTANCE_VECTORS; v++)
            totals[v] = p == INFINITY ? larger(totals[v], parts[v]) : totals[v] + parts[v];
    }
    for (int v = 0; v < DISTANCE_VECTORS && v * LANES < count; v++) {
        vfloat norms = p == 2 ? square_root(totals[v]) : needs_powers(p) ? lane_powers(totals[v], 1 / p) : totals[v];
        store_up_to(out + v * LANES, norms, count - v * LANES);
    }
}

/* Consecutive tasks have the same columns, which so stay in the cache. */
enum { DISTANCE_ROWS = 16 };

static void distances_of_block(const void *fields, int64_t task, void *scratch) {
    (void)scratch;
    const distances_step *s = fields;
    const int64_t bands = divide_up(s->rows, DISTANCE_ROWS), blocks = divide_up(s->columns, DISTANCE_COLUMNS);
    const int64_t matrix = task / bands / blocks, first = task / bands % blocks * DISTANCE_COLUMNS;
    const int64_t top = matrix * s->rows + task % bands * DISTANCE_ROWS,
                  end = least(first + DISTANCE_COLUMNS, s->columns);
    for (int64_t row = top; row < least(top + DISTANCE_ROWS, (matrix + 1) * s->rows); row++) {
        const int64_t column = s->is_triangle ? greatest(first, row + 1) : first, count = end - column;
        if (count <= 0) return;
        float *out = s->out + (row * s->columns + column - (s->is_triangle ? (row + 1) * (row + 2) / 2 : 0));
        const float *right = s->right + matrix * s->depth * s->columns + column;
        const float *left = s->left + row * s->depth;
        if (s->p == 2 && count == DISTANCE_COLUMNS) distances_of_row(s, out, left, right, DISTANCE_COLUMNS, 2);
        else distances_of_row(s, out, left, right, count, s->p);
    }
}

static pte_status run_distances(pte_run *run, const distances_step *s) {
    const int64_t tasks = s->batch * divide_up(s->rows, DISTANCE_ROWS) * divide_up(s->columns, DISTANCE_COLUMNS);
    const double cycles = DISTANCE_ROWS * (needs_powers(s->p) ? DISTANCE_COLUMNS * LIBRARY_CYCLES : DISTANCE_VECTORS);
    pte_parallel(run, distances_of_block, s, tasks, (double)tasks * (double)(s->depth + 8) * cycles);
    return PTE_OK;
}

DEFINE_STEP(distances);
