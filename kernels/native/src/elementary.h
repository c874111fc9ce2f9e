/* Exponentials, logarithms, sines and rounding of one float vector. */
#pragma once

#include "vector.h"

INLINE vfloat with_sign_of(vfloat x, vfloat positive) { return (vfloat)((vint)positive | ((vint)x & INT32_MIN)); }

/* Adding this rounds a float below 2^22 to an integer, and leaves that integer in the low bits. */
#define ROUNDER 12582912.0f

/* The coefficients start at the highest power. */
INLINE vfloat horner(vfloat x, const float *coefficients, int count) {
    vfloat sum = splat(coefficients[0]);
    UNROLL
    for (int term = 1; term < count; term++) sum = multiply_add(sum, x, splat(coefficients[term]));
    return sum;
}

#define POLYNOMIAL(x, ...) horner(x, (const float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float))

/* x - n ln 2, for the nearest n. */
INLINE vfloat reduced_by_ln2(vfloat x, vint *n) {
    vfloat shifted = multiply_add(x, splat(1.44269504f), splat(ROUNDER)), whole = shifted - ROUNDER;
    *n = (vint)shifted - (vint)splat(ROUNDER);
    return multiply_add(whole, splat(2.12194440e-4f), multiply_add(whole, splat(-0.693359375f), x));
}

/* e^x / 2^n, by Taylor's series. Relative error under 3e-7. */
INLINE vfloat reduced_exp(vfloat x, vint *n) {
    return POLYNOMIAL(reduced_by_ln2(x, n), 1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f);
}

INLINE vfloat power_of_two(vint n) { return (vfloat)((vbits)(n + 127) << 23); }

/* For x up to 88, or NaN. Below -87.7 the exponent's bits are all zero, and so is the result. */
INLINE vfloat bounded_exp(vfloat x) {
    vint n;
    vfloat fraction = reduced_exp(at_least(x, splat(-88.0f)), &n);
    return fraction * power_of_two(n);
}

/* 2^x for x <= 0 or NaN, by a minimax polynomial. Relative error under 3e-7, and zero below -126.5. */
INLINE vfloat exp2_of_negative(vfloat x) {
    x = at_least(x, splat(-127.0f));
    vfloat biased = x + (ROUNDER + 127), r = x - (biased - (ROUNDER + 127));
    vfloat sum = POLYNOMIAL(r, 0.0013264739f, 0.00967151672f, 0.0555073358f, 0.240222424f, 0.693147004f, 1.0f);
    return sum * (vfloat)((vbits)biased << 23);
}

/* Scaling in two halves reaches the subnormals and infinity. */
INLINE vfloat vector_exp(vfloat x) {
    vint n;
    vfloat fraction = reduced_exp(at_most(at_least(x, splat(-104.0f)), splat(89.0f)), &n);
    return fraction * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

/* 2^n (e^r - 1) + 2^n - 1, at half the scale since n can be 128. Relative error under 3e-7. */
INLINE vfloat vector_expm1(vfloat x) {
    vint n;
    vfloat r = reduced_by_ln2(at_most(at_least(x, splat(-20.0f)), splat(89.0f)), &n), half = power_of_two(n - 1);
    vfloat rest = POLYNOMIAL(r, 1.0f / 5040, 1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f);
    return choose(magnitude(x) < 0x1p-25f, x, multiply_add(multiply_add(rest * r, r, r), half, half - 0.5f) * 2.0f);
}

/* A logarithm in any base, of which `two_high + two_low` is that of 2, and `of_e` that of e. The high part has so few
 * bits that its product with an exponent is exact. `correction` is added to the natural logarithm.
 *
 * For x = 2^n (1 + f), ln(1 + f) is 2 atanh s with s = f / (2 + f). Relative error under 2e-7. */
INLINE vfloat logarithm(vfloat x, vfloat correction, float two_high, float two_low, float of_e) {
    const vint is_tiny = x < 0x1p-126f;
    const vbits bits = (vbits)choose(is_tiny, x * 0x1p23f, x);
    const vint exponent = (vint)(bits - (vbits)splat(0.707106781f)) >> 23;
    vfloat n = __builtin_convertvector(exponent - (is_tiny & 23), vfloat);
    vfloat f = (vfloat)(bits - ((vbits)exponent << 23)) - 1.0f, s = f / (f + 2.0f), ss = s * s;
    vfloat natural = f - multiply_add(s, f - ss * POLYNOMIAL(ss, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3), -correction);
    vfloat result = multiply_add(n, splat(two_high), multiply_add(n, splat(two_low), natural * of_e));
    vfloat special = choose(x == 0.0f, splat(-INFINITY), choose(x > 0.0f, x, splat(NAN)));
    return choose((x > 0.0f) & (x < INFINITY), result, special);
}

INLINE vfloat corrected_log(vfloat x, vfloat correction) {
    return logarithm(x, correction, 0.693359375f, -2.12194440e-4f, 1.0f);
}

INLINE vfloat vector_log(vfloat x) { return corrected_log(x, splat(0.0f)); }

INLINE vfloat vector_log2(vfloat x) { return logarithm(x, splat(0.0f), 1.0f, 0.0f, 1.44269504f); }

INLINE vfloat vector_log10(vfloat x) { return logarithm(x, splat(0.0f), 0.30078125f, 2.48745664e-4f, 0.434294482f); }

/* The correction is for what rounding 1 + x has lost. */
INLINE vfloat vector_log1p(vfloat x) {
    vfloat sum = x + 1.0f;
    return choose(sum == 1.0f, x, corrected_log(sum, (x - (sum - 1.0f)) / sum));
}

/* The nearest integer, with ties to the even one. From 2^23 on, every float is an integer. */
INLINE vfloat vector_round(vfloat x) {
    vfloat size = magnitude(x);
    return with_sign_of(x, choose(size < 0x1p23f, (size + 0x1p23f) - 0x1p23f, size));
}

INLINE vfloat vector_floor(vfloat x) {
    vfloat nearest = vector_round(x);
    return choose(nearest > x, nearest - 1.0f, nearest);
}

INLINE vfloat vector_trunc(vfloat x) { return with_sign_of(x, vector_floor(magnitude(x))); }

/* Beyond this, an angle is left to the C library. */
#define LARGEST_ANGLE 1e5f

/* sin(x + quarters pi / 2), for x up to LARGEST_ANGLE. Relative error under 2e-7, even beside a zero, since the angle
 * is reduced in doubles by a pi / 2 in two parts. */
INLINE vfloat turned_sine(vfloat x, int quarters) {
    const vfloat shifted = multiply_add(x, splat(0.636619772f), splat(ROUNDER));
    const vdouble turns = TO_DOUBLES(shifted - ROUNDER);
    const vfloat r = TO_FLOATS(TO_DOUBLES(x) - turns * 0x1.921fb544p0 - turns * 0x1.0b4611a626331p-34), rr = r * r;
    const vbits quadrant = (vbits)shifted + quarters;
    vfloat sine = r * POLYNOMIAL(rr, 1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6, 1.0f);
    vfloat cosine = POLYNOMIAL(rr, -1.0f / 3628800, 1.0f / 40320, -1.0f / 720, 1.0f / 24, -0.5f, 1.0f);
    return (vfloat)((vbits)choose((quadrant & 1) == 0, sine, cosine) ^ (quadrant & 2) << 30);
}

/* The squares are of numbers scaled to where they neither overflow nor vanish. Relative error under 2e-7. */
INLINE vfloat vector_hypot(vfloat a, vfloat b) {
    a = magnitude(a), b = magnitude(b);
    const vfloat size = at_least(a, b);
    const vfloat scale = choose(size > 0x1p50f, splat(0x1p-70f), choose(size < 0x1p-50f, splat(0x1p90f), splat(1.0f)));
    const vfloat x = a * scale, y = b * scale, inverse = (vfloat)(((vbits)splat(1.0f) << 1) - (vbits)scale);
    return choose((a == INFINITY) | (b == INFINITY), splat(INFINITY), square_root(multiply_add(x, x, y * y)) * inverse);
}
