/* Elementwise functions by the C library, and by PyTorch's rules for rounded division. */
#include "scalar_functions.h"

#include <tgmath.h>

#define EACH(expression)                                                                                               \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        const __typeof__(*out) x = a[i];                                                                               \
        out[i] = (expression);                                                                                         \
    }                                                                                                                  \
    break

/* It has the divisor's sign, even if it is zero. */
static double floored_remainder(double dividend, double divisor) {
    double rest = fmod(dividend, divisor);
    return rest == 0 ? copysign(rest, divisor) : (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

/* The floor of the exact quotient. That of the rounded one can be greater. */
static double floored_quotient(double dividend, double divisor) {
    if (divisor == 0) return dividend / divisor;
    double rest = fmod(dividend, divisor);
    double quotient = (dividend - rest) / divisor - (rest != 0 && (rest < 0) != (divisor < 0));
    if (quotient == 0) return copysign(quotient, dividend / divisor);
    return floor(quotient) + (quotient - floor(quotient) > 0.5);
}

/* The cases for either type, by which <tgmath.h> picks each function. */
#define LIBRARY_CASES                                                                                                  \
    case FUNCTION_exp2: EACH(exp2(x));                                                                                 \
    case FUNCTION_erfc: EACH(erfc(x));                                                                                 \
    case FUNCTION_tan: EACH(tan(x));                                                                                   \
    case FUNCTION_asin: EACH(asin(x));                                                                                 \
    case FUNCTION_acos: EACH(acos(x));                                                                                 \
    case FUNCTION_atan: EACH(atan(x));                                                                                 \
    case FUNCTION_sinh: EACH(sinh(x));                                                                                 \
    case FUNCTION_cosh: EACH(cosh(x));                                                                                 \
    case FUNCTION_asinh: EACH(asinh(x));                                                                               \
    case FUNCTION_acosh: EACH(acosh(x));                                                                               \
    case FUNCTION_atanh: EACH(atanh(x));                                                                               \
    case FUNCTION_power: EACH(pow(x, b[i]));                                                                           \
    case FUNCTION_atan2: EACH(atan2(x, b[i]));                                                                         \
    case FUNCTION_fmod: EACH(fmod(x, b[i]));                                                                           \
    case FUNCTION_remainder: EACH(floored_remainder(x, b[i]));                                                         \
    case FUNCTION_floor_divide: EACH(floored_quotient(x, b[i]));                                                       \
    default: break

void pte_combine_floats(elementwise_function function, float *out, const float *a, const float *b, int64_t count) {
    switch (function) { LIBRARY_CASES; }
}

static void library_doubles(elementwise_function function, double *out, const double *a, const double *b,
                            int64_t count) {
    switch (function) { LIBRARY_CASES; }
}

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static double clamped(double x, double low, double high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

static double softplus(double x, double beta, double threshold) {
    return x * beta > threshold ? x : log1p(exp(x * beta)) / beta;
}

void pte_combine_doubles(elementwise_function function, double alpha, double beta, double *out, const double *a,
                         const double *b, const double *c, int64_t count) {
    const double root_of_half = 0.7071067811865476, root_of_8_over_pi = 1.5957691216057308;
    switch (function) {
    case FUNCTION_identity: EACH(x);
    case FUNCTION_clamp: EACH(clamped(x, alpha, beta));
    case FUNCTION_gelu: EACH(x * (erfc(-x * root_of_half) / 2));
    case FUNCTION_gelu_tanh: EACH(x * sigmoid(root_of_8_over_pi * x * (1 + 0.044715 * x * x)));
    case FUNCTION_silu: EACH(x * sigmoid(x));
    case FUNCTION_hardswish: EACH(x * (clamped(x + 3, 0, 6) / 6));
    case FUNCTION_sigmoid: EACH(sigmoid(x));
    case FUNCTION_leaky_relu: EACH(x > 0 ? x : x * alpha);
    case FUNCTION_elu: EACH(x > 0 ? x : expm1(x * beta) * alpha);
    case FUNCTION_mish: EACH(x * tanh(softplus(x, 1, 20)));
    case FUNCTION_softplus: EACH(softplus(x, alpha, beta));
    case FUNCTION_tanh: EACH(tanh(x));
    case FUNCTION_erf: EACH(erf(x));
    case FUNCTION_exp: EACH(exp(x));
    case FUNCTION_expm1: EACH(expm1(x));
    case FUNCTION_log: EACH(log(x));
    case FUNCTION_log2: EACH(log2(x));
    case FUNCTION_log10: EACH(log10(x));
    case FUNCTION_log1p: EACH(log1p(x));
    case FUNCTION_sin: EACH(sin(x));
    case FUNCTION_cos: EACH(cos(x));
    case FUNCTION_round: EACH(rint(x));
    case FUNCTION_trunc: EACH(trunc(x));
    case FUNCTION_floor: EACH(floor(x));
    case FUNCTION_ceil: EACH(ceil(x));
    case FUNCTION_negate: EACH(-x);
    case FUNCTION_abs: EACH(fabs(x));
    case FUNCTION_sign: EACH((x > 0) - (x < 0));
    case FUNCTION_square: EACH(x * x);
    case FUNCTION_cube: EACH(x * x * x);
    case FUNCTION_reciprocal: EACH(1 / x);
    case FUNCTION_sqrt: EACH(sqrt(x));
    case FUNCTION_rsqrt: EACH(1 / sqrt(x));
    case FUNCTION_add: EACH(x + alpha * b[i]);
    case FUNCTION_subtract: EACH(x - alpha * b[i]);
    case FUNCTION_multiply: EACH(x * b[i]);
    case FUNCTION_divide: EACH(x / b[i]);
    case FUNCTION_trunc_divide: EACH(trunc(x / b[i]));
    case FUNCTION_minimum: EACH(b[i] < x || isnan(b[i]) ? b[i] : x);
    case FUNCTION_maximum: EACH(b[i] > x || isnan(b[i]) ? b[i] : x);
    case FUNCTION_hypot: EACH(hypot(x, b[i]));
    case FUNCTION_copysign: EACH(copysign(x, b[i]));
    case FUNCTION_eq: EACH(x == b[i]);
    case FUNCTION_ne: EACH(x != b[i]);
    case FUNCTION_lt: EACH(x < b[i]);
    case FUNCTION_le: EACH(x <= b[i]);
    case FUNCTION_gt: EACH(x > b[i]);
    case FUNCTION_ge: EACH(x >= b[i]);
    case FUNCTION_logical_not: EACH(!x);
    case FUNCTION_logical_and: EACH(x && b[i]);
    case FUNCTION_logical_or: EACH(x || b[i]);
    case FUNCTION_logical_xor: EACH(!x != !b[i]);
    case FUNCTION_where: EACH(x ? b[i] : c[i]);
    default: library_doubles(function, out, a, b, count);
    }
}

/* C leaves dividing the least integer by -1 undefined. Here it wraps. */
static int64_t quotient_of(int64_t a, int64_t b) { return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b; }

static int64_t rest_of(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }

/* Whether truncating the quotient has rounded it up. */
static bool rounds_up(int64_t a, int64_t b) { return rest_of(a, b) != 0 && (a < 0) != (b < 0); }

/* A negative power truncates to 0, unless the base is 1 or -1. */
static int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t result = 1, factor = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, factor *= factor)
        if (bits & 1) result *= factor;
    return (int64_t)result;
}

bool pte_combine_integers(elementwise_function function, int64_t *out, const int64_t *a, const int64_t *b,
                          int64_t count) {
    for (int64_t i = 0; i < count && function != FUNCTION_power; i++)
        if (b[i] == 0) return false;
    switch (function) {
    case FUNCTION_power: EACH(integer_power(x, b[i]));
    case FUNCTION_trunc_divide: EACH(quotient_of(x, b[i]));
    case FUNCTION_floor_divide: EACH(quotient_of(x, b[i]) - rounds_up(x, b[i]));
    case FUNCTION_fmod: EACH(rest_of(x, b[i]));
    case FUNCTION_remainder: EACH(rest_of(x, b[i]) + (rounds_up(x, b[i]) ? b[i] : 0));
    default: break;
    }
    return true;
}
