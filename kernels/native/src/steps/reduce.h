/* Reducing the middle axis of a dense [outer, length, inner] tensor: of bools for `any`, else of floats. */
#include "../vector.h"

ENUM(reduction, REDUCE_sum, REDUCE_mean, REDUCE_maximum, REDUCE_minimum, REDUCE_any);

STEP(reduce, reduction function, void *out, const void *input, int64_t outer, int64_t length, int64_t inner);

enum { REDUCED_VECTORS = 4, REDUCED_COLUMNS = REDUCED_VECTORS * LANES, SUMMED_RUN = 128 };

INLINE vfloat reduction_start(reduction function) {
    return splat(function == REDUCE_maximum ? -INFINITY : function == REDUCE_minimum ? INFINITY : 0.0f);
}

INLINE vfloat combine(reduction function, vfloat a, vfloat b) {
    return function == REDUCE_maximum ? larger(a, b) : function == REDUCE_minimum ? smaller(a, b) : a + b;
}

/* `columns` <= REDUCED_COLUMNS of `length` rows. Halving long runs keeps a sum's error logarithmic. */
static void reduce_columns(reduction function, vfloat *results, const float *in, int64_t length, int64_t stride,
                           int64_t columns) {
    vfloat partial[REDUCED_VECTORS];
    if (length > SUMMED_RUN) {
        reduce_columns(function, results, in, length / 2, stride, columns);
        reduce_columns(function, partial, in + length / 2 * stride, length - length / 2, stride, columns);
        for (int v = 0; v < REDUCED_VECTORS; v++) results[v] = combine(function, results[v], partial[v]);
        return;
    }
    UNROLL
    for (int v = 0; v < REDUCED_VECTORS; v++) partial[v] = reduction_start(function);
    for (int64_t row = 0; row < length; row++) {
        UNROLL
        for (int v = 0; v < REDUCED_VECTORS; v++)
            if (v * LANES < columns)
                partial[v] =
                    combine(function, partial[v], load_up_to(in + row * stride + v * LANES, columns - v * LANES));
    }
    memcpy(results, partial, sizeof partial);
}

static float reduce_row(reduction function, const float *in, int64_t length) {
    vfloat results[REDUCED_VECTORS], start = reduction_start(function), all = start;
    reduce_columns(function, results, in, length / REDUCED_COLUMNS, REDUCED_COLUMNS, REDUCED_COLUMNS);
    for (int v = 0; v < REDUCED_VECTORS; v++) all = combine(function, all, results[v]);
    for (int64_t i = length - length % REDUCED_COLUMNS; i < length; i += LANES)
        all = combine(function, all, choose(first_lanes(length - i), load_up_to(in + i, length - i), start));
    if (function == REDUCE_sum || function == REDUCE_mean) return lane_sum(all);
    for (int lane = 0; lane < LANES; lane++) start = combine(function, start, splat(all[lane]));
    return start[0];
}

static void reduce_part(const void *fields, int64_t task, void *scratch) {
    (void)scratch;
    const reduce_step *s = fields;
    int64_t parts = divide_up(s->inner, REDUCED_COLUMNS), outer = task / parts, column = task % parts * REDUCED_COLUMNS;
    int64_t columns = least(s->inner - column, REDUCED_COLUMNS);
    int64_t from = outer * s->length * s->inner + column, to = outer * s->inner + column;
    if (s->function == REDUCE_any) {
        for (int64_t j = 0; j < columns; j++) {
            const uint8_t *in = (const uint8_t *)s->input + from + j;
            int64_t i = 0;
            while (i < s->length && !in[i * s->inner]) i++;
            ((uint8_t *)s->out)[to + j] = i < s->length;
        }
        return;
    }
    float divisor = s->function == REDUCE_mean ? (float)s->length : 1, *out = (float *)s->out + to;
    const float *in = (const float *)s->input + from;
    if (s->inner == 1) {
        *out = reduce_row(s->function, in, s->length) / divisor;
        return;
    }
    vfloat results[REDUCED_VECTORS];
    reduce_columns(s->function, results, in, s->length, s->inner, columns);
    for (int v = 0; v * LANES < columns; v++) store_up_to(out + v * LANES, results[v] / divisor, columns - v * LANES);
}

static pte_status run_reduce(pte_run *run, const reduce_step *s) {
    double cost = (double)(s->outer * s->inner) * (double)(s->length + 32) / LANES;
    pte_parallel(run, reduce_part, s, s->outer * divide_up(s->inner, REDUCED_COLUMNS), cost);
    return PTE_OK;
}

DEFINE_STEP(reduce);
