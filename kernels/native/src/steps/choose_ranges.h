/* A scale and a zero point for each dense row, as ExecuTorch chooses them for integers from `least` to `most`. */
#include "../ranges.h"
#include "../walk.h"

STEP(choose_ranges, double *scales, int64_t *zero_points, const float *input, int64_t rows, int64_t length,
     double least, double most);

INLINE int64_t ranges_per_task(const choose_ranges_step *s) { return divide_up(TASK_ELEMENTS, s->length + 1); }

static void choose_some_ranges(const void *fields, int64_t task, void *scratch) {
    (void)scratch;
    const choose_ranges_step *s = fields;
    const int64_t first = task * ranges_per_task(s), end = least(first + ranges_per_task(s), s->rows);
    for (int64_t row = first; row < end; row++) {
        exact_range range = fit_as_executorch(interval_of(s->input + row * s->length, s->length), s->least, s->most);
        s->scales[row] = range.scale, s->zero_points[row] = (int64_t)range.zero;
    }
}

static pte_status run_choose_ranges(pte_run *run, const choose_ranges_step *s) {
    enum { ROW_CYCLES = 100 };
    pte_parallel(run, choose_some_ranges, s, divide_up(s->rows, ranges_per_task(s)),
                 (double)s->rows * ((double)s->length + ROW_CYCLES));
    return PTE_OK;
}

DEFINE_STEP(choose_ranges);
