/* Convolution over channels-last images, with packed weights. A linear layer is one with a window of 1. */
#include "../blocking.h"
#include "../integer_tile.h"

/* Weights are [group][panel] of `panel_bytes` each; bias, scales and offsets are [group][panel][PANEL]. A tap reads
 * `depth` elements, and one in the padding reads them from `padding`. An output has `out_size` bytes. */
STEP(convolution, void *out, int64_t out_size, const void *input, OPTIONAL const row_range *ranges,
     weight_format format, const void *weights, OPTIONAL const float *bias, OPTIONAL const float *scales,
     OPTIONAL const float *offsets, OPTIONAL const void *padding, int64_t groups, int64_t depth, int64_t channels,
     int64_t pixel_bytes, int64_t group_bytes, int64_t panel_bytes, window window, epilogue epilogue);

enum { MAX_SLICE_DEPTH = 512 };

typedef struct {
    const convolution_step *step;
    blocking cut;
    /* A deep float product goes in slices, each added to the output, so that more rows and panels fit the cache. */
    int64_t slice_depth;
    int backwards;
} convolution_job;

/* A pointer for each tap and each row of a block. */
INLINE const void **lay_out_convolution(const convolution_step *s, pte_scratch *scratch) {
    return take(&scratch->own, times(s->window.height, s->window.width), MAX_BLOCK_ROWS * POINTER_BYTES);
}

static void find_taps(const convolution_step *s, const char *in, span rows, const void **taps) {
    const window *w = &s->window;
    int64_t count = rows.end - rows.first, x = rows.first % w->out_width, line = rows.first / w->out_width;
    int64_t y = line % w->out_height, image = line / w->out_height;
    for (int64_t row = 0, run; row < count; row += run, x = 0) {
        run = least(w->out_width - x, count - row);
        const void **tap = taps + row;
        for (int64_t i = 0; i < w->height; i++) {
            int64_t in_y = y * w->stride_y - w->pad_top + i * w->dilation_y;
            for (int64_t j = 0; j < w->width; j++, tap += count) {
                int64_t in_x = x * w->stride_x - w->pad_left + j * w->dilation_x, step = w->stride_x * s->pixel_bytes;
                span inside =
                    in_y >= 0 && in_y < w->in_height ? taps_inside(in_x, run, w->stride_x, w->in_width) : (span){0, 0};
                int64_t offset = ((image * w->in_height + in_y) * w->in_width + in_x) * s->pixel_bytes;
                if (inside.end - inside.first < run)
                    for (int64_t p = 0; p < run; p++) tap[p] = s->padding;
                for (int64_t p = inside.first; p < inside.end; p++) tap[p] = in + offset + p * step;
            }
        }
        if (++y == w->out_height) y = 0, image++;
    }
}

static void convolve_slice(const convolution_job *job, block b, const void *const *taps, int64_t skipped) {
    const convolution_step *s = job->step;
    int64_t rows = b.rows.end - b.rows.first, depth = least(job->slice_depth, s->depth - skipped);
    int64_t stride = s->groups * s->channels, corner = b.rows.first * stride + b.matrix * s->channels;
    int64_t slice_bytes = depth == s->depth ? s->panel_bytes : depth * PANEL * 4;
    tile t = plain_tile(taps, depth, NULL, NULL, stride, 0);
    t.taps = s->window.height * s->window.width, t.left_stride = rows, t.skipped = skipped;
    t.out_size = s->out_size, t.fetches_output = s->out_size == 4 && rows > FEW_ROWS;
    if (skipped + depth == s->depth) t.low = s->epilogue.low, t.high = s->epilogue.high;
    const tile_kernel *tiles = s->format == FORMAT_float32 ? float_tiles
                               : s->format == FORMAT_int8  ? int8_tiles
                                                           : int4_tiles;
    for (int64_t turn = b.panels.first; turn < b.panels.end; turn++) {
        int64_t panel = job->backwards ? b.panels.first + b.panels.end - 1 - turn : turn;
        int64_t packed = b.matrix * job->cut.panels + panel, column = panel * PANEL;
        const char *weights = (const char *)s->weights + packed * s->panel_bytes + skipped * PANEL * 4;
        t.left = taps, t.ranges = s->ranges ? s->ranges + b.rows.first : NULL;
        t.panel = weights, t.columns = least(s->channels - column, PANEL);
        t.out = (char *)s->out + (corner + column) * s->out_size;
        t.bias = skipped ? NULL : optional_at(s->bias, packed * PANEL);
        t.residual = optional_at(skipped ? s->out : s->epilogue.residual, corner + column);
        t.scales = optional_at(s->scales, packed * PANEL);
        t.offsets = optional_at(s->offsets, packed * PANEL);

        int64_t next = job->backwards ? panel - 1 : panel + 1, ahead = (next - panel) * s->panel_bytes;
        if (turn + 1 == b.panels.end && skipped + depth < s->depth)
            next = b.panels.first, ahead = (next - panel) * s->panel_bytes + slice_bytes;
        int has_next = next >= 0 && next < job->cut.panels;
        t.ahead = has_next ? weights + ahead : weights;
        multiply_rows(tiles, &t, rows, has_next ? slice_bytes : 0);
    }
}

static void convolve_block(const void *work, int64_t task, void *scratch) {
    const convolution_job *job = work;
    const convolution_step *s = job->step;
    block b = block_at(&job->cut, task);
    const void **taps = lay_out_convolution(s, SCRATCH(scratch, NULL));
    find_taps(s, (const char *)s->input + b.matrix * s->group_bytes, b.rows, taps);
    for (int64_t skipped = 0; skipped < s->depth; skipped += job->slice_depth) convolve_slice(job, b, taps, skipped);
    if (s->epilogue.activation == FUNCTION_identity) return;
    int64_t first = b.panels.first * PANEL, columns = least(b.panels.end * PANEL, s->channels) - first;
    for (int64_t row = b.rows.first; row < b.rows.end; row++) {
        float *out = (float *)s->out + (row * s->groups + b.matrix) * s->channels + first;
        activate(&s->epilogue, out, columns);
    }
}

static pte_status run_convolution(pte_run *run, const convolution_step *s) {
    const window *w = &s->window;
    int64_t rows = w->batch * w->out_height * w->out_width, depth = w->height * w->width * s->depth;
    if (rows == 0) return PTE_OK;
    /* Neighbouring windows overlap, so a row adds about a stride's worth of pixels. */
    int64_t row_bytes = least(w->height, w->stride_y + 1) * least(w->width, w->stride_x) * s->group_bytes;
    int64_t slices =
        s->format == FORMAT_float32 && depth == s->depth && rows > FEW_ROWS ? divide_up(depth, MAX_SLICE_DEPTH) : 1;
    convolution_job job = {.step = s, .slice_depth = slices > 1 ? round_up(divide_up(depth, slices), LANES) : s->depth};
    job.cut = cut_product(s->groups, rows, divide_up(s->channels, PANEL), row_bytes / slices, s->panel_bytes / slices,
                          MAX_BLOCK_ROWS, slices > 1, run->threads);
    /* A recurrent layer meets the same weights step after step. Going to and fro finds the last ones still cached. */
    if (rows <= FEW_ROWS && s->weights == run->last_weights) job.backwards = run->backwards ^= 1;
    else run->backwards = 0;
    run->last_weights = s->weights;
    double cost = product_cost(greatest(rows, TILE_ROWS) * s->groups * s->channels, depth);
    pte_parallel(run, convolve_block, &job, s->groups * blocks_in(&job.cut), cost);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(convolution, lay_out_convolution);
