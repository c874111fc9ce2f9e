/* Resizing along one or two axes, where each pixel is a copy of one other: nearest, or padding from the inside. */
#include "../taps.h"

/* The channels are bytes, so the elements may have any type. */
STEP(pick_pixels, void *out, const void *input, resizing resizing, void *workspace);

typedef struct {
    const pick_pixels_step *step;
    tap_tables tables;
    resize_cut cut;
    /* Columns whose pixels are neighbours in the input too, as those inside a padding are. */
    span stretch;
} pick_job;

INLINE tap_tables lay_out_pick_pixels(const pick_pixels_step *s, pte_scratch *scratch) {
    return take_tables(scratch, &s->resizing);
}

static span longest_stretch(const tap *taps, int64_t count) {
    if (!taps) return (span){0, count};
    span longest = {0, 0};
    for (int64_t x = 0, first = 0; x < count; x++) {
        if (x > 0 && taps[x].position != taps[x - 1].position + 1) first = x;
        if (x + 1 - first > longest.end - longest.first) longest = (span){first, x + 1};
    }
    return longest;
}

INLINE void pick_each(char *out, const char *in, const tap *taps, span columns, int64_t bytes) {
    for (int64_t x = columns.first; x < columns.end; x++)
        memcpy(out + x * bytes, in + taps[x].position * bytes, (size_t)bytes);
}

/* A copy of a known size costs no call. */
static void pick_columns(char *out, const char *in, const tap *taps, span columns, int64_t bytes) {
    switch (bytes) {
    case 1: pick_each(out, in, taps, columns, 1); break;
    case 2: pick_each(out, in, taps, columns, 2); break;
    case 3: pick_each(out, in, taps, columns, 3); break;
    case 4: pick_each(out, in, taps, columns, 4); break;
    case 8: pick_each(out, in, taps, columns, 8); break;
    case 12: pick_each(out, in, taps, columns, 12); break;
    case 16: pick_each(out, in, taps, columns, 16); break;
    default: pick_each(out, in, taps, columns, bytes);
    }
}

static void pick_part(const void *work, int64_t task, void *scratch) {
    (void)scratch;
    const pick_job *job = work;
    const resizing *r = &job->step->resizing;
    const resize_part part = part_at(&job->cut, task);
    const tap *down = job->tables.down.taps, *across = job->tables.across.taps;
    const int64_t bytes = r->channels, row_bytes = r->across.count * bytes;
    const int64_t first = least(greatest(job->stretch.first, part.columns.first), part.columns.end);
    const int64_t end = greatest(least(job->stretch.end, part.columns.end), first);
    for (int64_t line = part.lines.first, last_row = -1; line < part.lines.end; line++) {
        int64_t row = down ? line / r->down.count * r->down.size + down[line % r->down.count].position : line;
        const char *in = (const char *)job->step->input + row * r->across.size * bytes;
        char *out = (char *)job->step->out + line * row_bytes, *start = out + part.columns.first * bytes;
        if (row == last_row) {
            memcpy(start, start - row_bytes, (size_t)((part.columns.end - part.columns.first) * bytes));
            continue;
        }
        pick_columns(out, in, across, (span){part.columns.first, first}, bytes);
        if (first < end)
            memcpy(out + first * bytes, in + (across ? across[first].position : first) * bytes,
                   (size_t)((end - first) * bytes));
        pick_columns(out, in, across, (span){end, part.columns.end}, bytes);
        last_row = row;
    }
}

static pte_status run_pick_pixels(pte_run *run, const pick_pixels_step *s) {
    resizing floats = s->resizing;
    const int64_t pixels = floats.batch * floats.down.count * floats.across.count;
    if (pixels * floats.channels == 0) return PTE_OK;
    floats.channels = divide_up(floats.channels, sizeof(float));
    pick_job job = {
        s, lay_out_pick_pixels(s, SCRATCH(NULL, s->workspace)), cut_resizing(&floats, run->threads), {0, 0}};
    pte_status status = fill_tables(run, &s->resizing, &job.tables);
    if (status != PTE_OK) return status;
    job.stretch = longest_stretch(job.tables.across.taps, floats.across.count);
    pte_parallel(run, pick_part, &job, parts_in(&job.cut), (double)pixels * (1 + (double)floats.channels / 4));
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(pick_pixels, lay_out_pick_pixels);
