/* Runs of any element type, read into and written from the two types that elementwise steps compute in. */
#pragma once

#include "halves.h"
#include "walk.h"

INLINE int64_t size_of_type(element_type type) {
    switch (type) {
    case TYPE_float64:
    case TYPE_int64: return 8;
    case TYPE_float32:
    case TYPE_int32: return 4;
    case TYPE_float16:
    case TYPE_bfloat16:
    case TYPE_int16:
    case TYPE_uint16: return 2;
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

INLINE void read_halves_as(float *to, const uint16_t *from, element_type type, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) store(to + i, load_halves(from + i, type, LANES));
    if (i < count) store_partial(to + i, load_halves(from + i, type, count - i), count - i);
}

INLINE void write_halves_as(uint16_t *to, element_type type, const float *from, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) store_halves(to + i, type, load(from + i), LANES);
    if (i < count) store_halves(to + i, type, load_partial(from + i, count - i), count - i);
}

/* Elements that are apart, or that take two conversions, go through a buffer of this many. */
enum { CONVERTED_RUN = STACK_RUN };

static NOINLINE void read_halves(float *to, const uint16_t *from, element_type type, int64_t stride, int64_t count) {
    uint16_t gathered[CONVERTED_RUN];
    for (int64_t i = 0, run; i < count; i += run) {
        run = stride == 1 ? count : least(count - i, CONVERTED_RUN);
        if (stride != 1) copy_run(gathered, 1, from + i * stride, stride, run, sizeof *from);
        if (type == TYPE_float16) read_halves_as(to + i, stride == 1 ? from : gathered, TYPE_float16, run);
        else read_halves_as(to + i, stride == 1 ? from : gathered, TYPE_bfloat16, run);
    }
}

static NOINLINE void write_halves(uint16_t *to, element_type type, const float *from, int64_t count) {
    if (type == TYPE_float16) write_halves_as(to, TYPE_float16, from, count);
    else write_halves_as(to, TYPE_bfloat16, from, count);
}

static NOINLINE void read_floats(float *restrict to, const void *from, element_type type, int64_t stride,
                                 int64_t count) {
    switch (type) {
    case TYPE_float32: READ_AS(float, );
    case TYPE_float16:
    case TYPE_bfloat16: read_halves(to, from, type, stride, count); break;
    case TYPE_float64: READ_AS(double, (float));
    case TYPE_int64: READ_AS(int64_t, (float));
    case TYPE_int32: READ_AS(int32_t, (float));
    case TYPE_int16: READ_AS(int16_t, );
    case TYPE_uint16: READ_AS(uint16_t, );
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
    case TYPE_uint16: READ_AS(uint16_t, );
    case TYPE_int8: READ_AS(int8_t, );
    case TYPE_uint8: READ_AS(uint8_t, );
    case TYPE_bool: READ_AS(uint8_t, !!);
    default: break;
    }
}

static NOINLINE void write_floats(void *restrict to, element_type type, const float *from, int64_t count) {
    switch (type) {
    case TYPE_float32: WRITE_AS(float, );
    case TYPE_float16:
    case TYPE_bfloat16: write_halves(to, type, from, count); break;
    case TYPE_float64: WRITE_AS(double, );
    case TYPE_int64: WRITE_AS(int64_t, truncated);
    case TYPE_int32: WRITE_AS(int32_t, truncated_to_32);
    case TYPE_int16:
    case TYPE_uint16: WRITE_AS(uint16_t, truncated);
    case TYPE_int8:
    case TYPE_uint8: WRITE_AS(uint8_t, truncated);
    case TYPE_bool: WRITE_AS(uint8_t, !!);
    }
}

/* By way of float32, as PyTorch does. */
INLINE void write_integers_as_halves(uint16_t *to, element_type type, const int64_t *from, int64_t count) {
    float floats[CONVERTED_RUN];
    for (int64_t i = 0; i < count; i += CONVERTED_RUN) {
        read_floats(floats, from + i, TYPE_int64, 1, least(count - i, CONVERTED_RUN));
        write_halves(to + i, type, floats, least(count - i, CONVERTED_RUN));
    }
}

static NOINLINE void write_integers(void *restrict to, element_type type, const int64_t *from, int64_t count) {
    switch (type) {
    case TYPE_float32: WRITE_AS(float, );
    case TYPE_float16:
    case TYPE_bfloat16: write_integers_as_halves(to, type, from, count); break;
    case TYPE_float64: WRITE_AS(double, );
    case TYPE_int64: WRITE_AS(int64_t, );
    case TYPE_int32: WRITE_AS(int32_t, );
    case TYPE_int16:
    case TYPE_uint16: WRITE_AS(uint16_t, );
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

PTE_INTERNAL pte_converter KERNEL(ISA_BASE, convert_run);
#ifndef ISA_EXTENDS
void KERNEL(ISA, convert_run)(void *to, int to_type, int64_t to_stride, const void *from, int from_type,
                              int64_t from_stride, int64_t count) {
    float floats[CONVERTED_RUN];
    uint16_t halves[CONVERTED_RUN];
    for (int64_t i = 0; i < count; i += CONVERTED_RUN) {
        const int64_t run = least(count - i, CONVERTED_RUN);
        const void *in = input_at((typed_input){.data = from, .type = from_type}, i * from_stride);
        void *out = output_at((typed_output){.data = to, .type = to_type}, i * to_stride);
        if (to_type == TYPE_float32) {
            read_floats(to_stride == 1 ? out : floats, in, from_type, from_stride, run);
        } else {
            if (from_type != TYPE_float32 || from_stride != 1)
                read_floats(floats, in, from_type, from_stride, run), in = floats;
            write_halves(to_stride == 1 ? out : halves, to_type, in, run);
        }
        if (to_stride != 1)
            copy_run(out, to_stride, to_type == TYPE_float32 ? (void *)floats : halves, 1, run, size_of_type(to_type));
    }
}
#endif

/* How a step that moves elements copies a run of them. It converts at the run's own instruction set. */
typedef struct {
    pte_converter *convert;
    conversion types;
    int64_t in_size, out_size;
} mover;

/* `itemsize` is the input's. */
INLINE mover mover_of(const pte_run *run, conversion types, int64_t itemsize) {
    if (types.source == types.target) return (mover){NULL, types, itemsize, itemsize};
    return (mover){run->isa->convert_run, types, itemsize, size_of_type(types.target)};
}

/* From and to these offsets into two tensors. */
INLINE void move_run(const mover *m, void *out, int64_t out_offset, int64_t out_stride, const void *in,
                     int64_t in_offset, int64_t in_stride, int64_t count) {
    out = (char *)out + out_offset * m->out_size, in = (const char *)in + in_offset * m->in_size;
    if (m->convert) m->convert(out, m->types.target, out_stride, in, m->types.source, in_stride, count);
    else copy_run(out, out_stride, in, in_stride, count, m->in_size);
}
