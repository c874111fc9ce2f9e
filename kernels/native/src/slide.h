/* Sliding a window down channels-last images, for kernels that make one output row of floats at a time.
 *
 * An input that is quantized, or that a 1x1 convolution is yet to expand, is made into a ring of rows, each once.
 * A quantized output is encoded from one row. So those floats never leave the cache. */
#pragma once

#include "blocking.h"
#include "formats.h"

/* `rows` has the input row under each of the window's rows in `taps`; the others are in the padding.
 * `line` counts the output rows of all images. */
typedef void (*row_kernel)(const void *step, const float *const *rows, span taps, int64_t line, float *out);

/* A 1x1 convolution of a step's input, which takes floats and has no residual. Without one, the weights' depth is 0. */
STRUCT(expansion, packed_weights weights, epilogue epilogue);

typedef struct {
    const void *step;
    row_kernel kernel;
    const window *window;
    const void *in;
    void *out;
    coder from, to;
    int64_t channels;
    const expansion *expansion;
    int64_t band;
} slide_job;

/* Under a large window, one row of the output can take longer than a caller would wait. */
INLINE int gives_up(const window *w) { return w->height * w->width > 256 && pte_is_stopped(); }

INLINE int has_ring(const slide_job *job) { return !job->from.is_float || job->expansion; }

typedef struct {
    /* For each row of the window. */
    const float **rows;
    float *ring, *out_row, *widened;
    int64_t ring_rows;
} slide_scratch;

INLINE slide_scratch lay_out_slide(const slide_job *job, pte_scratch *scratch) {
    const window *w = job->window;
    const int64_t pixel_bytes = times(job->channels, sizeof(float));
    slide_scratch pieces = {.ring_rows = least(times(w->height - 1, w->dilation_y) + 1, w->in_height)};
    pieces.rows = take(&scratch->own, w->height, POINTER_BYTES);
    if (has_ring(job)) pieces.ring = take(&scratch->own, times(pieces.ring_rows, w->in_width), pixel_bytes);
    if (!job->to.is_float) pieces.out_row = take(&scratch->own, w->out_width, pixel_bytes);
    if (job->expansion)
        pieces.widened =
            take_widened(scratch, job->expansion->weights.format, w->in_width, job->expansion->weights.depth);
    return pieces;
}

static void make_row(const slide_job *job, float *row, int64_t y, float *widened) {
    const expansion *e = job->expansion;
    const int64_t width = job->window->in_width, channels = job->channels;
    if (!e) {
        decode_run(job->from, row, (const char *)job->in + y * width * channels, width * channels);
        return;
    }
    const struct pte_format *format = &formats[e->weights.format];
    const int64_t depth = e->weights.depth;
    for (int64_t x = 0; x < width; x += MAX_BLOCK_ROWS) {
        const void *pixels[MAX_BLOCK_ROWS];
        int64_t count = least(width - x, MAX_BLOCK_ROWS);
        for (int64_t p = 0; p < count; p++) pixels[p] = (const float *)job->in + (y * width + x + p) * depth;
        for (int64_t column = 0; column < channels; column += PANEL) {
            const char *panel = (const char *)e->weights.panels + column / PANEL * depth * format->block_bytes;
            tile t = plain_tile(pixels, depth, panel, row + x * channels + column, channels, channels - column);
            use_parameters(&t, &e->weights, column / PANEL);
            t.group_depth = e->weights.group_depth, t.widened = widened;
            t.low = e->epilogue.low, t.high = e->epilogue.high;
            multiply_packed(format, &t, count, 0);
        }
    }
    activate(&e->epilogue, row, width * channels);
}

static void slide_band(const void *work, int64_t task, void *scratch) {
    const slide_job *job = work;
    const window *w = job->window;
    const int64_t in_length = w->in_width * job->channels, out_length = w->out_width * job->channels;
    const slide_scratch pieces = lay_out_slide(job, SCRATCH(scratch, NULL));
    const int64_t ring_rows = pieces.ring_rows;
    const float **rows = pieces.rows;
    float *ring = pieces.ring, *out_row = pieces.out_row;

    int64_t made = 0;
    for (int64_t line = task * job->band; line < least((task + 1) * job->band, w->batch * w->out_height); line++) {
        if (pte_is_stopped()) return;
        int64_t image = line / w->out_height, top = line % w->out_height * w->stride_y - w->pad_top;
        int64_t base = image * w->in_height;
        if (has_ring(job)) {
            int64_t end = base + least(top + (w->height - 1) * w->dilation_y + 1, w->in_height);
            for (int64_t y = greatest(made, base + greatest(top, 0)); y < end; y++)
                make_row(job, ring + y % ring_rows * in_length, y, pieces.widened);
            made = end;
        }
        span taps = taps_inside(top, w->height, w->dilation_y, w->in_height);
        for (int64_t tap = taps.first; tap < taps.end; tap++) {
            int64_t y = base + top + tap * w->dilation_y;
            rows[tap] = has_ring(job) ? ring + y % ring_rows * in_length : (const float *)job->in + y * in_length;
        }
        job->kernel(job->step, rows, taps, line, job->to.is_float ? (float *)job->out + line * out_length : out_row);
        if (!job->to.is_float) encode_run(job->to, (char *)job->out + line * out_length, out_row, out_length);
    }
}

static void slide(pte_run *run, slide_job job) {
    const window *w = job.window;
    int64_t lines = w->batch * w->out_height;
    /* Each band makes its first window again. */
    job.band = !has_ring(&job) ? 1 : greatest(divide_up(lines, run->threads), 1);
    double cost = (double)(lines * w->out_width * job.channels) *
                  (double)(w->height * w->width + (job.expansion ? job.expansion->weights.depth : 0)) / LANES;
    pte_parallel(run, slide_band, &job, divide_up(lines, job.band), cost);
}

/* For a step that has these fields. */
#define SLIDE_JOB(s, kernel, expansion)                                                                                \
    (slide_job) {                                                                                                      \
        s, kernel, &s->window, s->input, s->out, coder_of(&s->in_coding), coder_of(&s->out_coding), s->channels,       \
            expansion, 0                                                                                               \
    }
