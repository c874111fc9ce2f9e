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

/* Bytes plus bytes to bytes, as in a residual block: two multiply-adds, in units of the output's scale. Returns where
 * it stopped. */
static int64_t add_bytes(const recode_step *s, coder a, coder b, coder out, int64_t i, int64_t end) {
    const float a_factor = a.scale * out.inverse, b_factor = b.scale * out.inverse;
    /* A larger factor would leave too few bits for the sum's fraction. */
    if (!(a_factor < 64 && b_factor < 64 && s->low <= s->high)) return i;
    const vfloat shift = splat(-(float)(a.zero + a.flip) * a_factor - (float)(b.zero + b.flip) * b_factor);
    const vfloat low = at_most(at_least(splat(out.low), splat(s->low * out.inverse)), splat(out.high));
    const vfloat high = at_least(at_most(splat(out.high), splat(s->high * out.inverse)), splat(out.low));
    const int8_t *first = s->a, *second = s->b;
    for (int8_t *to = s->out; i + 2 * LANES <= end; i += 2 * LANES) {
        vint sums[2];
        UNROLL
        for (int v = 0; v < 2; v++) {
            vfloat x = multiply_add(to_float(load_bytes(first + i + v * LANES) ^ a.flip), splat(a_factor), shift);
            x = multiply_add(to_float(load_bytes(second + i + v * LANES) ^ b.flip), splat(b_factor), x);
            sums[v] = rounded_within(x, low, high) + out.zero;
        }
        store_byte_vectors(to + i, sums[0], sums[1]);
    }
    return i;
}

static void recode_part(const void *fields, int64_t task, void *scratch) {
    (void)scratch;
    const recode_step s = *(const recode_step *)fields;
    const coder a = coder_of(&s.a_coding), b = coder_of(&s.b_coding), out = coder_of(&s.out_coding);
    vfloat low = splat(s.low), high = splat(s.high);
    int64_t i = task * TASK_ELEMENTS, end = least(i + TASK_ELEMENTS, s.count);
    if (!s.b && a.is_float != out.is_float && s.low == -INFINITY && s.high == INFINITY) {
        if (a.is_float) encode_run(out, (int8_t *)s.out + i, (const float *)s.a + i, end - i);
        else decode_run(a, (float *)s.out + i, (const int8_t *)s.a + i, end - i);
        return;
    }
    if (s.b && !a.is_float && !b.is_float && !out.is_float) i = add_bytes(&s, a, b, out, i, end);
    for (; i + LANES <= end; i += LANES) encode(&out, s.out, i, recoded(&s, &a, &b, i, LANES, low, high), LANES);
    if (i < end) encode(&out, s.out, i, recoded(&s, &a, &b, i, end - i, low, high), end - i);
}

static pte_status run_recode(pte_run *run, const recode_step *s) {
    pte_parallel(run, recode_part, s, divide_up(s->count, TASK_ELEMENTS), (double)s->count * 4 / LANES);
    return PTE_OK;
}

DEFINE_STEP(recode);
