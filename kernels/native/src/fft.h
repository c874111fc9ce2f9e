/* Complex Fourier transforms of several lines side by side, by Stockham's passes, which need no reordering.
 *
 * Real and imaginary parts have a plane each, in which point k of line l is at `k * width + l`. Work goes from one pair
 * of planes to the other in whole vectors, and in such an order that a vector which runs past its points is written
 * over later. A plane therefore has LANES floats to spare. */
#pragma once

#include "vector.h"

enum { MAX_RADIX = 13 };

typedef struct {
    float re, im;
} complex_float;

typedef struct {
    vfloat re, im;
} vcomplex;

typedef struct {
    float *re, *im;
} planes;

typedef struct {
    planes now, spare;
    int64_t width;
} signals;

INLINE vcomplex load_complex(planes from, int64_t at) { return (vcomplex){load(from.re + at), load(from.im + at)}; }

INLINE void store_complex(planes to, int64_t at, vcomplex x) { store(to.re + at, x.re), store(to.im + at, x.im); }

INLINE vcomplex complex_sum(vcomplex a, vcomplex b) { return (vcomplex){a.re + b.re, a.im + b.im}; }

INLINE vcomplex complex_difference(vcomplex a, vcomplex b) { return (vcomplex){a.re - b.re, a.im - b.im}; }

INLINE vcomplex complex_product(vcomplex a, complex_float b) {
    return (vcomplex){multiply_add(a.re, splat(b.re), -(a.im * b.im)), multiply_add(a.re, splat(b.im), a.im * b.re)};
}

/* a - ib and a + ib */
INLINE void mirror_pair(vcomplex a, vcomplex b, vcomplex *first, vcomplex *second) {
    *first = (vcomplex){a.re + b.im, a.im - b.re}, *second = (vcomplex){a.re - b.im, a.im + b.re};
}

INLINE void take_spare(signals *x) { *x = (signals){x->spare, x->now, x->width}; }

/* A transform between two of these is the inverse one. */
INLINE void exchange_parts(signals *x) { x->now = (planes){x->now.im, x->now.re}; }

/* The radix of the next pass, or 0 if none divides the length. Fours come first, as they soonest fill a vector. */
static int radix_for(int64_t length) {
    if (length % 4 == 0) return 4;
    for (int radix = 2; radix <= MAX_RADIX; radix++)
        if (length % radix == 0) return radix;
    return 0;
}

static bool has_small_factors(int64_t length) {
    for (int radix; length > 1 && (radix = radix_for(length));) length /= radix;
    return length <= 1;
}

/* e^(-2 pi i (start + k / period)) for each k below `count`. The recurrence's error stays below a float's. */
static void fill_roots(complex_float *roots, int64_t count, int64_t period, double start) {
    const double turn = -6.283185307179586, step_re = cos(turn / (double)period), step_im = sin(turn / (double)period);
    double re = cos(turn * start), im = sin(turn * start);
    for (int64_t k = 0; k < count; k++) {
        roots[k] = (complex_float){(float)re, (float)im};
        double next = re * step_re - im * step_im;
        im = re * step_im + im * step_re, re = next;
    }
}

/* A transform of `radix` points in place. `roots` are that many, and only an odd radix needs them. */
INLINE void butterfly(vcomplex *x, int radix, const complex_float *roots) {
    if (radix == 2) {
        vcomplex sum = complex_sum(x[0], x[1]);
        x[1] = complex_difference(x[0], x[1]), x[0] = sum;
    } else if (radix == 4) {
        vcomplex even = complex_sum(x[0], x[2]), odd = complex_sum(x[1], x[3]);
        mirror_pair(complex_difference(x[0], x[2]), complex_difference(x[1], x[3]), &x[1], &x[3]);
        x[0] = complex_sum(even, odd), x[2] = complex_difference(even, odd);
    } else {
        /* Points j and radix - j meet conjugate roots, which halves the products. */
        vcomplex first = x[0], sums[MAX_RADIX / 2], differences[MAX_RADIX / 2];
        for (int j = 0; j < radix / 2; j++) {
            sums[j] = complex_sum(x[j + 1], x[radix - 1 - j]);
            differences[j] = complex_difference(x[j + 1], x[radix - 1 - j]);
            x[0] = complex_sum(x[0], sums[j]);
        }
        for (int k = 1; k <= radix / 2; k++) {
            vcomplex even = first, odd = {{0}, {0}};
            for (int j = 0, turn = k; j < radix / 2; j++, turn += turn + k < radix ? k : k - radix) {
                const vfloat cosine = splat(roots[turn].re), sine = splat(-roots[turn].im);
                even = (vcomplex){multiply_add(sums[j].re, cosine, even.re), multiply_add(sums[j].im, cosine, even.im)};
                odd.re = multiply_add(differences[j].re, sine, odd.re);
                odd.im = multiply_add(differences[j].im, sine, odd.im);
            }
            mirror_pair(even, odd, &x[k], &x[radix - k]);
        }
    }
}

/* Splits each of `parts` interleaved transforms of `radix * rest` points into `radix` transforms of `rest`. */
INLINE void fft_pass(const signals x, int radix, int64_t parts, int64_t rest, const complex_float *roots) {
    const int64_t run = parts * x.width;
    complex_float own_roots[MAX_RADIX];
    for (int k = 0; k < radix; k++) own_roots[k] = roots[k * parts * rest];
    for (int64_t point = 0; point < rest; point++)
        for (int64_t at = (run - 1) & -LANES; at >= 0; at -= LANES) {
            vcomplex values[MAX_RADIX];
            for (int j = 0; j < radix; j++) values[j] = load_complex(x.now, (point + j * rest) * run + at);
            butterfly(values, radix, own_roots);
            for (int k = 0; k < radix; k++)
                store_complex(x.spare, (point * radix + k) * run + at,
                              k && point ? complex_product(values[k], roots[k * point * parts]) : values[k]);
        }
}

/* The length has small factors, and there are that many roots. The relative error, at the scale of the largest result,
 * is under 1e-6. */
static NOINLINE void fft(signals *x, int64_t length, const complex_float *roots) {
    for (int64_t parts = 1, rest = length; rest > 1; take_spare(x)) {
        /* A short one ends soon enough. */
        if (length > 1 << 16 && pte_is_stopped()) return;
        const int radix = radix_for(rest);
        rest /= radix;
        switch (radix) {
        case 2: fft_pass(*x, 2, parts, rest, roots); break;
        case 3: fft_pass(*x, 3, parts, rest, roots); break;
        case 4: fft_pass(*x, 4, parts, rest, roots); break;
        case 5: fft_pass(*x, 5, parts, rest, roots); break;
        default: fft_pass(*x, radix | 1, parts, rest, roots);
        }
        parts *= radix;
    }
}

/* Bluestein's way with any length: a transform is a convolution with a chirp, which longer transforms compute. */
typedef struct {
    int64_t length, padded;
    complex_float *roots, *chirp, *filter;
} fft_plan;

/* The least 2^n or 3 2^n that holds the convolution. */
INLINE int64_t convolution_length(int64_t length) {
    int64_t padded = 4;
    while (padded < times(length, 2)) padded *= 2;
    return padded / 4 * 3 >= times(length, 2) ? padded / 4 * 3 : padded;
}

INLINE int64_t padded_length(int64_t length) { return has_small_factors(length) ? length : convolution_length(length); }

static NOINLINE void multiply_points(signals *x, const complex_float *factors, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        store_complex(x->spare, k * x->width, complex_product(load_complex(x->now, k * x->width), factors[k]));
    take_spare(x);
}

INLINE void clear_points(float *plane, int64_t width, int64_t first, int64_t end) {
    memset(plane + first * width, 0, (size_t)((end - first) * width) * sizeof(float));
}

/* Fills in the plan's tables. `x` has room for one line. */
static void prepare_fft(const fft_plan *plan, signals x) {
    const int64_t length = plan->length, padded = plan->padded;
    fill_roots(plan->roots, padded, padded, 0);
    if (padded == length) return;
    x.width = 1;
    clear_points(x.now.re, 1, 0, padded), clear_points(x.now.im, 1, 0, padded);
    for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), k++) {
        const double angle = 3.141592653589793 * (double)square / (double)length;
        const float re = (float)cos(angle), im = (float)sin(angle);
        plan->chirp[k] = (complex_float){re, -im};
        x.now.re[k] = x.now.re[k ? padded - k : 0] = re, x.now.im[k] = x.now.im[k ? padded - k : 0] = im;
    }
    fft(&x, padded, plan->roots);
    for (int64_t k = 0; k < padded; k++)
        plan->filter[k] = (complex_float){x.now.re[k] / (float)padded, x.now.im[k] / (float)padded};
}

static void transform_lines(const fft_plan *plan, signals *x) {
    if (plan->padded == plan->length) {
        fft(x, plan->length, plan->roots);
        return;
    }
    multiply_points(x, plan->chirp, plan->length);
    clear_points(x->now.re, x->width, plan->length, plan->padded);
    clear_points(x->now.im, x->width, plan->length, plan->padded);
    fft(x, plan->padded, plan->roots);
    multiply_points(x, plan->filter, plan->padded);
    exchange_parts(x);
    fft(x, plan->padded, plan->roots);
    exchange_parts(x);
    multiply_points(x, plan->chirp, plan->length);
}
