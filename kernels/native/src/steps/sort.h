/* The elements of some ranks in each line, and where they are. NaN is the largest, and both zeros are equal. */
#include "../lines.h"
#include "../numbers.h"
#include "../ranking.h"

/* A line of the output has `k` elements for `all` and `top`, and else one. `kth` counts from 1. */
ENUM(ranks, RANKS_all, RANKS_top, RANKS_kth, RANKS_median, RANKS_nanmedian, RANKS_mode);

/* The output has the input's type, and `indices` is laid out as it is. If there is never more than `one_line`, the
 * threads need no memory of their own. */
STEP(sort, ranks ranks, int64_t k, bool descending, void *out, OPTIONAL int64_t *indices, typed_input input,
     bool one_line, void *workspace, lines lines);

enum { HEAP_FROM_LENGTH_PER_RESULT = 64 };

static ranked *lay_out_sort(const sort_step *s, pte_scratch *scratch) {
    const int64_t length = s->lines.length;
    const int64_t items = s->ranks == RANKS_top   ? least(length, times(s->k, HEAP_FROM_LENGTH_PER_RESULT))
                          : s->ranks == RANKS_kth ? length
                                                  : times(length, 2);
    return take(s->one_line ? &scratch->shared : &scratch->own, items, sizeof(ranked));
}

#define NAN_KEY UINT64_MAX

/* Unsigned numbers in the elements' order. Those of float32 differ only in four bytes, which halves a sort. */
static void read_keys(uint64_t *keys, const sort_step *s, int64_t offset, int64_t count) {
    const int64_t stride = s->lines.in_stride;
    const uint64_t sign = UINT64_C(1) << 63, flip = s->descending ? UINT64_MAX : 0;
    if (s->input.type == TYPE_float32) {
        const int32_t *bits = input_at(s->input, offset);
        for (int64_t i = 0; i < count; i++) {
            const int32_t size = bits[i * stride] & INT32_MAX, signed_size = bits[i * stride] < 0 ? -size : size;
            const uint32_t key = size > 0x7f800000 ? UINT32_MAX : (uint32_t)signed_size + 0x80000000u;
            keys[i] = (key | NAN_KEY << 32) ^ flip;
        }
        return;
    }
    number *numbers = (number *)keys;
    read_numbers(numbers, s->input, offset, stride, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t bits = numbers[i].integer, size = bits & INT64_MAX;
        if (!is_real(s->input.type)) keys[i] = (uint64_t)bits ^ sign ^ flip;
        else keys[i] = (isnan(numbers[i].real) ? NAN_KEY : (uint64_t)(bits < 0 ? -size : size) ^ sign) ^ flip;
    }
}

/* The first `kept` of a line. If it has more, they replace higher ones, and the items are then a heap. */
static void read_lowest(ranked *items, int64_t kept, const sort_step *s, int64_t offset) {
    uint64_t keys[NUMBER_RUN];
    for (int64_t first = 0, count; first < s->lines.length; first += count) {
        if (first % POLLED_ELEMENTS < NUMBER_RUN && first > kept && stops_before(first)) return;
        count = least((first < kept ? kept : s->lines.length) - first, NUMBER_RUN);
        read_keys(keys, s, offset + first * s->lines.in_stride, count);
        if (first == kept) make_heap(items, kept);
        if (first < kept)
            for (int64_t i = 0; i < count; i++) items[first + i] = (ranked){keys[i], first + i};
        else
            for (int64_t i = 0; i < count; i++)
                if (keys[i] < items->key) replace_in_heap(items, kept, 0, (ranked){keys[i], first + i});
    }
}

/* The last of the first longest run of equals. */
static int64_t rank_of_mode(const ranked *sorted, int64_t count) {
    int64_t rank = 0;
    for (int64_t i = 1, start = 0, longest = 0; i < count; i++) {
        if (sorted[i].key != sorted[start].key) start = i;
        if (i - start > longest) longest = i - start, rank = i;
    }
    return rank;
}

/* Gives the first of the line's results. */
static const ranked *rank_line(const sort_step *s, ranked *items, int64_t offset) {
    const int64_t length = s->lines.length;
    const bool by_heap = s->ranks == RANKS_top && s->k <= length / HEAP_FROM_LENGTH_PER_RESULT;
    read_lowest(items, by_heap ? s->k : length, s, offset);
    if (by_heap) return sort_heap(items, s->k), items;
    if (s->ranks == RANKS_top) return select_lowest(items, length, s->k), items;
    if (s->ranks == RANKS_kth) return select_rank(items, length, s->k - 1), items + s->k - 1;
    const ranked *sorted = stable_sort(items, items + length, length);
    if (s->ranks == RANKS_all) return sorted;
    int64_t numbers = length;
    while (is_real(s->input.type) && numbers > 0 && sorted[numbers - 1].key == NAN_KEY) numbers--;
    if (s->ranks == RANKS_mode) return sorted + rank_of_mode(sorted, numbers);
    if (s->ranks == RANKS_median) return sorted + (numbers < length ? numbers : (length - 1) / 2);
    return sorted + ((numbers ? numbers : length) - 1) / 2;
}

static void sort_lines(const void *fields, bundle b, void *scratch) {
    const sort_step *s = fields;
    const int64_t count = s->ranks <= RANKS_top ? s->k : 1, itemsize = size_of_type(s->input.type);
    ranked *items = lay_out_sort(s, SCRATCH(scratch, s->workspace));
    for (; b.count > 0; b.count--, b.in += b.in_gap, b.out += b.out_gap) {
        const ranked *results = rank_line(s, items, b.in);
        for (int64_t i = 0, at = b.out; i < count; i++, at += s->lines.out_stride) {
            copy_element(s->out, at, s->input.data, b.in + results[i].index * s->lines.in_stride, itemsize);
            if (s->indices) s->indices[at] = results[i].index;
        }
    }
}

static pte_status run_sort(pte_run *run, const sort_step *s) {
    if (s->k > 0) visit_lines(run, &s->lines, sort_lines, s, 1, s->ranks == RANKS_top ? 8 : 30);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(sort, lay_out_sort);
