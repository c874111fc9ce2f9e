/* Copying between any two layouts, and between the float types. */
#include "../convert.h"
#include "../transpose.h"

/* The output's strides fall. `itemsize` is the input's. */
STEP(copy, void *out MAY_ALIAS(input), const void *input, int64_t itemsize, OPTIONAL conversion conversion,
     int64_t rank, int64_t sizes[MAX_RANK], int64_t out_strides[MAX_RANK], int64_t in_strides[MAX_RANK]);

typedef struct {
    const copy_step *step;
    walk walk;
    mover mover;
} copy_job;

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

/* Whether the last axis is dense in the output, and the one before it in the input, for floats or bytes. */
INLINE int is_transposition(const copy_job *job) {
    const walk *w = &job->walk;
    return (job->step->itemsize == 4 || job->step->itemsize == 1) && !job->mover.convert && w->rank > 1 &&
           inner_stride(w, 0) == 1 && inner_stride(w, 1) > 1 && w->strides[1][w->rank - 2] == 1;
}

/* A task transposes a block of about this many rows and columns. The last blocks also take what is left over. */
enum { BLOCK_SIDE = 256 };

INLINE int64_t blocks_along(int64_t size) { return greatest(size / BLOCK_SIDE, 1); }

INLINE span block_span(int64_t index, int64_t size) {
    return (span){index * BLOCK_SIDE, index + 1 == blocks_along(size) ? size : (index + 1) * BLOCK_SIDE};
}

static void transpose_block(const void *work, int64_t task, void *scratch) {
    (void)scratch;
    const copy_job *job = work;
    const walk *w = &job->walk;
    const int64_t height = w->sizes[w->rank - 2], width = w->sizes[w->rank - 1], itemsize = job->step->itemsize;
    const int64_t down = blocks_along(height), across = blocks_along(width);
    const span rows = block_span(task % down, height), columns = block_span(task / down % across, width);
    const cursor at = cursor_at(w, (task / down / across * height + rows.first) * width + columns.first);
    transpose(&(transposition){(char *)job->step->out + at.offsets[0] * itemsize, w->strides[0][w->rank - 2],
                               (const char *)job->step->input + at.offsets[1] * itemsize, inner_stride(w, 1),
                               rows.end - rows.first, columns.end - columns.first},
              itemsize);
}

#define WEAVE_AS(type)                                                                                                 \
    for (int64_t i = 0; i < pixels; i++)                                                                               \
        for (int plane = 0; plane < 3; plane++) ((type *)out)[3 * i + plane] = ((const type *)in)[plane * stride + i]

/* An image's three planes become pixels, as most first layers need. The compiler knows how to do that in vectors. */
static void weave_planes(void *restrict out, const void *restrict in, int64_t stride, int64_t pixels,
                         int64_t itemsize) {
    if (itemsize == 1) WEAVE_AS(uint8_t);
    else WEAVE_AS(uint32_t);
}

static void weave_part(const void *work, int64_t task, void *scratch) {
    (void)scratch;
    const copy_job *job = work;
    const walk *w = &job->walk;
    const int64_t itemsize = job->step->itemsize, end = least((task + 1) * TASK_ELEMENTS, w->elements / 3);
    for (int64_t pixel = task * TASK_ELEMENTS, count; pixel < end; pixel += count) {
        const cursor at = cursor_at(w, 3 * pixel);
        count = least(w->sizes[w->rank - 2] - at.index[w->rank - 2], end - pixel);
        weave_planes((char *)job->step->out + at.offsets[0] * itemsize,
                     (const char *)job->step->input + at.offsets[1] * itemsize, inner_stride(w, 1), count, itemsize);
    }
}

static pte_status run_copy(pte_run *run, const copy_step *s) {
    copy_job job;
    job.step = s, job.mover = mover_of(run, s->conversion, s->itemsize);
    walk *w = &job.walk;
    plan_walk(w, 2, s->rank, s->sizes, (const int64_t *[]){s->out_strides, s->in_strides});
    if (w->elements == 0) return PTE_OK;
    if (is_transposition(&job)) {
        const int64_t height = w->sizes[w->rank - 2], width = w->sizes[w->rank - 1];
        const double cost = (double)(w->elements * s->itemsize) / 8;
        if (width == 3 && w->strides[0][w->rank - 2] == 3) {
            pte_parallel(run, weave_part, &job, divide_up(w->elements / 3, TASK_ELEMENTS), cost);
            return PTE_OK;
        }
        if (least(height, width) >= least_transposed(s->itemsize)) {
            const int64_t blocks = w->elements / height / width * blocks_along(height) * blocks_along(width);
            pte_parallel(run, transpose_block, &job, blocks, cost);
            return PTE_OK;
        }
    }
    lengthen_rows(w);
    const double cost = inner_stride(w, 0) == 1 && inner_stride(w, 1) <= 1 ? (double)s->itemsize / 16 : 1;
    pte_parallel(run, copy_part, &job, divide_up(w->elements, TASK_ELEMENTS), cost * (double)w->elements);
    return PTE_OK;
}

DEFINE_STEP(copy);
