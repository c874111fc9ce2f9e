/* clamp(a + b) over dense tensors of any codings, which also quantizes and dequantizes. */
#include "../coding.h"
#include "../walk.h"

STEP(recode, void *out, const void *a, OPTIONAL const void *b, int64_t count, coding a_coding, coding b_coding,
     coding out_coding, float low, float high);

INLINE vfloat recoded(const recode_step *s, const coder *a, const coder *b, int64_t i, int64_t count, vfloat low,
                      vfloat high) {
    vfloat x = decode(a, s->a, i, count);
    return at_most(at_least(s->b ? x + decode(b, s->b, i, count) : x, low), high);
}

static void recode_part(const void *fields, int64_t task, void *scratch) {
    (void)scratch;
    const recode_step s = *(const recode_step *)fields;
    const coder a = coder_of(&s.a_coding), b = coder_of(&s.b_coding), out = coder_of(&s.out_coding);
    vfloat low = splat(s.low), high = splat(s.high);
    int64_t i = task * TASK_ELEMENTS, end = least(i + TASK_ELEMENTS, s.count);
    for (; i + LANES <= end; i += LANES) encode(&out, s.out, i, recoded(&s, &a, &b, i, LANES, low, high), LANES);
    if (i < end) encode(&out, s.out, i, recoded(&s, &a, &b, i, end - i, low, high), end - i);
}

static pte_status run_recode(pte_run *run, const recode_step *s) {
    pte_parallel(run, recode_part, s, divide_up(s->count, TASK_ELEMENTS), (double)s->count * 4 / LANES);
    return PTE_OK;
}

DEFINE_STEP(recode);
