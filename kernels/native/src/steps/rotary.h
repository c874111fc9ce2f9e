/* Rotary position embedding: x * cos + [-second half of x, first half of x] * sin, over dense rows. */
#include "../vector.h"
#include "../walk.h"

/* The walk is over the rows, which have `length` elements. `strides` has those of the four tensors, in this order. */
STEP(rotary, float *out, const float *input, const float *cos, const float *sin, int64_t length, int64_t rank,
     int64_t sizes[MAX_RANK], int64_t strides[4][MAX_RANK]);

typedef struct {
    const rotary_step *step;
    walk walk;
} rotary_job;

enum { ROTATED_ROWS = 64 };

static void rotate_rows(const void *work, int64_t task, void *scratch) {
    (void)scratch;
    const rotary_job *job = work;
    const rotary_step *s = job->step;
    const int64_t half = s->length / 2, end = least((task + 1) * ROTATED_ROWS, job->walk.elements);
    cursor at = cursor_at(&job->walk, task * ROTATED_ROWS);
    for (int64_t row = task * ROTATED_ROWS; row < end; row++, advance(&job->walk, &at, 1)) {
        float *out = s->out + at.offsets[0];
        const float *x = s->input + at.offsets[1];
        const float *cos = s->cos + at.offsets[2], *sin = s->sin + at.offsets[3];
        for (int64_t i = 0, j = half; i < half; i += LANES, j += LANES) {
            int64_t count = half - i;
            vfloat first = load_up_to(x + i, count), second = load_up_to(x + j, count);
            store_up_to(out + i, first * load_up_to(cos + i, count) - second * load_up_to(sin + i, count), count);
            store_up_to(out + j, second * load_up_to(cos + j, count) + first * load_up_to(sin + j, count), count);
        }
    }
}

static pte_status run_rotary(pte_run *run, const rotary_step *s) {
    rotary_job job;
    job.step = s;
    plan_walk(&job.walk, 4, s->rank, s->sizes,
              (const int64_t *[]){s->strides[0], s->strides[1], s->strides[2], s->strides[3]});
    int64_t rows = job.walk.elements;
    pte_parallel(run, rotate_rows, &job, divide_up(rows, ROTATED_ROWS), (double)(rows * (s->length * 3 / LANES + 20)));
    return PTE_OK;
}

DEFINE_STEP(rotary);
