/* The taps of a resized axis. Coordinates are rounded to float32 where PyTorch rounds them, which for bytes is nowhere.
 */
#include "taps.h"

#include <math.h>

static void add_tap(tap_table *table, int64_t pixel, int64_t position, double weight) {
    int64_t at = table->starts[pixel + 1]++;
    table->taps[at] = (tap){(int32_t)position, (float)weight};
    if (table->exact) table->exact[at] = weight;
}

static double rounded(const tap_table *table, double x) { return table->exact ? x : (float)x; }

/* The distance in the source between neighbours in the result. */
static double step_of(const resized_axis *axis, const tap_table *table) {
    if (!axis->align_corners && axis->scale > 0) return rounded(table, 1 / axis->scale);
    double size = (double)(axis->size - axis->align_corners), count = (double)(axis->count - axis->align_corners);
    return count > 0 ? rounded(table, rounded(table, size) / rounded(table, count)) : 0;
}

/* Keys's filter, with that slope at a distance of 1. */
static double cubic(double x, double slope) {
    if (x <= 1) return ((slope + 2) * x - (slope + 3)) * x * x + 1;
    return x < 2 ? ((slope * x - 5 * slope) * x + 8 * slope) * x - 4 * slope : 0;
}

static double sinc(double x) { return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x); }

static double weight_at(resize_filter filter, double offset) {
    double x = fabs(offset);
    switch (filter) {
    case FILTER_cubic: return cubic(x, -0.75);
    case FILTER_antialiased_cubic: return cubic(x, -0.5);
    case FILTER_antialiased_lanczos: return x < 3 ? sinc(x) * sinc(x / 3) : 0;
    default: return x < 1 ? 1 - x : 0;
    }
}

static void add_nearest(const resized_axis *axis, tap_table *table, int64_t pixel, double step) {
    float offset = axis->filter == FILTER_nearest_exact ? 0.5f : 0;
    /* Plain nearest ignores the scale of an axis that keeps or doubles its size. */
    if (!offset && (axis->count == axis->size || axis->count == 2 * axis->size))
        step = axis->count == axis->size ? 1 : 0.5;
    add_tap(table, pixel, least((int64_t)(((float)pixel + offset) * (float)step), axis->size - 1), 1);
}

/* A filter of fixed width, with the border pixels repeated. */
static void add_fixed(const resized_axis *axis, tap_table *table, int64_t pixel, double step) {
    double center = rounded(table, axis->align_corners ? (double)pixel * step : ((double)pixel + 0.5) * step - 0.5);
    if (axis->filter == FILTER_linear && center < 0) center = 0;
    int64_t below = (int64_t)center - (center < 0), radius = radius_of(axis->filter);
    for (int64_t at = below + 1 - radius; at <= below + radius; at++)
        add_tap(table, pixel, least(greatest(at, 0), axis->size - 1), weight_at(axis->filter, (double)at - center));
}

/* A filter that widens as the axis shrinks, cut off at the borders. */
static void add_antialiased(const resized_axis *axis, tap_table *table, int64_t pixel, double step) {
    double spread = step > 1 ? step : 1, support = rounded(table, (double)radius_of(axis->filter) * spread);
    double center = rounded(table, ((double)pixel + 0.5) * step), total = 0;
    int64_t first = greatest((int64_t)rounded(table, rounded(table, center - support) + 0.5), 0);
    int64_t end = least((int64_t)rounded(table, rounded(table, center + support) + 0.5), axis->size);
    /* Only coordinates too large for float32 to tell apart can ask for more. */
    end = least(end, first + table->capacity / axis->count);
    for (int64_t at = first; at < end; at++) total += weight_at(axis->filter, ((double)at - center + 0.5) / spread);
    for (int64_t at = first; at < end; at++)
        add_tap(table, pixel, at, weight_at(axis->filter, ((double)at - center + 0.5) / spread) / (total ? total : 1));
}

static pte_status add_given(pte_run *run, const resized_axis *axis, tap_table *table, int64_t pixel) {
    for (const given_tap *given = axis->given; given < axis->given + axis->given_taps; given++) {
        int64_t position = given->positions[pixel];
        if (position < -axis->size || position >= axis->size) {
            run->bad_index = position, run->index_limit = axis->size;
            return PTE_INDEX_OUT_OF_RANGE;
        }
        add_tap(table, pixel, position < 0 ? position + axis->size : position,
                given->weights ? given->weights[pixel] : 1);
    }
    return PTE_OK;
}

pte_status pte_fill_table(pte_run *run, const resized_axis *axis, tap_table *table) {
    if (axis->filter == FILTER_none) return PTE_OK;
    const double step = step_of(axis, table);
    /* An axis that keeps its size is left alone whatever its scale, except by plain bicubic on floats. */
    const int is_kept = axis->count == axis->size && (axis->filter != FILTER_cubic || table->exact);
    pte_status status = PTE_OK;
    table->starts[0] = 0;
    for (int64_t pixel = 0; pixel < axis->count && status == PTE_OK; pixel++) {
        table->starts[pixel + 1] = table->starts[pixel];
        if (axis->filter == FILTER_given) status = add_given(run, axis, table, pixel);
        else if (radius_of(axis->filter) == 0) add_nearest(axis, table, pixel, step);
        else if (is_kept) add_tap(table, pixel, pixel, 1);
        else if (is_antialiased(axis->filter)) add_antialiased(axis, table, pixel, step);
        else add_fixed(axis, table, pixel, step);
        table->widest = greatest(table->widest, table->starts[pixel + 1] - table->starts[pixel]);
    }
    return status;
}
