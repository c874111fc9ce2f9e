/* Resizing along one or two axes, where each pixel is a weighted sum of others. */
#include "../taps.h"
#include "../vector.h"

STEP(resize, float *out, const float *input, resizing resizing, void *workspace);

/* No filter's `usual_taps` are more. */
enum { MAX_KEPT_ROWS = 8 };

typedef struct {
    tap_tables tables;
    /* A thread's own: rows that have been resized across, or else one that is yet to be. */
    float *rows;
    int64_t kept_rows, row_length;
} resize_scratch;

INLINE resize_scratch lay_out_resize(const resize_step *s, pte_scratch *scratch) {
    const resizing *r = &s->resizing;
    resize_scratch pieces = {take_tables(scratch, r), NULL, usual_taps(&r->down), 0};
    if (r->down.filter == FILTER_none || r->across.filter == FILTER_none) return pieces;
    pieces.row_length = least(times(r->across.count, r->channels), greatest(STRIP_ELEMENTS, r->channels));
    int64_t floats = greatest(times(pieces.kept_rows, pieces.row_length), times(r->across.size, r->channels));
    pieces.rows = take(&scratch->own, floats, sizeof(float));
    return pieces;
}

typedef struct {
    const resize_step *step;
    tap_tables tables;
    resize_cut cut;
} resize_job;

/* `vectors` vectors of the sum of runs that start `stride` floats apart. Only a lone vector may have a lower `count`.
 */
INLINE void mix_vectors(float *out, const float *in, int64_t stride, const tap *taps, int64_t tap_count, int vectors,
                        int64_t count) {
    vfloat sums[4];
    UNROLL
    for (int v = 0; v < vectors; v++) sums[v] = splat(-0.0f);
    for (int64_t t = 0; t < tap_count; t++) {
        const float *from = in + taps[t].position * stride;
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = multiply_add(load_up_to(from + v * LANES, count), splat(taps[t].weight), sums[v]);
    }
    UNROLL
    for (int v = 0; v < vectors; v++) store_up_to(out + v * LANES, sums[v], count);
}

/* `length` is at least LANES. The last vector overlaps the one before it. */
INLINE void mix_long_runs(float *out, const float *in, int64_t stride, const tap *taps, int64_t tap_count,
                          int64_t length) {
    int64_t i = 0;
    for (; i + 4 * LANES <= length; i += 4 * LANES) mix_vectors(out + i, in + i, stride, taps, tap_count, 4, LANES);
    for (; i < length; i += LANES) {
        int64_t at = least(i, length - LANES);
        mix_vectors(out + at, in + at, stride, taps, tap_count, 1, LANES);
    }
}

static NOINLINE void mix_runs(float *out, const float *in, int64_t stride, const tap *taps, int64_t tap_count,
                              int64_t length) {
    if (length < LANES) mix_vectors(out, in, stride, taps, tap_count, 1, length);
    else if (tap_count == 2) mix_long_runs(out, in, stride, (const tap[]){taps[0], taps[1]}, 2, length);
    else mix_long_runs(out, in, stride, taps, tap_count, length);
}

INLINE void mix_floats(float *out, const float *in, const tap *taps, int64_t tap_count) {
    float sum = tap_count ? in[taps[0].position] * taps[0].weight : 0;
    for (int64_t t = 1; t < tap_count; t++) sum += in[taps[t].position] * taps[t].weight;
    *out = sum;
}

/* It reads and writes up to three floats past the pixels. */
INLINE void mix_quads(float *out, const float *in, int64_t channels, const tap *taps, int64_t tap_count) {
    for (int64_t c = 0; c < channels; c += 4) {
        quad sum = -(quad){0}, x;
        for (int64_t t = 0; t < tap_count; t++) {
            memcpy(&x, in + taps[t].position * channels + c, sizeof x);
            sum += x * taps[t].weight;
        }
        memcpy(out + c, &sum, sizeof sum);
    }
}

INLINE int has_room_for_quads(const resizing *r, const tap *taps, int64_t tap_count, int is_last) {
    if (r->channels % 4 == 0) return 1;
    for (int64_t t = 0; t < tap_count; t++) is_last |= taps[t].position == r->across.size - 1;
    return !is_last;
}

/* `known` is the number of every pixel's taps, or 0. */
INLINE void mix_pixels(const resize_job *job, float *out, const float *in, span columns, int known) {
    const resizing *r = &job->step->resizing;
    const int64_t channels = r->channels, *starts = job->tables.across.starts;
    const tap *taps = job->tables.across.taps + starts[columns.first];
    int64_t count = known;
#define EACH_PIXEL                                                                                                     \
    for (int64_t x = columns.first; x < columns.end && (count = known ? known : starts[x + 1] - starts[x], 1);         \
         x++, out += channels, taps += count)
    if (channels == 1) {
        EACH_PIXEL mix_floats(out, in, taps, count);
    } else if (channels < LANES) {
        EACH_PIXEL {
            if (has_room_for_quads(r, taps, count, x + 1 == columns.end)) mix_quads(out, in, channels, taps, count);
            else mix_runs(out, in, channels, taps, count, channels);
        }
    } else {
        EACH_PIXEL mix_long_runs(out, in, channels, taps, count, channels);
    }
#undef EACH_PIXEL
}

/* Some columns of a row, of which `out` is the first. */
static NOINLINE void resize_across(const resize_job *job, float *out, const float *in, span columns) {
    const tap_table *table = &job->tables.across;
    const int64_t count = job->step->resizing.across.count;
    const int is_regular = table->starts[count] == count * table->widest;
    if (is_regular && table->widest == 2) mix_pixels(job, out, in, columns, 2);
    else if (is_regular && table->widest == 4) mix_pixels(job, out, in, columns, 4);
    else mix_pixels(job, out, in, columns, 0);
}

/* The slot that holds a row, or else one whose row no tap of this line needs. */
INLINE int64_t slot_for(const int64_t *held, int64_t slots, int64_t row, int64_t first_row, const tap *taps,
                        int64_t tap_count) {
    int64_t spare = 0;
    for (int64_t slot = 0; slot < slots; slot++) {
        if (held[slot] == row) return slot;
        int is_needed = 0;
        for (int64_t t = 0; t < tap_count; t++) is_needed |= held[slot] == first_row + taps[t].position;
        if (!is_needed) spare = slot;
    }
    return spare;
}

/* Mixing whole rows is the cheap half, so it is done at the larger height. */
INLINE int is_across_first(const resizing *r, const tap_tables *tables) {
    return r->down.count > r->down.size && tables->down.widest <= usual_taps(&r->down);
}

static void resize_part_of(const void *work, int64_t task, void *scratch) {
    const resize_job *job = work;
    const resizing *r = &job->step->resizing;
    const resize_scratch pieces = lay_out_resize(job->step, SCRATCH(scratch, NULL));
    const resize_part part = part_at(&job->cut, task);
    const int64_t in_length = r->across.size * r->channels, out_length = r->across.count * r->channels;
    const int64_t offset = part.columns.first * r->channels, length = part.columns.end * r->channels - offset;
    int64_t held[MAX_KEPT_ROWS];
    for (int slot = 0; slot < MAX_KEPT_ROWS; slot++) held[slot] = -1;
    for (int64_t line = part.lines.first; line < part.lines.end && !pte_is_stopped(); line++) {
        float *out = job->step->out + line * out_length + offset;
        if (r->down.filter == FILTER_none) {
            resize_across(job, out, job->step->input + line * in_length, part.columns);
            continue;
        }
        const int64_t *starts = job->tables.down.starts + line % r->down.count, tap_count = starts[1] - starts[0];
        const int64_t first_row = line / r->down.count * r->down.size;
        const tap *taps = job->tables.down.taps + starts[0];
        const float *image = job->step->input + first_row * in_length;
        if (r->across.filter == FILTER_none) {
            mix_runs(out, image + offset, in_length, taps, tap_count, length);
        } else if (is_across_first(r, &job->tables)) {
            tap slots[MAX_KEPT_ROWS];
            for (int64_t t = 0; t < tap_count; t++) {
                int64_t row = first_row + taps[t].position;
                int64_t slot = slot_for(held, pieces.kept_rows, row, first_row, taps, tap_count);
                if (held[slot] != row)
                    resize_across(job, pieces.rows + slot * length, job->step->input + row * in_length, part.columns);
                held[slot] = row, slots[t] = (tap){(int32_t)slot, taps[t].weight};
            }
            mix_runs(out, pieces.rows, length, slots, tap_count, length);
        } else {
            mix_runs(pieces.rows, image, in_length, taps, tap_count, in_length);
            resize_across(job, out, pieces.rows, part.columns);
        }
    }
}

static pte_status run_resize(pte_run *run, const resize_step *s) {
    const resizing *r = &s->resizing;
    const int64_t pixels = r->batch * r->down.count * r->across.count;
    if (pixels * r->channels == 0) return PTE_OK;
    resize_job job = {s, lay_out_resize(s, SCRATCH(NULL, s->workspace)).tables, cut_resizing(r, run->threads)};
    pte_status status = fill_tables(run, r, &job.tables);
    if (status != PTE_OK) return status;
    if (r->down.filter != FILTER_none && r->across.filter != FILTER_none && !is_across_first(r, &job.tables))
        job.cut.strip = job.cut.columns, job.cut.band = 1;
    double down =
        (double)(r->batch * r->down.count) * (double)(greatest(r->across.size, r->across.count) * r->channels);
    double across = (double)pixels * (double)divide_up(r->channels, LANES) * (double)job.tables.across.widest;
    pte_parallel(run, resize_part_of, &job, parts_in(&job.cut), down * (double)job.tables.down.widest / LANES + across);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(resize, lay_out_resize);
