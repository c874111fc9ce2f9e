/* Where values belong in sorted sequences. The probes are PyTorch's, which decides where NaN ends. */
#include "../convert.h"
#include "../walk.h"

/* All are dense. The values have the sequences' type, which is float32, float64 or int64. Each sequence of `length`
 * serves the next `per_sequence` of the `count` values. With `right`, a value goes after its equals. */
STEP(search, int64_t *out, typed_input sequences, const void *values, bool right, int64_t length, int64_t per_sequence,
     int64_t count);

enum { SEARCHES_PER_TASK = 1024 };

#define SEARCH_AS(type)                                                                                                \
    for (int64_t i = task * SEARCHES_PER_TASK; i < end; i++) {                                                         \
        const type *sequence = input_at(s->sequences, i / s->per_sequence * s->length);                                \
        const type value = ((const type *)s->values)[i];                                                               \
        int64_t low = 0;                                                                                               \
        for (int64_t high = s->length; low < high;) {                                                                  \
            const int64_t middle = low + ((high - low) >> 1);                                                          \
            const int64_t is_left = -(int64_t)(s->right ? sequence[middle] > value : sequence[middle] >= value);       \
            high += (middle - high) & is_left, low += (middle + 1 - low) & ~is_left;                                   \
        }                                                                                                              \
        s->out[i] = low;                                                                                               \
    }

static void search_part(const void *fields, int64_t task, void *scratch) {
    (void)scratch;
    const search_step *s = fields;
    const int64_t end = least((task + 1) * SEARCHES_PER_TASK, s->count);
    if (s->sequences.type == TYPE_float32) SEARCH_AS(float)
    else if (s->sequences.type == TYPE_float64) SEARCH_AS(double)
    else SEARCH_AS(int64_t)
}

static pte_status run_search(pte_run *run, const search_step *s) {
    pte_parallel(run, search_part, s, divide_up(s->count, SEARCHES_PER_TASK), (double)s->count * 60);
    return PTE_OK;
}

DEFINE_STEP(search);
