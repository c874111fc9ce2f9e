/* Fitting a scale and a zero point to numbers, in the way of each library that quantizes at run time. */
#pragma once

#include "step.h"
#include "vector.h"

ENUM(fit_method, FIT_xnnpack, FIT_executorch, FIT_torchao);

/* It holds 0. With a NaN among the numbers, both ends are NaN. */
typedef struct {
    float low, high;
} interval;

static inline interval interval_of(const float *in, int64_t count) {
    vfloat lows = {0}, highs = {0};
    vint nans = {0};
    int64_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES) {
        vfloat a = load(in + i), b = load(in + i + LANES);
        lows = at_most(lows, at_most(a, b)), highs = at_least(highs, at_least(a, b)), nans |= (a != a) | (b != b);
    }
    for (; i < count; i += LANES) {
        vfloat x = load_up_to(in + i, count - i);
        lows = at_most(lows, x), highs = at_least(highs, x), nans |= x != x;
    }
    /* A lane of all ones is a NaN. */
    const float nan_or_zero = lane_sum((vfloat)nans);
    return (interval){nan_or_zero - lane_peak(-lows), nan_or_zero + lane_peak(highs)};
}

typedef struct {
    double scale, zero;
} exact_range;

/* For integers from `least` to `most`. */
static inline exact_range fit_as_executorch(interval numbers, double least, double most) {
    double scale = ((double)numbers.high - numbers.low) / (most - least);
    if (isinf(1 / (float)scale)) scale = 0.1;
    const double below = -numbers.low / scale, above = numbers.high / scale;
    const double zero = fabs(least) - below < fabs(most) - above ? least + below : most - above;
    return (exact_range){scale < 6.1e-5f ? 6.1e-5f : scale, rint(fmin(fmax(zero, least), most))};
}

/* An element is rint(x * inverse) + zero, and stands for (element - zero) * scale. */
typedef struct {
    float scale, inverse, zero;
} fitted_range;

/* Only torchao's method has a `least_scale`. */
static inline fitted_range fit_to_int8(interval numbers, fit_method method, float least_scale) {
    const float low = numbers.low, high = numbers.high;
    float scale, inverse, zero;
    if (method == FIT_xnnpack) {
        inverse = high == low ? 1 : 255 / (high - low), scale = 1 / inverse;
        const float below = low * inverse, above = high * inverse;
        zero = (-128 + below) + (127 + above) > 0 ? -128 - below : 127 - above;
    } else if (method == FIT_executorch) {
        const exact_range exact = fit_as_executorch(numbers, -128, 127);
        scale = (float)exact.scale, inverse = 1 / scale, zero = (float)exact.zero;
    } else {
        scale = (high - low) / 255;
        if (scale < least_scale) scale = least_scale;
        inverse = 1 / scale, zero = -128 - rintf(low / scale);
    }
    return (fitted_range){scale, inverse, rintf(fminf(fmaxf(zero, -128), 127))};
}
