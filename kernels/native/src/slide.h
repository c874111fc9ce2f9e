/* Sliding a window down channels-last images, for kernels that make one output row of floats at a time.
 *
 * An input that is quantized, or that a 1x1 convolution is yet to expand, is made into a ring of rows, each once.
 * A quantized output is encoded from one row. So those floats never leave the cache. */
#pragma once

#include "blocking.h"
#include "formats.h"

/* `rows` has the input row under each of the window's rows in `taps`; the others are in the padding.
 * `line` counts the output rows of all images. A volume's window has all its rows, one slice after another, and those
 * in the padding are zeros. */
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
INLINE int gives_up(const window *w) {
    return greatest(w->slices.taps, 1) * w->height * w->width > 256 && pte_is_stopped();
}

INLINE int has_ring(const slide_job *job) { return !job->from.is_float || job->expansion; }

typedef struct {
    /* For each row of the window. */
    const float **rows;
    /* The ring has `ring_rows` for each slice. */
    float *ring, *out_row, *zeros, *widened;
    int64_t ring_rows;
} slide_scratch;

INLINE slide_scratch lay_out_slide(const slide_job *job, pte_scratch *scratch) {
    const window *w = job->window;
    const int64_t pixel_bytes = times(job->channels, sizeof(float));
    slide_scratch pieces = {.ring_rows = least(times(w->height - 1, w->dilation_y) + 1, w->in_height)};
    const int64_t slices = slices_of(w).taps;
    pieces.rows = take(&scratch->own, times(slices, w->height), POINTER_BYTES);
    if (has_ring(job))
        pieces.ring = take(&scratch->own, times(times(slices, pieces.ring_rows), w->in_width), pixel_bytes);
    if (w->slices.taps) pieces.zeros = take(&scratch->own, w->in_width, pixel_bytes);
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

/* Finds the rows under one of the window's slices. Those of the image before `made` are in its ring already. */
INLINE void find_rows(const slide_job *job, const slide_scratch *pieces, int64_t image, int64_t slice, int64_t top,
                      span taps, int64_t made) {
    const window *w = job->window;
    const int64_t length = w->in_width * job->channels, base = image * w->in_height, ring_rows = pieces->ring_rows;
    const float **rows = pieces->rows + slice * w->height;
    if (!has_ring(job)) {
        for (int64_t tap = taps.first; tap < taps.end; tap++)
            rows[tap] = (const float *)job->in + (base + top + tap * w->dilation_y) * length;
        return;
    }
    float *ring = pieces->ring + slice * ring_rows * length;
    for (int64_t y = greatest(made, top); y < least(top + (w->height - 1) * w->dilation_y + 1, w->in_height); y++)
        make_row(job, ring + y % ring_rows * length, base + y, pieces->widened);
    for (int64_t tap = taps.first; tap < taps.end; tap++)
        rows[tap] = ring + (top + tap * w->dilation_y) % ring_rows * length;
}

static void slide_band(const void *work, int64_t task, void *scratch) {
    const slide_job *job = work;
    const window *w = job->window;
    const int64_t out_length = w->out_width * job->channels, slices = slices_of(w).taps;
    const int64_t end = least((task + 1) * job->band, output_images(w) * w->out_height);
    const slide_scratch pieces = lay_out_slide(job, SCRATCH(scratch, NULL));
    if (w->slices.taps) memset(pieces.zeros, 0, (size_t)(w->in_width * job->channels) * sizeof(float));

    for (int64_t line = task * job->band, made = 0; line < end && !pte_is_stopped(); line++) {
        const int64_t image = line / w->out_height, y = line % w->out_height, top = y * w->stride_y - w->pad_top;
        const span taps = taps_inside(top, w->height, w->dilation_y, w->in_height);
        const span all = {0, w->slices.taps * w->height};
        for (int64_t tap = 0; tap < all.end; tap++) pieces.rows[tap] = pieces.zeros;
        for (int64_t slice = 0; slice < slices; slice++) {
            const int64_t source = image_under(w, image, slice);
            if (source >= 0) find_rows(job, &pieces, source, slice, top, taps, y ? made : 0);
        }
        made = greatest(top + (w->height - 1) * w->dilation_y + 1, 0);
        float *out = job->to.is_float ? (float *)job->out + line * out_length : pieces.out_row;
        job->kernel(job->step, pieces.rows, all.end ? all : taps, line, out);
        if (!job->to.is_float) encode_run(job->to, (char *)job->out + line * out_length, out, out_length);
    }
}

/* A band of a volume first clears its row of zeros. */
enum { VOLUME_BAND = 4 };

/* An output takes `depth` multiply-adds, or the like. */
static void slide(pte_run *run, slide_job job, int64_t depth) {
    const window *w = job.window;
    int64_t lines = output_images(w) * w->out_height;
    /* Each band makes its first window again. */
    job.band = !has_ring(&job) ? (w->slices.taps ? VOLUME_BAND : 1) : greatest(divide_up(lines, run->threads), 1);
    double cost = (double)(lines * w->out_width * job.channels) * (double)depth / LANES;
    pte_parallel(run, slide_band, &job, divide_up(lines, job.band), cost);
}

/* For a step that has these fields. */
#define SLIDE_JOB(s, kernel, expansion)                                                                                \
    (slide_job) {                                                                                                      \
        s, kernel, &s->window, s->input, s->out, coder_of(&s->in_coding), coder_of(&s->out_coding), s->channels,       \
            expansion, 0                                                                                               \
    }
