/* Elements of any type, held exactly: floats as doubles, and the others as int64. */
#pragma once

#include "convert.h"
#include "walk.h"

typedef union {
    double real;
    int64_t integer;
} number;

ENUM(reduction, REDUCE_sum, REDUCE_product, REDUCE_maximum, REDUCE_minimum, REDUCE_log_sum_exp);

/* The most that are read or written at once. */
enum { NUMBER_RUN = 128 };

INLINE bool is_real(element_type type) { return type == TYPE_float32 || type == TYPE_float64; }

static void read_numbers(number *to, typed_input in, int64_t offset, int64_t stride, int64_t count) {
    const void *from = input_at(in, offset);
    if (in.type == TYPE_float32)
        for (int64_t i = 0; i < count; i++) to[i].real = ((const float *)from)[i * stride];
    else if (in.type == TYPE_float64) copy_run(to, 1, from, stride, count, sizeof(double));
    else read_integers(&to->integer, from, in.type, stride, count);
}

/* The numbers are real if the output is. */
static void write_numbers(typed_output out, int64_t offset, int64_t stride, const number *from, int64_t count) {
    void *to = output_at(out, offset);
    int64_t narrowed[NUMBER_RUN];
    if (out.type == TYPE_float32) {
        for (int64_t i = 0; i < count; i++) ((float *)to)[i * stride] = (float)from[i].real;
    } else if (size_of_type(out.type) == sizeof(number)) {
        copy_run(to, stride, from, 1, count, sizeof(number));
    } else {
        write_integers(narrowed, out.type, &from->integer, count);
        copy_run(to, stride, narrowed, 1, count, size_of_type(out.type));
    }
}
