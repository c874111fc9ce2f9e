/* Runs of any element type, read into and written from the two types that elementwise steps compute in. */
#pragma once

#include "fields.h"

INLINE int64_t size_of_type(element_type type) {
    switch (type) {
    case TYPE_float64:
    case TYPE_int64: return 8;
    case TYPE_float32:
    case TYPE_int32: return 4;
    case TYPE_int16: return 2;
    default: return 1;
    }
}

INLINE const void *input_at(typed_input in, int64_t offset) {
    return (const char *)in.data + offset * size_of_type(in.type);
}

INLINE void *output_at(typed_output out, int64_t offset) { return (char *)out.data + offset * size_of_type(out.type); }

#define READ_AS(source, conversion)                                                                                    \
    if (stride == 1)                                                                                                   \
        for (int64_t i = 0; i < count; i++) to[i] = conversion((const source *)from)[i];                               \
    else if (stride == 0)                                                                                              \
        for (int64_t i = 0; i < count; i++) to[i] = conversion((const source *)from)[0];                               \
    else                                                                                                               \
        for (int64_t i = 0; i < count; i++) to[i] = conversion((const source *)from)[i * stride];                      \
    break

#define WRITE_AS(target, conversion)                                                                                   \
    for (int64_t i = 0; i < count; i++) ((target *)to)[i] = (target)conversion(from[i]);                               \
    break

/* C leaves a conversion out of range undefined. This is what x86 and PyTorch give. */
INLINE int64_t truncated(double x) { return fabs(x) < 0x1p63 ? (int64_t)x : INT64_MIN; }

INLINE int32_t truncated_to_32(float x) { return fabsf(x) < 0x1p31f ? (int32_t)x : INT32_MIN; }

static NOINLINE void read_floats(float *restrict to, const void *from, element_type type, int64_t stride,
                                 int64_t count) {
    switch (type) {
    case TYPE_float32: READ_AS(float, );
    case TYPE_float64: READ_AS(double, (float));
    case TYPE_int64: READ_AS(int64_t, (float));
    case TYPE_int32: READ_AS(int32_t, (float));
    case TYPE_int16: READ_AS(int16_t, );
    case TYPE_int8: READ_AS(int8_t, );
    case TYPE_uint8: READ_AS(uint8_t, );
    case TYPE_bool: READ_AS(uint8_t, !!);
    }
}

static NOINLINE void read_integers(int64_t *restrict to, const void *from, element_type type, int64_t stride,
                                   int64_t count) {
    switch (type) {
    case TYPE_int64: READ_AS(int64_t, );
    case TYPE_int32: READ_AS(int32_t, );
    case TYPE_int16: READ_AS(int16_t, );
    case TYPE_int8: READ_AS(int8_t, );
    case TYPE_uint8: READ_AS(uint8_t, );
    case TYPE_bool: READ_AS(uint8_t, !!);
    default: break;
    }
}

static NOINLINE void write_floats(void *restrict to, element_type type, const float *from, int64_t count) {
    switch (type) {
    case TYPE_float32: WRITE_AS(float, );
    case TYPE_float64: WRITE_AS(double, );
    case TYPE_int64: WRITE_AS(int64_t, truncated);
    case TYPE_int32: WRITE_AS(int32_t, truncated_to_32);
    case TYPE_int16: WRITE_AS(int16_t, truncated);
    case TYPE_int8:
    case TYPE_uint8: WRITE_AS(uint8_t, truncated);
    case TYPE_bool: WRITE_AS(uint8_t, !!);
    }
}

static NOINLINE void write_integers(void *restrict to, element_type type, const int64_t *from, int64_t count) {
    switch (type) {
    case TYPE_float32: WRITE_AS(float, );
    case TYPE_float64: WRITE_AS(double, );
    case TYPE_int64: WRITE_AS(int64_t, );
    case TYPE_int32: WRITE_AS(int32_t, );
    case TYPE_int16: WRITE_AS(int16_t, );
    case TYPE_int8:
    case TYPE_uint8: WRITE_AS(uint8_t, );
    case TYPE_bool: WRITE_AS(uint8_t, !!);
    }
}

INLINE int64_t integer_at(typed_input in, int64_t offset) {
    int64_t number = 0;
    if (in.type == TYPE_int64) return ((const int64_t *)in.data)[offset];
    read_integers(&number, input_at(in, offset), in.type, 1, 1);
    return number;
}
