/* Convolution over channels-last images or volumes, with packed weights. A linear layer has a window of 1. */
#include "../blocking.h"
#include "../formats.h"

/* A tap reads `weights.depth` elements, and one in the padding reads them from `padding`. An output has `out_size`
 * bytes. */
STEP(convolution, void *out, int64_t out_size, const void *input, OPTIONAL const row_range *ranges,
     packed_weights weights, OPTIONAL const void *padding, int64_t groups, int64_t channels, int64_t pixel_bytes,
     int64_t group_bytes, window window, epilogue epilogue);

enum { MAX_SLICE_DEPTH = 512, MIN_STREAMED_BYTES = 48 * 1024 };

typedef struct {
    const convolution_step *step;
    const struct pte_format *format;
    int64_t taps, panel_bytes;
    blocking cut;
    /* A deep float product goes in slices, each added to the output, so that more rows and panels fit the cache. A
     * slice is some of the taps, or part of the only one. */
    int64_t slice_taps, slice_depth;
    int backwards, is_streamed;
} convolution_job;

/* Each block widens the panels that it meets. At 64 rows to a block, that took a twentieth of the time. */
INLINE int64_t most_rows(const struct pte_format *format) {
    return format->widen ? 2 * MAX_BLOCK_ROWS : MAX_BLOCK_ROWS;
}

typedef struct {
    /* A pointer for each tap and each row of a block. */
    const void **taps;
    /* A slice of one panel. */
    float *widened;
} convolution_scratch;

INLINE convolution_scratch lay_out_convolution(const convolution_step *s, pte_scratch *scratch) {
    const window *w = &s->window;
    const int64_t taps = taps_in(w), rows = times(output_images(w), times(w->out_height, w->out_width));
    convolution_scratch pieces = {
        .taps = take(&scratch->own, taps, most_rows(&formats[s->weights.format]) * POINTER_BYTES)};
    const int64_t depth = taps == 1 ? least(s->weights.depth, MAX_SLICE_DEPTH) : times(taps, s->weights.depth);
    pieces.widened = take_widened(scratch, s->weights.format, rows, depth);
    return pieces;
}

/* For one of the window's slices. */
static void find_taps(const convolution_step *s, const char *in, span rows, int64_t slice, const void **taps) {
    const window *w = &s->window;
    int64_t count = rows.end - rows.first, x = rows.first % w->out_width, line = rows.first / w->out_width;
    int64_t y = line % w->out_height, image = line / w->out_height;
    for (int64_t row = 0, run; row < count; row += run, x = 0) {
        run = least(w->out_width - x, count - row);
        const int64_t source = image_under(w, image, slice);
        const void **tap = taps + slice * w->height * w->width * count + row;
        for (int64_t i = 0; i < w->height; i++) {
            int64_t in_y = y * w->stride_y - w->pad_top + i * w->dilation_y;
            const int has_row = source >= 0 && in_y >= 0 && in_y < w->in_height;
            for (int64_t j = 0; j < w->width; j++, tap += count) {
                int64_t in_x = x * w->stride_x - w->pad_left + j * w->dilation_x, step = w->stride_x * s->pixel_bytes;
                span inside = has_row ? taps_inside(in_x, run, w->stride_x, w->in_width) : (span){0, 0};
                int64_t offset = ((source * w->in_height + in_y) * w->in_width + in_x) * s->pixel_bytes;
                if (inside.end - inside.first < run)
                    for (int64_t p = 0; p < run; p++) tap[p] = s->padding;
                for (int64_t p = inside.first; p < inside.end; p++) tap[p] = in + offset + p * step;
            }
        }
        if (++y == w->out_height) y = 0, image++;
    }
}

static void convolve_slice(const convolution_job *job, block b, const convolution_scratch *pieces, int64_t first_tap,
                           int64_t skipped) {
    const convolution_step *s = job->step;
    const int64_t taps = least(job->slice_taps, job->taps - first_tap), done = first_tap * s->weights.depth + skipped;
    int64_t rows = b.rows.end - b.rows.first, depth = least(job->slice_depth, s->weights.depth - skipped);
    int64_t stride = s->groups * s->channels, corner = b.rows.first * stride + b.matrix * s->channels;
    const int is_last = done + taps * depth == job->taps * s->weights.depth;
    int64_t slice_bytes = is_last && !done ? job->panel_bytes : taps * depth * job->format->block_bytes;
    tile t = plain_tile(NULL, depth, NULL, NULL, stride, 0);
    t.taps = taps, t.left_stride = rows, t.skipped = skipped, t.padding = s->padding;
    t.out_size = s->out_size, t.fetches_output = s->out_size == 4 && rows > FEW_ROWS;
    t.fetches_panel = job->is_streamed;
    if (is_last) t.low = s->epilogue.low, t.high = s->epilogue.high;
    t.group_depth = s->weights.group_depth, t.widened = pieces->widened;
    for (int64_t turn = b.panels.first; turn < b.panels.end; turn++) {
        int64_t panel = job->backwards ? b.panels.first + b.panels.end - 1 - turn : turn;
        int64_t packed = b.matrix * job->cut.panels + panel, column = panel * PANEL;
        const char *weights =
            (const char *)s->weights.panels + packed * job->panel_bytes + done * job->format->block_bytes;
        t.left = pieces->taps + first_tap * rows, t.ranges = s->ranges ? s->ranges + b.rows.first : NULL;
        t.panel = weights, t.columns = least(s->channels - column, PANEL);
        t.out = (char *)s->out + (corner + column) * s->out_size;
        use_parameters(&t, &s->weights, packed);
        if (done) t.bias = NULL;
        t.residual = optional_at(done ? s->out : s->epilogue.residual, corner + column);

        int64_t next = job->backwards ? panel - 1 : panel + 1, ahead = (next - panel) * job->panel_bytes;
        if (turn + 1 == b.panels.end && !is_last)
            next = b.panels.first, ahead = (next - panel) * job->panel_bytes + slice_bytes;
        int has_next = next >= 0 && next < job->cut.panels;
        t.ahead = has_next ? weights + ahead : weights;
        multiply_packed(job->format, &t, rows, has_next ? slice_bytes : 0);
    }
}

static void convolve_block(const void *work, int64_t task, void *scratch) {
    const convolution_job *job = work;
    const convolution_step *s = job->step;
    block b = block_at(&job->cut, task);
    const convolution_scratch pieces = lay_out_convolution(s, SCRATCH(scratch, NULL));
    for (int64_t slice = 0; slice < slices_of(&s->window).taps; slice++)
        find_taps(s, (const char *)s->input + b.matrix * s->group_bytes, b.rows, slice, pieces.taps);
    for (int64_t tap = 0; tap < job->taps; tap += job->slice_taps)
        for (int64_t skipped = 0; skipped < s->weights.depth; skipped += job->slice_depth)
            convolve_slice(job, b, &pieces, tap, skipped);
    if (s->epilogue.activation == FUNCTION_identity) return;
    int64_t first = b.panels.first * PANEL, columns = least(b.panels.end * PANEL, s->channels) - first;
    for (int64_t row = b.rows.first; row < b.rows.end; row++) {
        float *out = (float *)s->out + (row * s->groups + b.matrix) * s->channels + first;
        activate(&s->epilogue, out, columns);
    }
}

static pte_status run_convolution(pte_run *run, const convolution_step *s) {
    const window *w = &s->window;
    int64_t rows = output_images(w) * w->out_height * w->out_width, depth = taps_in(w) * s->weights.depth;
    if (rows == 0) return PTE_OK;
    /* Neighbouring windows overlap, so a row adds about a stride's worth of pixels. */
    int64_t row_bytes =
        slices_of(w).taps * least(w->height, w->stride_y + 1) * least(w->width, w->stride_x) * s->group_bytes;
    const struct pte_format *format = &run->isa->formats[s->weights.format];
    convolution_job job = {.step = s,
                           .format = format,
                           .taps = taps_in(w),
                           .panel_bytes = depth / format->block_depth * format->block_bytes,
                           .slice_taps = taps_in(w),
                           .slice_depth = s->weights.depth};
    /* A few rows run straight through their weights. */
    if (format->takes_floats && rows > (format->widen ? MAX_NARROW_ROWS : MAX_STREAMED_ROWS) &&
        depth > MAX_SLICE_DEPTH) {
        if (job.taps == 1) job.slice_depth = round_up(divide_up(depth, divide_up(depth, MAX_SLICE_DEPTH)), LANES);
        else if (depth * PANEL * (int64_t)sizeof(float) > BLOCK_BYTES)
            job.slice_taps = divide_up(job.taps, divide_up(depth, MAX_SLICE_DEPTH));
    }
    const int64_t slices = depth ? divide_up(depth, job.slice_taps * job.slice_depth) : 1;
    const int64_t panels = divide_up(s->channels, PANEL);
    span row_limits = {MIN_BLOCK_ROWS, most_rows(format)};
    if (format->widen) {
        row_limits.first = fewest_rows(rows, s->groups * panels, row_limits.end, run->threads);
        /* Narrow panels leave more of the cache to the rows. */
        row_bytes /= 2;
    }
    job.cut = cut_product(s->groups, rows, panels, row_bytes / slices, job.panel_bytes / slices, row_limits, slices > 1,
                          run->threads);
    /* A recurrent layer meets the same weights step after step. Going to and fro finds the last ones still cached. */
    if (rows <= FEW_ROWS && s->weights.panels == run->last_weights) job.backwards = run->backwards ^= 1;
    else run->backwards = 0;
    job.is_streamed = rows <= MAX_STREAMED_ROWS && s->weights.panels != run->last_weights &&
                      panels * job.panel_bytes > MIN_STREAMED_BYTES;
    run->last_weights = s->weights.panels;
    double cost = product_cost(greatest(rows, TILE_ROWS) * s->groups * s->channels, depth);
    pte_parallel(run, convolve_block, &job, s->groups * blocks_in(&job.cut), cost);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(convolution, lay_out_convolution);
