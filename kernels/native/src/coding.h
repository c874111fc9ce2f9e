/* Reading and writing real numbers that are stored as floats, or as bytes with a scale and a zero point. */
#pragma once

#include "bytes.h"
#include "functions.h"

/* A byte stands for (byte - zero) * scale, and is written within `low` and `high`. */
STRUCT(coding, element_type type, float scale, int64_t zero, int64_t low, int64_t high);

typedef struct {
    int is_float;
    /* Unsigned bytes are read as signed ones, with their top bit flipped. */
    int32_t flip, zero;
    float scale, inverse, low, high;
} coder;

INLINE coder coder_of(const coding *c) {
    return (coder){
        c->type == TYPE_float32,   c->type == TYPE_uint8 ? -128 : 0, (int32_t)c->zero, c->scale, 1 / c->scale,
        (float)(c->low - c->zero), (float)(c->high - c->zero)};
}

INLINE vfloat decode(const coder *c, const void *from, int64_t at, int64_t count) {
    if (c->is_float) return load_up_to((const float *)from + at, count);
    return to_float((load_bytes_up_to((const int8_t *)from + at, count) ^ c->flip) - (c->zero + c->flip)) * c->scale;
}

/* The nearest integer within the limits, in the low 22 bits. NaN becomes `low`. */
INLINE vint rounded_within(vfloat x, vfloat low, vfloat high) {
    return (vint)(at_most(at_least(low, x), high) + ROUNDER);
}

INLINE vint quantized(const coder *c, vfloat x) {
    return rounded_within(x * c->inverse, splat(c->low), splat(c->high)) + c->zero;
}

INLINE void encode(const coder *c, void *to, int64_t at, vfloat x, int64_t count) {
    if (c->is_float) store_up_to((float *)to + at, x, count);
    else store_bytes_up_to((int8_t *)to + at, quantized(c, x), count);
}

static void decode_run(coder c, float *to, const void *from, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) store(to + i, decode(&c, from, i, LANES));
    if (i < count) store_partial(to + i, decode(&c, from, i, count - i), count - i);
}

/* To bytes. */
static void encode_run(coder c, void *to, const float *from, int64_t count) {
    int64_t i = 0;
    for (; i + 2 * LANES <= count; i += 2 * LANES)
        store_byte_vectors((int8_t *)to + i, quantized(&c, load(from + i)), quantized(&c, load(from + i + LANES)));
    for (; i + LANES <= count; i += LANES) encode(&c, to, i, load(from + i), LANES);
    if (i < count) encode(&c, to, i, load_partial(from + i, count - i), count - i);
}
