/* Copying between any two layouts, and between the float types. */
#include "../convert.h"
#include "../tile.h"

/* The output's strides fall. `itemsize` is the input's. */
STEP(copy, void *out MAY_ALIAS(input), const void *input, int64_t itemsize, OPTIONAL conversion conversion,
     int64_t rank, int64_t sizes[MAX_RANK], int64_t out_strides[MAX_RANK], int64_t in_strides[MAX_RANK]);

typedef struct {
    const copy_step *step;
    walk walk;
    mover mover;
} copy_job;

/* A transposition goes in bands of this many output rows, which read whole cache lines. */
enum { BAND = 16 };

static void copy_part(const void *work, int64_t task, void *scratch) {
    (void)scratch;
    const copy_job *job = work;
    const walk *w = &job->walk;
    span part = elements_of(w, task);
    for (cursor at = cursor_at(w, part.first); part.first < part.end;) {
        int64_t count = least(left_in_row(w, &at), part.end - part.first);
        move_run(&job->mover, job->step->out, at.offsets[0], inner_stride(w, 0), job->step->input, at.offsets[1],
                 inner_stride(w, 1), count);
        advance(w, &at, count);
        part.first += count;
    }
}

/* The last axis is dense in the output, and the one before it in the input. */
static void transpose_band(const void *work, int64_t task, void *scratch) {
    (void)scratch;
    const copy_job *job = work;
    const walk *w = &job->walk;
    const int64_t height = w->sizes[w->rank - 2], width = w->sizes[w->rank - 1], bands = divide_up(height, BAND);
    const int64_t first = task % bands * BAND, rows = least(height - first, BAND);
    const int64_t out_stride = w->strides[0][w->rank - 2], in_stride = inner_stride(w, 1);
    cursor at = cursor_at(w, (task / bands * height + first) * width);
    float *out = (float *)job->step->out + at.offsets[0];
    const float *in = (const float *)job->step->input + at.offsets[1];
    int64_t column = 0;
    for (; column + 4 <= width && rows % 4 == 0; column += 4)
        for (int64_t row = 0; row < rows; row += 4)
            transpose_quads(out + row * out_stride + column, out_stride, in + column * in_stride + row, in_stride);
    if (width - column > rows)
        for (int64_t row = 0; row < rows; row++)
            copy_run(out + row * out_stride + column, 1, in + column * in_stride + row, in_stride, width - column, 4);
    else
        for (; column < width; column++) copy_run(out + column, out_stride, in + column * in_stride, 1, rows, 4);
}

static pte_status run_copy(pte_run *run, const copy_step *s) {
    copy_job job;
    job.step = s, job.mover = mover_of(run, s->conversion, s->itemsize);
    walk *w = &job.walk;
    plan_walk(w, 2, s->rank, s->sizes, (const int64_t *[]){s->out_strides, s->in_strides});
    if (w->elements == 0) return PTE_OK;
    lengthen_rows(w);
    double cost =
        (double)w->elements * (inner_stride(w, 0) == 1 && inner_stride(w, 1) <= 1 ? (double)s->itemsize / 16 : 1);
    if (s->itemsize == 4 && !job.mover.convert && w->rank > 1 && inner_stride(w, 0) == 1 && inner_stride(w, 1) > 1 &&
        w->strides[1][w->rank - 2] == 1) {
        int64_t height = w->sizes[w->rank - 2], matrices = w->elements / height / w->sizes[w->rank - 1];
        pte_parallel(run, transpose_band, &job, matrices * divide_up(height, BAND), cost);
    } else {
        pte_parallel(run, copy_part, &job, divide_up(w->elements, TASK_ELEMENTS), cost);
    }
    return PTE_OK;
}

DEFINE_STEP(copy);
