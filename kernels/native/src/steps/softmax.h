/* Softmax along lines. A vector lies along a dense line, and else across several. */
#include "../functions.h"
#include "../short_lines.h"

STEP(softmax, float *out, const float *input, bool logarithm, lines lines);

INLINE void softmax_row(float *out, const float *in, int64_t length, bool logarithm) {
    float peak = row_peak(in, length), sum = exponentiate(out, in, length, peak, 1);
    if (!logarithm) {
        scale_row(out, out, length, 1 / sum);
        return;
    }
    float shift = logf(sum);
    for (int64_t i = 0; i < length; i += LANES)
        store_up_to(out + i, load_up_to(in + i, length - i) - peak - shift, length - i);
}

enum { SOFTMAX_COLUMNS = STACK_RUN / 2 };

/* The output may be the input. */
INLINE void softmax_columns(const softmax_step *s, float *out, int64_t out_stride, const float *in, int64_t in_stride,
                            int64_t count) {
    const int64_t length = s->lines.length, vectors = divide_up(count, LANES);
    vfloat peaks[SOFTMAX_COLUMNS / LANES], sums[SOFTMAX_COLUMNS / LANES];
    vdouble totals[SOFTMAX_COLUMNS / LANES];
    for (int v = 0; v < vectors; v++) peaks[v] = splat(-INFINITY), sums[v] = splat(0.0f), totals[v] = (vdouble){0};
    for (int64_t row = 0; row < length; row++)
        for (int64_t v = 0, c = 0; v < vectors; v++, c += LANES)
            peaks[v] = at_least(peaks[v], load_up_to(in + row * in_stride + c, count - c));
    for (int64_t row = 0; row < length; row++)
        for (int64_t v = 0, c = 0; v < vectors; v++, c += LANES) {
            vfloat e = exp2_of_negative((load_up_to(in + row * in_stride + c, count - c) - peaks[v]) * (float)M_LOG2E);
            if (!s->logarithm) store_up_to(out + row * out_stride + c, e, count - c);
            sums[v] += e;
            if (row % SUMMED_FLOATS == SUMMED_FLOATS - 1) totals[v] += TO_DOUBLES(sums[v]), sums[v] = splat(0.0f);
        }
    for (int v = 0; v < vectors; v++) {
        const vfloat sum = sums[v] + TO_FLOATS(totals[v]);
        sums[v] = s->logarithm ? vector_log(sum) : 1.0f / sum;
    }
    for (int64_t row = 0; row < length; row++)
        for (int64_t v = 0, c = 0; v < vectors; v++, c += LANES) {
            float *to = out + row * out_stride + c;
            vfloat x = s->logarithm ? load_up_to(in + row * in_stride + c, count - c) - peaks[v] - sums[v]
                                    : load_up_to(to, count - c) * sums[v];
            store_up_to(to, x, count - c);
        }
}

INLINE bool has_dense_rows(const softmax_step *s) { return s->lines.in_stride == 1 && s->lines.out_stride == 1; }

static void softmax_lines(const void *fields, bundle b, void *scratch) {
    (void)scratch;
    const softmax_step *s = fields;
    const int64_t length = s->lines.length;
    while (!has_dense_rows(s) && b.count > 0) {
        const bundle columns = next_columns(&b, SOFTMAX_COLUMNS);
        softmax_columns(s, s->out + columns.out, s->lines.out_stride, s->input + columns.in, s->lines.in_stride,
                        columns.count);
    }
    while (length <= LONGEST_TURNED && b.count >= TURNED_LINES) {
        float turned[LONGEST_TURNED * TURNED_LINES];
        const bundle rows = next_lines(&b, TURNED_LINES);
        turn(turned, TURNED_LINES, s->input + rows.in, rows.in_gap, TURNED_LINES, length);
        softmax_columns(s, turned, TURNED_LINES, turned, TURNED_LINES, TURNED_LINES);
        turn(s->out + rows.out, rows.out_gap, turned, TURNED_LINES, length, TURNED_LINES);
    }
    for (int64_t i = 0; i < b.count; i++)
        softmax_row(s->out + b.out + i * b.out_gap, s->input + b.in + i * b.in_gap, length, s->logarithm);
}

static pte_status run_softmax(pte_run *run, const softmax_step *s) {
    visit_lines(run, &s->lines, softmax_lines, s, together(&s->lines, SOFTMAX_COLUMNS), 16.0 / LANES);
    return PTE_OK;
}

DEFINE_STEP(softmax);
