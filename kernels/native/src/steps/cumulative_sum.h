/* Running sums along the middle axis of a dense [outer, length, inner] tensor: of int64, or of floats, which PyTorch
 * adds up as doubles. */
#include "../fields.h"

STEP(cumulative_sum, void *out, typed_input input, int64_t outer, int64_t length, int64_t inner);

static void accumulate_line(const void *fields, int64_t task, void *scratch) {
    (void)scratch;
    const cumulative_sum_step *s = fields;
    const void *in = s->input.data;
    int64_t at = task / s->inner * s->length * s->inner + task % s->inner;
    double real_sum = 0;
    uint64_t integer_sum = 0;
    for (int64_t i = 0; i < s->length; i++, at += s->inner)
        if (s->input.type == TYPE_float32) ((float *)s->out)[at] = (float)(real_sum += ((const float *)in)[at]);
        else ((uint64_t *)s->out)[at] = integer_sum += ((const uint64_t *)in)[at];
}

static pte_status run_cumulative_sum(pte_run *run, const cumulative_sum_step *s) {
    pte_parallel(run, accumulate_line, s, s->outer * s->inner, (double)(s->outer * s->inner * s->length) * 3);
    return PTE_OK;
}

DEFINE_STEP(cumulative_sum);
