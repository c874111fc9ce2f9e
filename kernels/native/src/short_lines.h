/* Dense lines of floats that are too short for vectors to pay, turned so that a vector crosses several. */
#pragma once

#include "lines.h"
#include "tile.h"

/* With AVX2, turning makes a softmax or an argmax of 2 elements five times as fast, of 21 about 1.5 times, and of 32
 * no faster. An extreme without its index gains only up to LONGEST_TURNED_ALONE. */
enum { LONGEST_TURNED = 24, LONGEST_TURNED_ALONE = 7, TURNED_LINES = STACK_RUN / 8 > LANES ? STACK_RUN / 8 : LANES };

/* `from` has the `rows`, and `to` the `columns`. The last quads overlap those before them. */
static void turn(float *to, int64_t to_stride, const float *from, int64_t from_stride, int64_t rows, int64_t columns) {
    if (rows < 4 || columns < 4) {
        if (rows > columns)
            for (int64_t c = 0; c < columns; c++) copy_run(to + c * to_stride, 1, from + c, from_stride, rows, 4);
        else
            for (int64_t r = 0; r < rows; r++) copy_run(to + r, to_stride, from + r * from_stride, 1, columns, 4);
        return;
    }
    for (int64_t row = 0; row < rows; row += 4)
        for (int64_t column = 0, r = least(row, rows - 4); column < columns; column += 4) {
            const int64_t c = least(column, columns - 4);
            transpose_quads(to + c * to_stride + r, to_stride, from + r * from_stride + c, from_stride);
        }
}

/* How many lines a thread takes at least, for a kernel that crosses so many `columns`. */
INLINE int64_t together(const lines *all, int64_t columns) {
    return all->in_stride != 1 ? columns : all->length <= LONGEST_TURNED ? TURNED_LINES : 1;
}
