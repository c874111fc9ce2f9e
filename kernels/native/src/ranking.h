/* Sorting and selecting among keys, lowest first.
 *
 * Which of several equal keys a selection gives is what kernels/reference/selection.py says, step for step. */
#pragma once

#include "walk.h"

typedef struct {
    uint64_t key;
    int64_t index;
} ranked;

/* A partition that has gone MAX_SPLITS deep has met an order that would take it quadratic time. */
enum { LONGEST_UNSPLIT_SELECTION = 3, LONGEST_UNSPLIT_SORT = 16, LONGEST_INSERTION = 48, MAX_SPLITS = 128 };

INLINE void swap_ranked(ranked *a, ranked *b) {
    const ranked first = *a;
    *a = *b, *b = first;
}

INLINE bool stops_before(int64_t count) { return count >= POLLED_ELEMENTS && pte_is_stopped(); }

static void insertion_sort(ranked *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        const ranked item = items[i];
        int64_t place = i;
        for (; place > 0 && items[place - 1].key > item.key; place--) items[place] = items[place - 1];
        items[place] = item;
    }
}

/* A byte at a time, between the two arrays. Gives the one that has the result. */
static ranked *stable_sort(ranked *items, ranked *spare, int64_t count) {
    if (count <= LONGEST_INSERTION) return insertion_sort(items, count), items;
    uint64_t lowest = UINT64_MAX, varying = 0;
    for (int64_t i = 0; i < count; i++) lowest = items[i].key < lowest ? items[i].key : lowest;
    for (int64_t i = 0; i < count; i++) varying |= items[i].key - lowest;
    for (int shift = 0; shift < 64 && !stops_before(count); shift += 8) {
        if (!(uint8_t)(varying >> shift)) continue;
        size_t starts[256] = {0};
        for (int64_t i = 0; i < count; i++) starts[(uint8_t)((items[i].key - lowest) >> shift)]++;
        for (size_t digit = 0, start = 0; digit < 256; digit++) {
            const size_t size = starts[digit];
            starts[digit] = start, start += size;
        }
        for (int64_t i = 0; i < count; i++) spare[starts[(uint8_t)((items[i].key - lowest) >> shift)]++] = items[i];
        ranked *sorted = spare;
        spare = items, items = sorted;
    }
    return items;
}

/* Puts `item` in place of the one at `top`, in a heap that has its highest key first. */
static void replace_in_heap(ranked *heap, int64_t count, int64_t top, ranked item) {
    int64_t hole = top;
    for (int64_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && heap[child].key <= heap[child + 1].key;
        heap[hole] = heap[child];
    }
    for (; hole > top && heap[(hole - 1) / 2].key < item.key; hole = (hole - 1) / 2) heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = item;
}

static void make_heap(ranked *items, int64_t count) {
    for (int64_t top = count / 2 - 1; top >= 0; top--) replace_in_heap(items, count, top, items[top]);
}

static void sort_heap(ranked *heap, int64_t count) {
    while (--count > 0 && !(count % POLLED_ELEMENTS == 0 && pte_is_stopped())) {
        const ranked last = heap[count];
        heap[count] = heap[0];
        replace_in_heap(heap, count, 0, last);
    }
}

static void heap_sort(ranked *items, int64_t count) { make_heap(items, count), sort_heap(items, count); }

/* Partitions around the median of three items, and gives the size of the lower part. */
static int64_t split(ranked *items, int64_t count) {
    ranked *a = items + 1, *b = items + count / 2, *c = items + count - 1;
    ranked *low = a->key < b->key ? a : b, *high = a->key < b->key ? b : a;
    swap_ranked(items, high->key < c->key ? high : low->key < c->key ? c : low);
    const uint64_t pivot = items->key;
    for (ranked *up = items, *down = items + count;; swap_ranked(up, down)) {
        while ((++up)->key < pivot) continue;
        while ((--down)->key > pivot) continue;
        if (down <= up) return up - items;
    }
}

/* Leaves short runs in any order among themselves. Only the smaller part recurs, which bounds the stack. */
static void rough_sort(ranked *items, int64_t count, int splits) {
    while (count > LONGEST_UNSPLIT_SORT && !stops_before(count)) {
        if (++splits > MAX_SPLITS) {
            heap_sort(items, count);
            return;
        }
        const int64_t cut = split(items, count);
        if (cut < count - cut) rough_sort(items, cut, splits), items += cut, count -= cut;
        else rough_sort(items + cut, count - cut, splits), count = cut;
    }
}

/* Brings the `wanted` lowest to the front, in order. */
static void select_lowest(ranked *items, int64_t count, int64_t wanted) {
    int64_t start = 0, stop = count;
    for (int splits = 0; stop - start > LONGEST_UNSPLIT_SELECTION && splits < MAX_SPLITS; splits++) {
        if (stops_before(stop - start)) return;
        const int64_t cut = start + split(items + start, stop - start);
        if (cut < wanted) start = cut;
        else stop = cut;
    }
    (stop - start > LONGEST_UNSPLIT_SELECTION ? heap_sort : insertion_sort)(items + start, stop - start);
    rough_sort(items, wanted - 1, 0);
    if (!stops_before(count)) insertion_sort(items, wanted);
}

INLINE void order_pair(ranked *low, ranked *high) {
    if (low->key > high->key) swap_ranked(low, high);
}

/* Brings the item of one rank to its place. */
static void select_rank(ranked *items, int64_t count, int64_t rank) {
    int64_t left = 0, right = count - 1;
    for (int splits = 0; right - left > 1 && splits < MAX_SPLITS; splits++) {
        if (stops_before(right - left)) return;
        swap_ranked(items + (left + right) / 2, items + left + 1);
        order_pair(items + left + 1, items + right);
        order_pair(items + left, items + right);
        order_pair(items + left + 1, items + left);
        int64_t up = left + 1, down = right;
        for (const uint64_t pivot = items[left].key;; swap_ranked(items + up, items + down)) {
            while (items[++up].key < pivot) continue;
            while (items[--down].key > pivot) continue;
            if (down < up) break;
        }
        swap_ranked(items + left, items + down);
        if (down <= rank) left = up;
        if (down >= rank) right = down - 1;
    }
    if (right > left) (right - left > 1 ? heap_sort : insertion_sort)(items + left, right - left + 1);
}
