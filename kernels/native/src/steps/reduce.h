/* The sums and the extremes of lines of floats. A vector lies along a dense line, and else across several. */
#include "../short_lines.h"

/* Each sum is divided by `divisor`. */
STEP(sum, float *out, const float *input, int64_t divisor, lines lines);

enum { SUMMED_VECTORS = 4, SUMMED_COLUMNS = SUMMED_VECTORS * LANES, SUMMED_RUN = 128 };

/* `columns` <= SUMMED_COLUMNS of `length` rows. Halving long runs keeps the error logarithmic. */
static void sum_columns(vfloat *sums, const float *in, int64_t length, int64_t stride, int64_t columns) {
    if (length > SUMMED_RUN) {
        vfloat later[SUMMED_VECTORS];
        sum_columns(sums, in, length / 2, stride, columns);
        sum_columns(later, in + length / 2 * stride, length - length / 2, stride, columns);
        for (int v = 0; v < SUMMED_VECTORS; v++) sums[v] += later[v];
        return;
    }
    vfloat partial[SUMMED_VECTORS] = {0};
    for (int64_t row = 0; row < length; row++) {
        UNROLL
        for (int v = 0; v < SUMMED_VECTORS; v++)
            if (v * LANES < columns) partial[v] += load_up_to(in + row * stride + v * LANES, columns - v * LANES);
    }
    memcpy(sums, partial, sizeof partial);
}

INLINE float sum_row(const float *row, int64_t length) {
    vfloat sums[SUMMED_VECTORS], sum = {0};
    if (length >= SUMMED_COLUMNS) {
        sum_columns(sums, row, length / SUMMED_COLUMNS, SUMMED_COLUMNS, SUMMED_COLUMNS);
        for (int v = 0; v < SUMMED_VECTORS; v++) sum += sums[v];
    }
    for (int64_t i = length & -SUMMED_COLUMNS; i < length; i += LANES) sum += load_up_to(row + i, length - i);
    return lane_sum(sum);
}

static void sum_lines(const void *fields, bundle b, void *scratch) {
    (void)scratch;
    const sum_step *s = fields;
    const int64_t length = s->lines.length;
    const float divisor = (float)s->divisor;
    if (s->lines.in_stride == 1) {
        for (int64_t i = 0; i < b.count; i++)
            s->out[b.out + i * b.out_gap] = sum_row(s->input + b.in + i * b.in_gap, length) / divisor;
        return;
    }
    while (b.count > 0) {
        vfloat sums[SUMMED_VECTORS];
        const bundle columns = next_columns(&b, SUMMED_COLUMNS);
        sum_columns(sums, s->input + columns.in, length, s->lines.in_stride, columns.count);
        for (int64_t c = 0; c < columns.count; c += LANES)
            store_up_to(s->out + columns.out + c, sums[c / LANES] / divisor, columns.count - c);
    }
}

static pte_status run_sum(pte_run *run, const sum_step *s) {
    visit_lines(run, &s->lines, sum_lines, s, s->lines.in_stride == 1 ? 1 : SUMMED_COLUMNS, 1.0 / LANES);
    return PTE_OK;
}

DEFINE_STEP(sum);

/* The largest or the smallest element, and where it first is. NaN beats any number. A line has at least one element,
 * and fewer than 2^31. `indices` is laid out as the output. */
STEP(extreme, bool largest, OPTIONAL float *out, OPTIONAL int64_t *indices, const float *input, lines lines);

/* The smallest is the largest of the negated. `sign` has the sign bit, or none. */
INLINE vfloat signed_by(vfloat x, int32_t sign) { return (vfloat)((vint)x ^ sign); }

INLINE float row_extreme(const float *row, int64_t length, int32_t sign) {
    /* The last vector overlaps the one before it. */
    vfloat peaks = length >= LANES ? load(row + length - LANES)
                                   : choose(first_lanes(length), load_partial(row, length), splat(row[0]));
    vint unordered = peaks != peaks;
    peaks = signed_by(peaks, sign);
    for (int64_t i = 0; i + LANES < length; i += LANES) {
        vfloat x = load(row + i);
        peaks = at_least(peaks, signed_by(x, sign)), unordered |= x != x;
    }
    return lane_bits(unordered) ? NAN : signed_by(spread_peak(peaks), sign)[0];
}

/* Of the first element that is `wanted` or NaN. Many are tested before each branch, which cannot be predicted. */
INLINE int64_t place_in_row(const float *row, int64_t length, float wanted) {
    for (int64_t first = 0; first < length; first += 64) {
        uint64_t found = 0;
        for (int64_t i = first; i < least(first + 64, length); i += LANES) {
            vfloat x = load_up_to(row + i, length - i);
            found |= (uint64_t)lane_bits((x == wanted) | (x != x)) << (i - first);
        }
        if (found) return first + __builtin_ctzll(found);
    }
    return 0;
}

enum { COMPARED_COLUMNS = 128 };

INLINE void column_extremes(const extreme_step *s, const float *in, int64_t stride, bundle columns, int32_t sign) {
    vfloat best[COMPARED_COLUMNS / LANES];
    vint places[COMPARED_COLUMNS / LANES];
    for (int v = 0; v * LANES < columns.count; v++) best[v] = splat(-INFINITY), places[v] = (vint){0};
    for (int32_t place = 0; place < s->lines.length; place++) {
        const float *row = in + place * stride;
        for (int v = 0; v * LANES < columns.count; v++) {
            vfloat x = signed_by(load_up_to(row + v * LANES, columns.count - v * LANES), sign);
            vint wins = ~(x <= best[v]) & (best[v] == best[v]);
            best[v] = choose(wins, x, best[v]), places[v] = (wins & place) | (~wins & places[v]);
        }
    }
    for (int64_t c = 0; s->out && c < columns.count; c += LANES)
        store_up_to(s->out + columns.out + c, signed_by(best[c / LANES], sign), columns.count - c);
    for (int64_t c = 0; s->indices && c < columns.count; c++) s->indices[columns.out + c] = ((int32_t *)places)[c];
}

static void find_extremes(const void *fields, bundle b, void *scratch) {
    (void)scratch;
    const extreme_step *s = fields;
    const int64_t length = s->lines.length;
    const int32_t sign = s->largest ? 0 : INT32_MIN;
    if (s->lines.in_stride != 1) {
        while (b.count > 0) {
            const bundle columns = next_columns(&b, COMPARED_COLUMNS);
            column_extremes(s, s->input + columns.in, s->lines.in_stride, columns, sign);
        }
        return;
    }
    while (length <= (s->indices ? LONGEST_TURNED : LONGEST_TURNED_ALONE) && b.out_gap == 1 &&
           b.count >= TURNED_LINES) {
        float turned[LONGEST_TURNED * TURNED_LINES];
        const bundle rows = next_lines(&b, TURNED_LINES);
        turn(turned, TURNED_LINES, s->input + rows.in, rows.in_gap, TURNED_LINES, length);
        column_extremes(s, turned, TURNED_LINES, rows, sign);
    }
    float *out = s->out;
    int64_t *indices = s->indices;
    const float *row = s->input + b.in;
    for (int64_t at = b.out; b.count > 0; b.count--, at += b.out_gap, row += b.in_gap) {
        float extreme = row_extreme(row, length, sign);
        int64_t place = indices ? indices[at] = place_in_row(row, length, extreme) : 0;
        /* Zeros of both signs are equal, and the value goes with the index. */
        if (out) out[at] = indices ? row[place] : extreme;
    }
}

static pte_status run_extreme(pte_run *run, const extreme_step *s) {
    visit_lines(run, &s->lines, find_extremes, s, together(&s->lines, COMPARED_COLUMNS), 3.0 / LANES);
    return PTE_OK;
}

DEFINE_STEP(extreme);
