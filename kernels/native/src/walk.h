/* Walking several strided tensors of one shape together, a row at a time. */
#pragma once

#include "fields.h"

enum { MAX_WALKED = 6 };

/* Axes of size 1 are gone, and neighbours that are contiguous in every tensor are one. The rank is at least 1. */
typedef struct {
    int tensors, rank;
    int64_t elements, sizes[MAX_RANK], strides[MAX_WALKED][MAX_RANK];
} walk;

typedef struct {
    int64_t index[MAX_RANK], offsets[MAX_WALKED];
} cursor;

/* `strides` has each tensor's. */
static void plan_walk(walk *w, int tensors, int64_t rank, const int64_t *sizes, const int64_t *const *strides) {
    w->tensors = tensors, w->rank = 0, w->elements = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (sizes[axis] == 1) continue;
        int merges = w->rank > 0;
        for (int t = 0; t < tensors && merges; t++)
            merges = w->strides[t][w->rank - 1] == strides[t][axis] * sizes[axis];
        if (!merges) w->sizes[w->rank++] = 1;
        w->sizes[w->rank - 1] *= sizes[axis];
        for (int t = 0; t < tensors; t++) w->strides[t][w->rank - 1] = strides[t][axis];
        w->elements *= sizes[axis];
    }
    if (w->rank > 0) return;
    w->rank = 1, w->sizes[0] = 1;
    for (int t = 0; t < tensors; t++) w->strides[t][0] = 1;
}

INLINE int64_t inner_stride(const walk *w, int tensor) { return w->strides[tensor][w->rank - 1]; }

INLINE int64_t left_in_row(const walk *w, const cursor *at) { return w->sizes[w->rank - 1] - at->index[w->rank - 1]; }

INLINE cursor cursor_at(const walk *w, int64_t element) {
    cursor at = {{0}, {0}};
    for (int axis = w->rank - 1; axis >= 0 && element > 0; axis--) {
        at.index[axis] = element % w->sizes[axis];
        element /= w->sizes[axis];
        for (int t = 0; t < w->tensors; t++) at.offsets[t] += at.index[axis] * w->strides[t][axis];
    }
    return at;
}

/* `count` is at most what is left in the row. */
INLINE void advance(const walk *w, cursor *at, int64_t count) {
    for (int axis = w->rank - 1; axis >= 0; axis--, count = 1) {
        int wraps = at->index[axis] + count == w->sizes[axis];
        if (wraps) count -= w->sizes[axis];
        at->index[axis] += count;
        for (int t = 0; t < w->tensors; t++) at->offsets[t] += count * w->strides[t][axis];
        if (!wraps) return;
    }
}

/* Short rows cost more to find than to copy, so the longer of the last two axes goes inside. */
INLINE void lengthen_rows(walk *w) {
    const int last = w->rank - 1;
    if (last == 0 || w->sizes[last] >= 8 || w->sizes[last - 1] <= w->sizes[last]) return;
    for (int t = 0; t <= w->tensors; t++) {
        int64_t *list = t < w->tensors ? w->strides[t] : w->sizes, inner = list[last];
        list[last] = list[last - 1], list[last - 1] = inner;
    }
}

/* The elements of one task, which is small enough to balance threads and large enough to hide finding its start. */
enum { TASK_ELEMENTS = 8192 };

/* A loop that can be long asks whether to stop after this many. */
enum { POLLED_ELEMENTS = 1 << 16 };

INLINE span elements_of(const walk *w, int64_t task) {
    return (span){task * TASK_ELEMENTS, least((task + 1) * TASK_ELEMENTS, w->elements)};
}

#define COPY_AS(type)                                                                                                  \
    if (from_stride == 0 && to_stride == 1) {                                                                          \
        type element = *(const type *)from;                                                                            \
        for (int64_t i = 0; i < count; i++) ((type *)to)[i] = element;                                                 \
    } else {                                                                                                           \
        for (int64_t i = 0; i < count; i++) ((type *)to)[i * to_stride] = ((const type *)from)[i * from_stride];       \
    }                                                                                                                  \
    break

/* Elements of 1, 2, 4 or 8 bytes. */
static void copy_run(void *to, int64_t to_stride, const void *from, int64_t from_stride, int64_t count,
                     int64_t itemsize) {
    /* The two never overlap in part, but a variable may be assigned to itself. */
    if (to_stride == 1 && from_stride == 1) {
        if (to != from) memcpy(to, from, (size_t)(count * itemsize));
        return;
    }
    switch (itemsize) {
    case 1: COPY_AS(uint8_t);
    case 2: COPY_AS(uint16_t);
    case 4: COPY_AS(uint32_t);
    case 8: COPY_AS(uint64_t);
    }
}

/* From and to these offsets. */
INLINE void copy_element(void *to, int64_t to_offset, const void *from, int64_t from_offset, int64_t itemsize) {
    if (itemsize == 4) ((uint32_t *)to)[to_offset] = ((const uint32_t *)from)[from_offset];
    else if (itemsize == 8) ((uint64_t *)to)[to_offset] = ((const uint64_t *)from)[from_offset];
    else if (itemsize == 2) ((uint16_t *)to)[to_offset] = ((const uint16_t *)from)[from_offset];
    else ((uint8_t *)to)[to_offset] = ((const uint8_t *)from)[from_offset];
}
