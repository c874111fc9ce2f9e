/* Functions of one float vector, and applying one to a run of floats. */
#pragma once

#include "vector.h"

/* Adding this rounds a float below 2^22 to an integer, and leaves that integer in the low bits. */
#define ROUNDER 12582912.0f

/* e^r for r = x - n ln 2, by Taylor's series to the sixth power. Relative error under 3e-7. */
INLINE vfloat reduced_exp(vfloat x, vint *n) {
    vfloat shifted = multiply_add(x, splat(1.44269504f), splat(ROUNDER)), whole = shifted - ROUNDER;
    vfloat r = multiply_add(whole, splat(2.12194440e-4f), multiply_add(whole, splat(-0.693359375f), x));
    static const float series[] = {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f};
    vfloat sum = splat(1.0f / 720);
    UNROLL
    for (int term = 0; term < 6; term++) sum = multiply_add(sum, r, splat(series[term]));
    *n = (vint)shifted - (vint)splat(ROUNDER);
    return sum;
}

INLINE vfloat power_of_two(vint n) { return (vfloat)((vbits)(n + 127) << 23); }

/* For x <= 0 or NaN. Below -87.7 the exponent's bits are all zero, and so is the result. */
INLINE vfloat exp_of_negative(vfloat x) {
    vint n;
    vfloat fraction = reduced_exp(at_least(x, splat(-88.0f)), &n);
    return fraction * power_of_two(n);
}

/* 2^x for x <= 0 or NaN, by a minimax polynomial. Relative error under 3e-7, and zero below -126.5. */
INLINE vfloat exp2_of_negative(vfloat x) {
    static const float series[] = {0.00967151672f, 0.0555073358f, 0.240222424f, 0.693147004f, 1.0f};
    x = at_least(x, splat(-127.0f));
    vfloat biased = x + (ROUNDER + 127), r = x - (biased - (ROUNDER + 127)), sum = splat(0.0013264739f);
    UNROLL
    for (int term = 0; term < 5; term++) sum = multiply_add(sum, r, splat(series[term]));
    return sum * (vfloat)((vbits)biased << 23);
}

/* Scaling in two halves reaches the subnormals and infinity. */
INLINE vfloat vector_exp(vfloat x) {
    vint n;
    vfloat fraction = reduced_exp(at_most(at_least(x, splat(-104.0f)), splat(89.0f)), &n);
    return fraction * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

INLINE vfloat vector_sigmoid(vfloat x) {
    vfloat e = exp_of_negative(-magnitude(x));
    return choose(x < 0.0f, e, splat(1.0f)) / (e + 1.0f);
}

INLINE vfloat with_sign_of(vfloat x, vfloat positive) { return (vfloat)((vint)positive | ((vint)x & INT32_MIN)); }

/* Near zero the quotient would cancel, so a series takes over. Relative error under 1e-6. */
INLINE vfloat vector_tanh(vfloat x) {
    vfloat size = magnitude(x), e = exp_of_negative(size * -2.0f), xx = x * x;
    vfloat series = multiply_add(multiply_add(splat(-17.0f / 315), xx, splat(2.0f / 15)), xx, splat(-1.0f / 3));
    return with_sign_of(x, choose(size < 0.25f, multiply_add(series * xx, size, size), (1.0f - e) / (1.0f + e)));
}

/* erfc for x >= 0, by Abramowitz and Stegun's formula 7.1.26. Absolute error under 6e-7. */
INLINE vfloat erfc_of_positive(vfloat x) {
    static const float series[] = {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f};
    vfloat t = 1.0f / multiply_add(x, splat(0.3275911f), splat(1.0f)), sum = splat(1.061405429f);
    UNROLL
    for (int term = 0; term < 4; term++) sum = multiply_add(sum, t, splat(series[term]));
    return sum * t * exp_of_negative(-x * x);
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
    static const float series[] = {2.35693442e-5f, -1.17260977e-4f, -2.85890332e-4f, 7.23241363e-3f,
                                   -0.0525939204f, -0.459182709f,   -1.15110731f,    -1.0f};
    vfloat size = magnitude(x), sum = splat(-1.42900683e-6f);
    UNROLL
    for (int term = 0; term < 8; term++) sum = multiply_add(sum, size, splat(series[term]));
    return sum;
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

INLINE vfloat vector_expm1(vfloat x) {
    vfloat series = multiply_add(multiply_add(splat(1.0f / 24), x, splat(1.0f / 6)), x, splat(0.5f));
    return choose(magnitude(x) < 0.06f, multiply_add(series * x, x, x), vector_exp(x) - 1.0f);
}

#define MAP_VECTORS(expression)                                                                                        \
    for (int64_t i = 0; i < count; i += LANES) {                                                                       \
        vfloat x = load_up_to(in + i, count - i);                                                                      \
        store_up_to(out + i, expression, count - i);                                                                   \
    }                                                                                                                  \
    break

#define MAP_SCALARS(function)                                                                                          \
    for (int64_t i = 0; i < count; i++) out[i] = function(in[i]);                                                      \
    break

/* `out` may be `in`. `alpha` and `beta` are a clamp's limits, or the slope or scale of the negative side. */
static void map_floats(elementwise_function function, float *out, const float *in, int64_t count, float alpha,
                       float beta) {
    switch (function) {
    case FUNCTION_identity: MAP_VECTORS(x);
    case FUNCTION_clamp: MAP_VECTORS(at_most(at_least(x, splat(alpha)), splat(beta)));
    case FUNCTION_gelu: map_gelu(out, in, count); break;
    case FUNCTION_gelu_tanh: MAP_VECTORS(vector_gelu_tanh(x));
    case FUNCTION_silu: MAP_VECTORS(x * vector_sigmoid(x));
    case FUNCTION_hardswish: MAP_VECTORS(x * at_most(at_least(x + 3.0f, splat(0.0f)), splat(6.0f)) * (1.0f / 6));
    case FUNCTION_sigmoid: MAP_VECTORS(vector_sigmoid(x));
    case FUNCTION_tanh: MAP_VECTORS(vector_tanh(x));
    case FUNCTION_exp: MAP_VECTORS(vector_exp(x));
    case FUNCTION_erf: MAP_VECTORS(vector_erf(x));
    case FUNCTION_leaky_relu: MAP_VECTORS(choose(x > 0.0f, x, x * alpha));
    case FUNCTION_elu: MAP_VECTORS(choose(x > 0.0f, x, vector_expm1(x) * alpha));
    case FUNCTION_negate: MAP_VECTORS(-x);
    case FUNCTION_abs: MAP_VECTORS(magnitude(x));
    case FUNCTION_square: MAP_VECTORS(x * x);
    case FUNCTION_cube: MAP_VECTORS(x * x * x);
    case FUNCTION_reciprocal: MAP_VECTORS(1.0f / x);
    case FUNCTION_sqrt: MAP_VECTORS(square_root(x));
    case FUNCTION_rsqrt: MAP_VECTORS(1.0f / square_root(x));
    case FUNCTION_log: MAP_SCALARS(logf);
    case FUNCTION_sin: MAP_SCALARS(sinf);
    case FUNCTION_cos: MAP_SCALARS(cosf);
    case FUNCTION_floor: MAP_SCALARS(floorf);
    case FUNCTION_ceil: MAP_SCALARS(ceilf);
    default: break;
    }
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
