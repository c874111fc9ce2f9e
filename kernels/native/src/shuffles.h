/* Rearranging sixteen bytes at a time, which every instruction set does in one or two instructions. */
#pragma once

#include "vector.h"

typedef int8_t sixteen_bytes __attribute__((vector_size(16)));
typedef int16_t eight_shorts __attribute__((vector_size(16)));
typedef int32_t four_words __attribute__((vector_size(16)));
typedef int64_t two_longs __attribute__((vector_size(16)));

/* The lanes of `b` are numbered after those of `a`. Given lanes one by one, GCC moves them one by one. */
#ifdef __clang__
#define SHUFFLED(integers, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLED(integers, a, b, ...) __builtin_shuffle(a, b, (integers){__VA_ARGS__})
#endif

/* `count` is 8 or 16. */
INLINE sixteen_bytes load_sixteen(const int8_t *from, size_t count) {
    int64_t first;
    memcpy(&first, from, sizeof first);
    sixteen_bytes x = (sixteen_bytes)(two_longs){first, 0};
    if (count == 16) memcpy(&x, from, sizeof x);
    return x;
}

/* One half of each, a byte of `a` and then a byte of `b`. */
INLINE sixteen_bytes zipped(sixteen_bytes a, sixteen_bytes b, int half) {
    return half ? SHUFFLED(sixteen_bytes, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
                : SHUFFLED(sixteen_bytes, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

/* Eight rows of eight bytes, turned into eight columns. Each round rotates the bits of a byte's place by one. */
INLINE void transpose_bytes(int8_t *to, int64_t to_stride, const int8_t *from, int64_t from_stride) {
    sixteen_bytes rounds[3][4];
    UNROLL
    for (int i = 0; i < 4; i++)
        rounds[0][i] =
            zipped(load_sixteen(from + i * from_stride, 8), load_sixteen(from + (i + 4) * from_stride, 8), 0);
    UNROLL
    for (int round = 0; round < 2; round++) {
        UNROLL
        for (int i = 0; i < 4; i++)
            rounds[round + 1][i] = zipped(rounds[round][i / 2], rounds[round][i / 2 + 2], i % 2);
    }
    UNROLL
    for (int i = 0; i < 8; i++) {
        const int64_t column = ((two_longs)rounds[2][i / 2])[i % 2];
        memcpy(to + i * to_stride, &column, sizeof column);
    }
}

/* Four rows of four floats, turned into four columns. */
INLINE void transpose_quads(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    quad rows[4];
    UNROLL
    for (int i = 0; i < 4; i++) memcpy(&rows[i], from + i * from_stride, sizeof(quad));
    const quad pairs[4] = {
        SHUFFLED(four_words, rows[0], rows[1], 0, 4, 1, 5), SHUFFLED(four_words, rows[2], rows[3], 0, 4, 1, 5),
        SHUFFLED(four_words, rows[0], rows[1], 2, 6, 3, 7), SHUFFLED(four_words, rows[2], rows[3], 2, 6, 3, 7)};
    const quad columns[4] = {
        SHUFFLED(four_words, pairs[0], pairs[1], 0, 1, 4, 5), SHUFFLED(four_words, pairs[0], pairs[1], 2, 3, 6, 7),
        SHUFFLED(four_words, pairs[2], pairs[3], 0, 1, 4, 5), SHUFFLED(four_words, pairs[2], pairs[3], 2, 3, 6, 7)};
    UNROLL
    for (int i = 0; i < 4; i++) memcpy(to + i * to_stride, &columns[i], sizeof(quad));
}
