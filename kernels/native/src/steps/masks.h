/* Counting, locating and moving the elements that a mask picks. A mask is `count` bytes in a row. */
#include "../walk.h"

enum { MASK_BLOCK = 128 };

/* Of at most a block, so the sum fits a byte. */
INLINE int64_t count_in_block(const uint8_t *mask, int64_t count) {
    uint8_t found = 0;
    for (int64_t i = 0; i < count; i++) found += mask[i] != 0;
    return found;
}

/* There is no branch on an element, since none could be predicted. */
static void find_in_block(uint8_t *places, const uint8_t *mask, int64_t count) {
    for (int64_t i = 0; i < count; i++) *places = (uint8_t)i, places += mask[i] != 0;
}

INLINE bool stops_at(pte_run *run, int64_t done) { return done > 0 && done % POLLED_ELEMENTS == 0 && pte_poll(run); }

/* Into the register `target`. */
STEP(count_nonzero, int64_t target, const void *mask, int64_t count);

static pte_status run_count_nonzero(pte_run *run, const count_nonzero_step *s) {
    int64_t found = 0;
    for (int64_t first = 0; first < s->count; first += MASK_BLOCK) {
        if (stops_at(run, first)) return PTE_STOPPED;
        found += count_in_block((const uint8_t *)s->mask + first, least(s->count - first, MASK_BLOCK));
    }
    run->registers[s->target] = found;
    return PTE_OK;
}

DEFINE_STEP(count_nonzero);

/* The coordinates of the first `rows` picked elements. Rows that are left over have `fill`. */
STEP(nonzero, int64_t *out, int64_t rows, int64_t fill, const void *mask, int64_t count, int64_t rank,
     int64_t sizes[MAX_RANK]);

static pte_status run_nonzero(pte_run *run, const nonzero_step *s) {
    const int64_t last = s->rank - 1, width = last < 0 ? 0 : s->sizes[last];
    /* The coordinates of the row along the last axis that ends at `row_end`. */
    int64_t done = 0, row_end = 0, outer[MAX_RANK] = {0};
    uint8_t places[MASK_BLOCK] = {0};
    for (int64_t first = 0; first < s->count && done < s->rows && s->rank > 0; first += MASK_BLOCK) {
        if (stops_at(run, first)) return PTE_STOPPED;
        const uint8_t *mask = (const uint8_t *)s->mask + first;
        const int64_t count = least(s->count - first, MASK_BLOCK);
        const int64_t found = least(count_in_block(mask, count), s->rows - done);
        if (found) find_in_block(places, mask, count);
        for (int64_t i = 0; i < found; i++) {
            int64_t *out = s->out + done++ * (last + 1), place = first + places[i];
            if (place >= row_end) {
                int64_t row = place / width;
                row_end = (row + 1) * width;
                for (int64_t axis = last - 1; axis >= 0; axis--)
                    outer[axis] = row % s->sizes[axis], row /= s->sizes[axis];
            }
            for (int64_t axis = 0; axis <= last; axis++)
                out[axis] = axis < last ? outer[axis] : place + width - row_end;
        }
    }
    for (int64_t i = done * s->rank; i < s->rows * s->rank; i++) s->out[i] = s->fill;
    return PTE_OK;
}

DEFINE_STEP(nonzero);

/* Packs up to `picked` of the input's elements into the output, or with `scatter` spreads as many. Both are dense. */
STEP(masked_copy, void *out, const void *input, int64_t itemsize, bool scatter, int64_t picked, const void *mask,
     int64_t count);

static pte_status run_masked_copy(pte_run *run, const masked_copy_step *s) {
    const int64_t itemsize = s->itemsize;
    uint8_t places[MASK_BLOCK] = {0};
    for (int64_t first = 0, done = 0; first < s->count && done < s->picked; first += MASK_BLOCK) {
        if (stops_at(run, first)) return PTE_STOPPED;
        const uint8_t *mask = (const uint8_t *)s->mask + first;
        const int64_t count = least(s->count - first, MASK_BLOCK);
        const int64_t found = least(count_in_block(mask, count), s->picked - done);
        char *out = (char *)s->out + (s->scatter ? first : done) * itemsize;
        const char *in = (const char *)s->input + (s->scatter ? done : first) * itemsize;
        done += found;
        if (found == count) {
            memcpy(out, in, (size_t)(count * itemsize));
        } else if (found) {
            find_in_block(places, mask, count);
            if (s->scatter)
                for (int64_t i = 0; i < found; i++) copy_element(out, places[i], in, i, itemsize);
            else
                for (int64_t i = 0; i < found; i++) copy_element(out, i, in, places[i], itemsize);
        }
    }
    return PTE_OK;
}

DEFINE_STEP(masked_copy);

/* The sum of `count` repeats, or PTE_HUGE if that is less, into the register `target`. A negative one fails. */
STEP(total_repeats, int64_t target, const int64_t *repeats, int64_t count);

static pte_status run_total_repeats(pte_run *run, const total_repeats_step *s) {
    int64_t total = 0;
    for (int64_t i = 0; i < s->count; i++) {
        const int64_t repeats = s->repeats[i];
        if (repeats < 0) return PTE_INDEX_OUT_OF_RANGE;
        if (stops_at(run, i)) return PTE_STOPPED;
        total = least(total + least(repeats, PTE_HUGE), PTE_HUGE);
    }
    run->registers[s->target] = total;
    return PTE_OK;
}

DEFINE_STEP(total_repeats);

/* Each index below `count` as often as its repeats say, up to `size` in all. */
STEP(repeat_indices, int64_t *out, int64_t size, const int64_t *repeats, int64_t count);

static pte_status run_repeat_indices(pte_run *run, const repeat_indices_step *s) {
    for (int64_t i = 0, done = 0; i < s->count; i++) {
        if (stops_at(run, i)) return PTE_STOPPED;
        for (int64_t left = least(s->repeats[i], s->size - done); left > 0; left--) s->out[done++] = i;
    }
    return PTE_OK;
}

DEFINE_STEP(repeat_indices);
