/* Elementwise functions by the C library, and by PyTorch's rules for rounded division. */
#include "scalar_functions.h"

#include <math.h>

#define EACH(name, expression)                                                                                         \
    case FUNCTION_##name:                                                                                              \
        for (int64_t i = 0; USES(FUNCTION_##name) != 0 && i < count; i++) {                                            \
            const __typeof__(*out) x = a[i];                                                                           \
            out[i] = (expression);                                                                                     \
        }                                                                                                              \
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

/* The function for the type of `x`. Small C libraries have no <tgmath.h> that compiles. */
#define TYPED(function) _Generic(x, float : function##f, default : function)

/* The cases for either type. */
#define LIBRARY_CASES                                                                                                  \
    EACH(exp2, TYPED(exp2)(x));                                                                                        \
    EACH(erfc, TYPED(erfc)(x));                                                                                        \
    EACH(tan, TYPED(tan)(x));                                                                                          \
    EACH(asin, TYPED(asin)(x));                                                                                        \
    EACH(acos, TYPED(acos)(x));                                                                                        \
    EACH(atan, TYPED(atan)(x));                                                                                        \
    EACH(sinh, TYPED(sinh)(x));                                                                                        \
    EACH(cosh, TYPED(cosh)(x));                                                                                        \
    EACH(asinh, TYPED(asinh)(x));                                                                                      \
    EACH(acosh, TYPED(acosh)(x));                                                                                      \
    EACH(atanh, TYPED(atanh)(x));                                                                                      \
    EACH(power, TYPED(pow)(x, b[i]));                                                                                  \
    EACH(atan2, TYPED(atan2)(x, b[i]));                                                                                \
    EACH(fmod, TYPED(fmod)(x, b[i]));                                                                                  \
    EACH(remainder, floored_remainder(x, b[i]));                                                                       \
    EACH(floor_divide, floored_quotient(x, b[i]));                                                                     \
    default: break

void pte_combine_floats(elementwise_function function, float *out, const float *a, const float *b, int64_t count) {
    switch (function) { LIBRARY_CASES; }
}

static void library_doubles(elementwise_function function, double *out, const double *a, const double *b,
                            int64_t count) {
    switch (function) { LIBRARY_CASES; }
}

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static double clamped_double(double x, double low, double high) {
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
        EACH(identity, x);
        EACH(clamp, clamped_double(x, alpha, beta));
        EACH(gelu, x * (erfc(-x * root_of_half) / 2));
        EACH(gelu_tanh, x * sigmoid(root_of_8_over_pi * x * (1 + 0.044715 * x * x)));
        EACH(silu, x * sigmoid(x));
        EACH(hardswish, x * (clamped_double(x + 3, 0, 6) / 6));
        EACH(sigmoid, sigmoid(x));
        EACH(leaky_relu, x > 0 ? x : x * alpha);
        EACH(elu, x > 0 ? x : expm1(x * beta) * alpha);
        EACH(mish, x * tanh(softplus(x, 1, 20)));
        EACH(softplus, softplus(x, alpha, beta));
        EACH(tanh, tanh(x));
        EACH(erf, erf(x));
        EACH(exp, exp(x));
        EACH(expm1, expm1(x));
        EACH(log, log(x));
        EACH(log2, log2(x));
        EACH(log10, log10(x));
        EACH(log1p, log1p(x));
        EACH(sin, sin(x));
        EACH(cos, cos(x));
        EACH(round, rint(x));
        EACH(trunc, trunc(x));
        EACH(floor, floor(x));
        EACH(ceil, ceil(x));
        EACH(negate, -x);
        EACH(abs, fabs(x));
        EACH(sign, (x > 0) - (x < 0));
        EACH(square, x * x);
        EACH(cube, x * x * x);
        EACH(reciprocal, 1 / x);
        EACH(sqrt, sqrt(x));
        EACH(rsqrt, 1 / sqrt(x));
        EACH(add, x + alpha * b[i]);
        EACH(subtract, x - alpha * b[i]);
        EACH(multiply, x * b[i]);
        EACH(divide, x / b[i]);
        EACH(trunc_divide, trunc(x / b[i]));
        EACH(minimum, b[i] < x || isnan(b[i]) ? b[i] : x);
        EACH(maximum, b[i] > x || isnan(b[i]) ? b[i] : x);
        EACH(hypot, hypot(x, b[i]));
        EACH(copysign, copysign(x, b[i]));
        EACH(eq, x == b[i]);
        EACH(ne, x != b[i]);
        EACH(lt, x < b[i]);
        EACH(le, x <= b[i]);
        EACH(gt, x > b[i]);
        EACH(ge, x >= b[i]);
        EACH(logical_not, !x);
        EACH(logical_and, x && b[i]);
        EACH(logical_or, x || b[i]);
        EACH(logical_xor, !x != !b[i]);
        EACH(where, x ? b[i] : c[i]);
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
        EACH(power, integer_power(x, b[i]));
        EACH(trunc_divide, quotient_of(x, b[i]));
        EACH(floor_divide, quotient_of(x, b[i]) - rounds_up(x, b[i]));
        EACH(fmod, rest_of(x, b[i]));
        EACH(remainder, rest_of(x, b[i]) + (rounds_up(x, b[i]) ? b[i] : 0));
    default: break;
    }
    return true;
}
