/* Activations of one float vector, and applying any function to a run of floats. */
#pragma once

#include "elementary.h"
#include "halves.h"
#include "scalar_functions.h"

INLINE vfloat truth(vint mask) { return (vfloat)(mask & (vint)splat(1.0f)); }

INLINE vfloat vector_sigmoid(vfloat x) {
    vfloat e = bounded_exp(-magnitude(x));
    return choose(x < 0.0f, e, splat(1.0f)) / (e + 1.0f);
}

/* Near zero the quotient would cancel, so a series takes over. Relative error under 1e-6. */
INLINE vfloat vector_tanh(vfloat x) {
    vfloat size = magnitude(x), e = bounded_exp(size * -2.0f), xx = x * x;
    vfloat series = multiply_add(multiply_add(splat(-17.0f / 315), xx, splat(2.0f / 15)), xx, splat(-1.0f / 3));
    return with_sign_of(x, choose(size < 0.25f, multiply_add(series * xx, size, size), (1.0f - e) / (1.0f + e)));
}

/* erfc for x >= 0, by Abramowitz and Stegun's formula 7.1.26. Absolute error under 6e-7. */
INLINE vfloat erfc_of_positive(vfloat x) {
    vfloat t = 1.0f / multiply_add(x, splat(0.3275911f), splat(1.0f));
    vfloat sum = POLYNOMIAL(t, 1.061405429f, -1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f);
    return sum * t * bounded_exp(-x * x);
}

INLINE vfloat vector_erf(vfloat x) {
    vfloat size = magnitude(x), xx = x * x;
    vfloat series = multiply_add(multiply_add(splat(-1.0f / 42), xx, splat(0.1f)), xx, splat(-1.0f / 3));
    vfloat near_zero = multiply_add(series * xx, size, size) * 1.12837917f;
    return with_sign_of(x, choose(size < 0.25f, near_zero, 1.0f - erfc_of_positive(size)));
}

/* The logarithm to base 2 of the normal distribution's tail beyond |x|. The polynomial minimises the tail's absolute
 * error, 3e-8, and falls for ever. */
INLINE vfloat log2_of_tail(vfloat x) {
    return POLYNOMIAL(magnitude(x), -1.42900683e-6f, 2.35693442e-5f, -1.17260977e-4f, -2.85890332e-4f, 7.23241363e-3f,
                      -0.0525939204f, -0.459182709f, -1.15110731f, -1.0f);
}

INLINE vfloat gelu_from(vfloat x, vfloat log2_tail) {
    vfloat tail = exp2_of_negative(log2_tail);
    return x * choose(x < 0.0f, tail, 1.0f - tail);
}

/* In two passes, since the whole chain is too long for a processor to overlap with the next vector's. */
static void map_gelu(float *out, const float *in, int64_t count) {
    enum { BATCH = 8 };
    int64_t i = 0;
    for (; i + BATCH * LANES <= count; i += BATCH * LANES) {
        vfloat logarithms[BATCH];
        UNROLL
        for (int v = 0; v < BATCH; v++) logarithms[v] = log2_of_tail(load(in + i + v * LANES));
        UNROLL
        for (int v = 0; v < BATCH; v++) store(out + i + v * LANES, gelu_from(load(in + i + v * LANES), logarithms[v]));
    }
    for (; i < count; i += LANES) {
        vfloat x = load_up_to(in + i, count - i);
        store_up_to(out + i, gelu_from(x, log2_of_tail(x)), count - i);
    }
}

/* 0.5 (1 + tanh u) is sigmoid 2u. */
INLINE vfloat vector_gelu_tanh(vfloat x) {
    return x * vector_sigmoid(x * multiply_add(x * x, splat(0.0713548163f), splat(1.59576912f)));
}

/* tanh ln(1 + e) is n / (n + 2) for n = e (e + 2), which from e^20 on rounds to 1. Relative error under 1e-6. */
INLINE vfloat vector_mish(vfloat x) {
    vfloat e = bounded_exp(at_most(x, splat(20.0f))), n = e * (e + 2.0f);
    return x * (n / (n + 2.0f));
}

/* Relative error under 1e-6, beside that of rounding x beta. */
INLINE vfloat vector_softplus(vfloat x, float beta, float threshold) {
    return choose(x * beta > threshold, x, vector_log1p(vector_exp(x * beta)) / beta);
}

/* A large angle goes through the first pass as it is, and so cannot be taken for a result. */
static void map_sine(float *out, const float *in, int64_t count, bool is_cosine) {
    vfloat peaks = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        vfloat x = load_up_to(in + i, count - i);
        peaks = at_least(peaks, magnitude(x));
        store_up_to(out + i, choose(magnitude(x) <= LARGEST_ANGLE, turned_sine(x, is_cosine), x), count - i);
    }
    if (lane_peak(peaks) <= LARGEST_ANGLE) return;
    for (int64_t i = 0; i < count; i++)
        if (fabsf(out[i]) > LARGEST_ANGLE) out[i] = is_cosine ? cosf(out[i]) : sinf(out[i]);
}

#define MAP_VECTORS(name, expression)                                                                                  \
    case FUNCTION_##name:                                                                                              \
        for (int64_t i = 0; USES(FUNCTION_##name) != 0 && i < count; i += LANES) {                                     \
            vfloat x = load_up_to(in + i, count - i);                                                                  \
            store_up_to(out + i, expression, count - i);                                                               \
        }                                                                                                              \
        break

/* `out` may be `in`. fields.h says what `alpha` and `beta` are. */
static void map_floats(elementwise_function function, float *out, const float *in, int64_t count, float alpha,
                       float beta) {
    switch (function) {
        MAP_VECTORS(identity, x);
        MAP_VECTORS(clamp, at_most(at_least(x, splat(alpha)), splat(beta)));
    case FUNCTION_gelu:
        if (USES(FUNCTION_gelu)) map_gelu(out, in, count);
        break;
        MAP_VECTORS(gelu_tanh, vector_gelu_tanh(x));
        MAP_VECTORS(silu, x * vector_sigmoid(x));
        MAP_VECTORS(hardswish, x * at_most(at_least(x + 3.0f, splat(0.0f)), splat(6.0f)) * (1.0f / 6));
        MAP_VECTORS(sigmoid, vector_sigmoid(x));
        MAP_VECTORS(tanh, vector_tanh(x));
        MAP_VECTORS(exp, vector_exp(x));
        MAP_VECTORS(erf, vector_erf(x));
        MAP_VECTORS(leaky_relu, choose(x > 0.0f, x, x * alpha));
        MAP_VECTORS(elu, choose(x > 0.0f, x, vector_expm1(x * beta) * alpha));
        MAP_VECTORS(mish, vector_mish(x));
        MAP_VECTORS(softplus, vector_softplus(x, alpha, beta));
        MAP_VECTORS(negate, -x);
        MAP_VECTORS(abs, magnitude(x));
        MAP_VECTORS(square, x * x);
        MAP_VECTORS(cube, x * x * x);
        MAP_VECTORS(reciprocal, 1.0f / x);
        MAP_VECTORS(sqrt, square_root(x));
        MAP_VECTORS(rsqrt, 1.0f / square_root(x));
        MAP_VECTORS(expm1, vector_expm1(x));
        MAP_VECTORS(log, vector_log(x));
        MAP_VECTORS(log2, vector_log2(x));
        MAP_VECTORS(log10, vector_log10(x));
        MAP_VECTORS(log1p, vector_log1p(x));
    case FUNCTION_sin:
    case FUNCTION_cos:
        if (USES(FUNCTION_sin) | USES(FUNCTION_cos)) map_sine(out, in, count, function == FUNCTION_cos);
        break;
        MAP_VECTORS(round, vector_round(x));
        MAP_VECTORS(floor, vector_floor(x));
        MAP_VECTORS(ceil, -vector_floor(-x));
        MAP_VECTORS(trunc, vector_trunc(x));
        MAP_VECTORS(round_to_float16, rounded_to(TYPE_float16, x));
        MAP_VECTORS(round_to_bfloat16, rounded_to(TYPE_bfloat16, x));
        MAP_VECTORS(sign, truth(x > 0.0f) - truth(x < 0.0f));
        MAP_VECTORS(logical_not, truth(x == 0.0f));
    default: pte_combine_floats(function, out, in, NULL, count);
    }
}

/* The last part of an epilogue, in place. */
INLINE void activate(const epilogue *e, float *floats, int64_t count) {
    if (e->activation != FUNCTION_identity) map_floats(e->activation, floats, floats, count, e->alpha, e->beta);
    if (e->rounding != FUNCTION_identity) map_floats(e->rounding, floats, floats, count, 0, 0);
}

INLINE float exponentiate_run(float *out, const float *in, int64_t count, float peak, float scale) {
    const float slope = scale * 1.44269504f;
    vfloat sum = {0};
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vfloat e = exp2_of_negative((load(in + i) - peak) * slope);
        store(out + i, e);
        sum += e;
    }
    if (i < count) {
        vfloat e = exp2_of_negative((load_partial(in + i, count - i) - peak) * slope);
        store_partial(out + i, e, count - i);
        sum += choose(first_lanes(count - i), e, splat(0.0f));
    }
    return lane_sum(sum);
}

enum { EXPONENTIATED_RUN = SUMMED_FLOATS * LANES };

static NOINLINE float exponentiate_in_runs(float *out, const float *in, int64_t count, float peak, float scale) {
    double total = 0;
    for (int64_t i = 0; i < count; i += EXPONENTIATED_RUN)
        total += exponentiate_run(out + i, in + i, least(count - i, EXPONENTIATED_RUN), peak, scale);
    return (float)total;
}

/* The softmax of a row, before dividing: writes e^(scale (x - peak)) and returns their sum. `scale` is positive. */
INLINE float exponentiate(float *out, const float *in, int64_t count, float peak, float scale) {
    return count <= EXPONENTIATED_RUN ? exponentiate_run(out, in, count, peak, scale)
                                      : exponentiate_in_runs(out, in, count, peak, scale);
}

/* Ignores NaN. */
INLINE float row_peak(const float *row, int64_t count) {
    vfloat peaks[2] = {splat(-INFINITY), splat(-INFINITY)};
    int64_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES)
        peaks[0] = at_least(peaks[0], load(row + i)), peaks[1] = at_least(peaks[1], load(row + i + LANES));
    for (; i < count; i += LANES)
        peaks[0] = choose(first_lanes(count - i), at_least(peaks[0], load_up_to(row + i, count - i)), peaks[0]);
    return lane_peak(at_least(peaks[0], peaks[1]));
}

INLINE void scale_row(float *out, const float *in, int64_t count, float factor) {
    for (int64_t i = 0; i < count; i += LANES) store_up_to(out + i, load_up_to(in + i, count - i) * factor, count - i);
}
