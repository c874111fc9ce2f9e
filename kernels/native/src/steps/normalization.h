/* Layer norm, over dense rows. */
#include "../functions.h"

/* Without `centered` this is RMS norm. */
STEP(layer_norm, float *out, const float *input, OPTIONAL const float *weight, OPTIONAL const float *bias,
     OPTIONAL float *means, OPTIONAL float *inverse_deviations, int64_t rows, int64_t length, float epsilon,
     bool centered);

/* The mean of x - center, or of its square. Long rows are summed in runs, which bounds the rounding error. */
INLINE float mean_about(const float *row, int64_t length, float center, int squared) {
    enum { WAYS = 4, RUN = SUMMED_FLOATS * WAYS * LANES };
    double total = 0;
    for (int64_t i = 0; i < length;) {
        vfloat sums[WAYS] = {0};
        int64_t end = least(i + RUN, length);
        for (; i + WAYS * LANES <= end; i += WAYS * LANES) {
            UNROLL
            for (int way = 0; way < WAYS; way++) {
                vfloat x = load(row + i + way * LANES) - center;
                sums[way] = squared ? multiply_add(x, x, sums[way]) : sums[way] + x;
            }
        }
        for (; i < end; i += LANES) {
            vfloat x = choose(first_lanes(end - i), load_up_to(row + i, end - i) - center, splat(0.0f));
            sums[0] += squared ? x * x : x;
        }
        total += lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
    return (float)(total / (double)length);
}

static void normalize_row(const void *fields, int64_t row, void *scratch) {
    (void)scratch;
    const layer_norm_step *s = fields;
    const int64_t length = s->length;
    const float *in = s->input + row * length, *weight = s->weight, *bias = s->bias;
    float *out = s->out + row * length;
    /* Summing about an element makes a flat row's mean exact, where a rounding would be divided by a tiny deviation. */
    float first = length > 0 && isfinite(in[0]) ? in[0] : 0;
    float mean = s->centered ? first + mean_about(in, length, first, 0) : 0;
    float inverse_deviation = 1 / sqrtf(mean_about(in, length, mean, 1) + s->epsilon);
    /* The mean's error is in proportion to that element's distance from it, so an outlier will not do. */
    enum { OUTLIER_DEVIATIONS = 4 };
    if (s->centered && fabsf(first - mean) * inverse_deviation > OUTLIER_DEVIATIONS)
        mean += mean_about(in, length, mean, 0);
    for (int64_t i = 0; i < length; i += LANES) {
        vfloat x = (load_up_to(in + i, length - i) - mean) * inverse_deviation;
        if (weight) x *= load_up_to(weight + i, length - i);
        if (bias) x += load_up_to(bias + i, length - i);
        store_up_to(out + i, x, length - i);
    }
    if (s->means) s->means[row] = mean;
    if (s->inverse_deviations) s->inverse_deviations[row] = inverse_deviation;
}

static pte_status run_layer_norm(pte_run *run, const layer_norm_step *s) {
    pte_parallel(run, normalize_row, s, s->rows, (double)s->rows * (double)(s->length * 4 / LANES + 80));
    return PTE_OK;
}

DEFINE_STEP(layer_norm);
