/* Picking elements by indices that arrive as data: embedding, index_select, gather and indexing. With `scatter`,
 * the reverse. */
#include "../numbers.h"

LIMIT(MAX_INDICES, 4);
_Static_assert(MAX_INDICES + 2 <= MAX_WALKED, "the walk has the input and the output too");

/* Each index must be below `limit`, and moves by `step` through the tensor that it indexes. */
STRUCT(index_tensor, typed_input elements, int64_t limit, int64_t step, int64_t strides[MAX_RANK]);

/* A scatter that `combines` reduces each element into its place. Both are float32, float64 or int64. */
STRUCT(combination, bool combines, reduction function, element_type type);

/* The walk is over the picked elements. The indices are into the input, or with `scatter` into the output, where the
 * last of equal ones wins. A negative one counts from the end if it `wraps`. `itemsize` is the input's. */
STEP(gather, void *out, const void *input, int64_t itemsize, OPTIONAL conversion conversion,
     OPTIONAL combination combination, bool scatter, bool wraps, int64_t rank, int64_t sizes[MAX_RANK],
     int64_t out_strides[MAX_RANK], int64_t in_strides[MAX_RANK], int64_t index_count,
     index_tensor indices[MAX_INDICES]);

typedef struct {
    const gather_step *step;
    walk walk;
    mover mover;
    bool row_has_one_pick;
    atomic_bool failed;
} gather_job;

/* Adds what the indices of `count` picks in a row say to `offsets`. Only the calling thread is given the `run`. */
static bool locate_picks(const gather_job *job, const cursor *at, int64_t *offsets, int64_t count, pte_run *run) {
    const gather_step *s = job->step;
    int64_t converted[NUMBER_RUN];
    for (int t = 0; t < s->index_count; t++) {
        const index_tensor *tensor = &s->indices[t];
        const int64_t limit = tensor->limit, step = tensor->step, wrap = s->wraps ? limit : 0;
        const int64_t *given = input_at(tensor->elements, at->offsets[t + 2]);
        int64_t stride = inner_stride(&job->walk, t + 2);
        if (tensor->elements.type != TYPE_int64)
            read_integers(converted, given, tensor->elements.type, stride, count), given = converted, stride = 1;
        for (int64_t i = 0; i < count; i++) {
            const int64_t signed_index = given[i * stride], index = signed_index + (signed_index < 0 ? wrap : 0);
            if (index < 0 || index >= limit) {
                if (run) bad_index(run, signed_index, limit);
                return false;
            }
            offsets[i] += index * step;
        }
    }
    return true;
}

#define COMBINE_WITH(type, expression)                                                                                 \
    if (offsets)                                                                                                       \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            const type a = ((type *)out)[offsets[i]], b = ((const type *)in)[i * in_stride];                           \
            ((type *)out)[offsets[i]] = expression;                                                                    \
        }                                                                                                              \
    else                                                                                                               \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            const type a = ((type *)out)[i * out_stride], b = ((const type *)in)[i * in_stride];                       \
            ((type *)out)[i * out_stride] = expression;                                                                \
        }                                                                                                              \
    break

/* Integers wrap in the `unsigned_type`. NaN beats any number. */
#define COMBINE_AS(type, unsigned_type, is_nan)                                                                        \
    switch (how.function) {                                                                                            \
    case REDUCE_sum: COMBINE_WITH(unsigned_type, a + b);                                                               \
    case REDUCE_product: COMBINE_WITH(unsigned_type, (a * b));                                                         \
    case REDUCE_maximum: COMBINE_WITH(type, b > a || is_nan ? b : a);                                                  \
    default: COMBINE_WITH(type, b < a || is_nan ? b : a);                                                              \
    }

/* At the `offsets`, or with NULL along a row. */
static void combine_run(combination how, void *out, const int64_t *offsets, int64_t out_stride, const void *in,
                        int64_t in_stride, int64_t count) {
    if (how.type == TYPE_float32) COMBINE_AS(float, float, isnan(b))
    else if (how.type == TYPE_float64) COMBINE_AS(double, double, isnan(b))
    else COMBINE_AS(int64_t, uint64_t, false)
}

/* `offsets` are into the indexed tensor: one for each element, or one for the row. */
INLINE void move_picks(const gather_job *job, const cursor *at, const int64_t *offsets, int64_t count) {
    const gather_step *s = job->step;
    const int64_t out_stride = inner_stride(&job->walk, 0), in_stride = inner_stride(&job->walk, 1);
    const int64_t itemsize = s->itemsize, out_start = at->offsets[0], in_start = at->offsets[1];
    const bool is_row = job->row_has_one_pick;
    char *out = s->out;
    const char *in = s->input;
    if (s->combination.combines)
        combine_run(s->combination, out + (is_row ? *offsets : 0) * itemsize, is_row ? NULL : offsets, out_stride,
                    in + in_start * itemsize, in_stride, count);
    else if (is_row || job->mover.convert)
        for (int64_t i = 0, run = is_row ? count : 1; i < count; i += run)
            move_run(&job->mover, out, s->scatter ? offsets[i] : out_start + i * out_stride, out_stride, in,
                     s->scatter ? in_start + i * in_stride : offsets[i], in_stride, run);
    else if (s->scatter)
        for (int64_t i = 0; i < count; i++) copy_element(out, offsets[i], in, in_start + i * in_stride, itemsize);
    else
        for (int64_t i = 0; i < count; i++) copy_element(out, out_start + i * out_stride, in, offsets[i], itemsize);
}

/* False at an index that is out of range. */
static bool visit_picks(const gather_job *job, int64_t task, bool moves, pte_run *run) {
    const walk *w = &job->walk;
    const int indexed = job->step->scatter ? 0 : 1;
    const int64_t stride = inner_stride(w, indexed);
    int64_t offsets[NUMBER_RUN];
    span part = elements_of(w, task);
    for (cursor at = cursor_at(w, part.first); part.first < part.end;) {
        const int64_t left = least(left_in_row(w, &at), part.end - part.first);
        const int64_t count = job->row_has_one_pick ? left : least(left, NUMBER_RUN);
        const int64_t picks = job->row_has_one_pick ? 1 : count;
        for (int64_t i = 0, offset = at.offsets[indexed]; i < picks; i++, offset += stride) offsets[i] = offset;
        if (!locate_picks(job, &at, offsets, picks, run)) return false;
        if (moves) move_picks(job, &at, offsets, count);
        advance(w, &at, count);
        part.first += count;
    }
    return true;
}

static void gather_part(const void *work, int64_t task, void *scratch) {
    (void)scratch;
    gather_job *job = (gather_job *)work;
    if (!visit_picks(job, task, true, NULL)) atomic_store_explicit(&job->failed, true, memory_order_relaxed);
}

static pte_status visit_in_order(pte_run *run, const gather_job *job, int64_t tasks, bool moves) {
    for (int64_t task = 0; task < tasks; task++) {
        if (task % 16 == 15 && pte_poll(run)) return PTE_STOPPED;
        if (!visit_picks(job, task, moves, run)) return PTE_INDEX_OUT_OF_RANGE;
    }
    return PTE_OK;
}

INLINE bool has_one_pick_per_row(const gather_step *s, const walk *w) {
    for (int i = 0; i < s->index_count; i++)
        if (inner_stride(w, i + 2)) return false;
    return true;
}

static pte_status run_gather(pte_run *run, const gather_step *s) {
    gather_job job;
    job.step = s, job.mover = mover_of(run, s->conversion, s->itemsize);
    atomic_init(&job.failed, false);
    const int64_t *strides[MAX_INDICES + 2] = {s->out_strides, s->in_strides};
    for (int i = 0; i < MAX_INDICES; i++) strides[i + 2] = s->indices[i].strides;
    plan_walk(&job.walk, (int)s->index_count + 2, s->rank, s->sizes, strides);
    /* Among equal indices the order must stay, which it does if a row's elements all go to different places. */
    if (!job.mover.convert && (!s->scatter || (has_one_pick_per_row(s, &job.walk) && inner_stride(&job.walk, 0))))
        lengthen_rows(&job.walk);
    job.row_has_one_pick = has_one_pick_per_row(s, &job.walk);
    const int64_t tasks = divide_up(job.walk.elements, TASK_ELEMENTS);
    if (!s->scatter) {
        pte_parallel(run, gather_part, &job, tasks, (double)job.walk.elements * (job.row_has_one_pick ? 0.25 : 3));
        /* Any thread may have met a bad index. The message names the same one each time. */
        return atomic_load(&job.failed) ? visit_in_order(run, &job, tasks, false) : PTE_OK;
    }
    /* A scatter may write to state, so it writes nothing until every index has passed. */
    const pte_status status = visit_in_order(run, &job, tasks, false);
    return status == PTE_OK ? visit_in_order(run, &job, tasks, true) : status;
}

DEFINE_STEP(gather);
