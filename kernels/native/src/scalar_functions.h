/* The elementwise functions that go an element at a time, and so are compiled only once. Each takes the runs `a`, `b`
 * and `c`, of which a function reads as many as it has operands. */
#pragma once

#include "fields.h"

/* Roughly what one call of the C library costs. */
enum { LIBRARY_CYCLES = 20 };

INLINE bool has_vector_form(elementwise_function function) {
    return (function < FUNCTION_exp2 || function > FUNCTION_atanh) &&
           (function < FUNCTION_power || function > FUNCTION_atan2);
}

/* Those that have no vector form. Their errors are the C library's. `out` may be `a`. */
PTE_INTERNAL void pte_combine_floats(elementwise_function function, float *out, const float *a, const float *b,
                                     int64_t count);

/* Any function of floats. */
PTE_INTERNAL void pte_combine_doubles(elementwise_function function, double alpha, double beta, double *out,
                                      const double *a, const double *b, const double *c, int64_t count);

/* Divisions and powers. False if a divisor is zero. */
PTE_INTERNAL bool pte_combine_integers(elementwise_function function, int64_t *out, const int64_t *a, const int64_t *b,
                                       int64_t count);
