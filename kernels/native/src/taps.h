/* Which pixels of an axis each resized one is made of, and with what weights. The steps that resize share this. */
#pragma once

#include "fields.h"

LIMIT(MAX_GIVEN_TAPS, 6);

/* `none` keeps the axis, and with `given` the taps are data. The rest are PyTorch's. */
ENUM(resize_filter, FILTER_none, FILTER_given, FILTER_nearest, FILTER_nearest_exact, FILTER_linear, FILTER_cubic,
     FILTER_antialiased_linear, FILTER_antialiased_cubic, FILTER_antialiased_lanczos);

/* One for each resized pixel. A negative position counts from the end, and no weights are ones. */
STRUCT(given_tap, const int64_t *positions, OPTIONAL const float *weights);

/* From `size` pixels to `count`, both below 2^31. `scale` is the caller's factor, or 0 to take it from the sizes. */
STRUCT(resized_axis, int64_t size, int64_t count, resize_filter filter, OPTIONAL double scale,
       OPTIONAL bool align_corners, OPTIONAL int64_t given_taps, OPTIONAL given_tap given[MAX_GIVEN_TAPS]);

/* Dense images: [batch][down][across][channels]. */
STRUCT(resizing, int64_t batch, resized_axis down, resized_axis across, int64_t channels);

typedef struct {
    int32_t position;
    float weight;
} tap;

/* Pixel i has the taps from starts[i] to starts[i + 1], and none has more than `widest`. For resizing bytes, `exact`
 * has the weights as doubles. */
typedef struct {
    int64_t *starts;
    tap *taps;
    double *exact;
    int64_t capacity, widest;
} tap_table;

INLINE int is_antialiased(resize_filter filter) { return filter >= FILTER_antialiased_linear; }

/* A filter's reach to each side, in pixels, until it widens for an axis that shrinks. */
INLINE int64_t radius_of(resize_filter filter) {
    switch (filter) {
    case FILTER_linear:
    case FILTER_antialiased_linear: return 1;
    case FILTER_cubic:
    case FILTER_antialiased_cubic: return 2;
    case FILTER_antialiased_lanczos: return 3;
    default: return 0;
    }
}

/* The most taps of a pixel, if the axis does not shrink. */
INLINE int64_t usual_taps(const resized_axis *axis) {
    if (axis->filter == FILTER_given) return axis->given_taps;
    return greatest(2 * radius_of(axis->filter), 1) + 2 * is_antialiased(axis->filter);
}

INLINE tap_table take_table(pte_region *region, const resized_axis *axis, int for_bytes) {
    tap_table table = {.capacity = times(axis->count, usual_taps(axis))};
    if (axis->filter == FILTER_none) return (tap_table){0};
    if (is_antialiased(axis->filter)) {
        /* The distance that the filter moves over all the pixels. */
        int64_t travel = axis->align_corners ? 2 * axis->size
                         : axis->scale > 0   ? times(axis->count, least((int64_t)(1 / axis->scale) + 1, axis->size))
                                             : axis->size;
        table.capacity += times(travel, 2 * radius_of(axis->filter));
    }
    table.starts = take(region, axis->count + 1, sizeof(int64_t));
    table.taps = take(region, table.capacity, sizeof(tap));
    if (for_bytes) table.exact = take(region, table.capacity, sizeof(double));
    return table;
}

/* For an axis with a `count` above 0. It fails if a given position is out of range. */
PTE_INTERNAL pte_status pte_fill_table(pte_run *run, const resized_axis *axis, tap_table *table);

typedef struct {
    tap_table down, across;
} tap_tables;

INLINE tap_tables take_tables(pte_scratch *scratch, const resizing *r) {
    tap_table down = take_table(&scratch->shared, &r->down, 0);
    return (tap_tables){down, take_table(&scratch->shared, &r->across, 0)};
}

INLINE pte_status fill_tables(pte_run *run, const resizing *r, tap_tables *tables) {
    pte_status status = pte_fill_table(run, &r->down, &tables->down);
    return status == PTE_OK ? pte_fill_table(run, &r->across, &tables->across) : status;
}

/* A task makes some columns of some rows. The rows of all images are counted together. */
typedef struct {
    int64_t lines, band, columns, strip;
} resize_cut;

typedef struct {
    span lines, columns;
} resize_part;

INLINE int64_t parts_in(const resize_cut *cut) {
    return divide_up(cut->lines, cut->band) * divide_up(cut->columns, cut->strip);
}

INLINE resize_part part_at(const resize_cut *cut, int64_t task) {
    int64_t strips = divide_up(cut->columns, cut->strip);
    int64_t line = task / strips * cut->band, column = task % strips * cut->strip;
    return (resize_part){{line, least(line + cut->band, cut->lines)},
                         {column, least(column + cut->strip, cut->columns)}};
}

/* The elements of one row of a part, unless a pixel has more. A few such rows stay in the first-level cache or near. */
enum { STRIP_ELEMENTS = 4096 };

/* Neighbouring rows share their work, so a band is as high as leaves a few for each thread. */
INLINE resize_cut cut_resizing(const resizing *r, int threads) {
    enum { MAX_BAND = 64 };
    int64_t lines = r->batch * r->down.count, columns = r->across.count;
    int64_t strips = divide_up(columns, greatest(STRIP_ELEMENTS / r->channels, 1));
    return (resize_cut){lines, least(divide_up(lines * strips, 4 * threads), MAX_BAND), columns,
                        divide_up(columns, strips)};
}
