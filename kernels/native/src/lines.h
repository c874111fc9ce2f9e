/* A tensor of any strides as lines along one axis, and sharing those among threads. */
#pragma once

#include "walk.h"

/* A line has `length` elements in the input. The arrays describe the other axes, which the output has too. */
STRUCT(lines, int64_t length, int64_t in_stride, int64_t out_stride, int64_t rank, int64_t sizes[MAX_RANK],
       int64_t in_strides[MAX_RANK], int64_t out_strides[MAX_RANK]);

/* `count` lines. The first starts at the offsets `in` and `out`, and each is a gap past the last. */
typedef struct {
    int64_t count, in, out, in_gap, out_gap;
} bundle;

typedef void bundle_task(const void *step, bundle lines, void *scratch);

typedef struct {
    bundle_task *task;
    const void *step;
    walk walk;
    int64_t per_task;
} lines_job;

static void visit_bundles(const void *work, int64_t task, void *scratch) {
    const lines_job *job = work;
    const walk *w = &job->walk;
    int64_t first = task * job->per_task, end = least(first + job->per_task, w->elements);
    for (cursor at = cursor_at(w, first); first < end;) {
        int64_t count = least(left_in_row(w, &at), end - first);
        job->task(job->step, (bundle){count, at.offsets[0], at.offsets[1], inner_stride(w, 0), inner_stride(w, 1)},
                  scratch);
        advance(w, &at, count);
        first += count;
    }
}

/* A thread takes a multiple of `together` lines. `cycles` is the rough cost of an element. */
static void visit_lines(pte_run *run, const lines *all, bundle_task *task, const void *step, int64_t together,
                        double cycles) {
    enum { LINE_CYCLES = 16 };
    lines_job job;
    job.task = task, job.step = step;
    job.per_task = round_up(divide_up(TASK_ELEMENTS, all->length + 1), together);
    plan_walk(&job.walk, 2, all->rank, all->sizes, (const int64_t *[]){all->in_strides, all->out_strides});
    pte_parallel(run, visit_bundles, &job, divide_up(job.walk.elements, job.per_task),
                 (double)job.walk.elements * ((double)all->length * cycles + LINE_CYCLES));
}

/* Takes up to `most` lines off a bundle. */
INLINE bundle next_lines(bundle *rest, int64_t most) {
    bundle taken = *rest;
    taken.count = least(rest->count, most);
    rest->count -= taken.count, rest->in += taken.count * rest->in_gap, rest->out += taken.count * rest->out_gap;
    return taken;
}

/* Only such lines as lie side by side in both tensors, so that a vector can cross them. */
INLINE bundle next_columns(bundle *rest, int64_t most) {
    return next_lines(rest, rest->in_gap == 1 && rest->out_gap == 1 ? most : 1);
}
