/* Convolution over channels-last images, with packed weights. A linear layer is one with a window of 1.
 *
 * Weights are [group][panel] of `panel_bytes` each, in one of three formats; bias, scales and offsets are
 * [group][panel][PANEL]. A tap reads `depth` elements, and one in the padding reads them from `padding`.
 * Scratch: MAX_BLOCK_ROWS pointers for each tap. */
#include "../blocking.h"
#include "../integer_tile.h"

enum { MAX_SLICE_DEPTH = 512 };

typedef struct {
    const convolution_step *step;
    blocking cut;
    /* A deep float product goes in slices, each added to the output, so that more rows and panels fit the cache. */
    int64_t slice_depth;
    int backwards;
} convolution_job;

static void find_taps(const convolution_step *s, const char *in, span rows, const void **taps) {
    int64_t count = rows.end - rows.first, x = rows.first % s->out_width, line = rows.first / s->out_width;
    int64_t y = line % s->out_height, image = line / s->out_height;
    for (int64_t row = 0, run; row < count; row += run, x = 0) {
        run = least(s->out_width - x, count - row);
        const void **tap = taps + row;
        for (int64_t i = 0; i < s->window_height; i++) {
            int64_t in_y = y * s->stride_y - s->pad_top + i * s->dilation_y;
            for (int64_t j = 0; j < s->window_width; j++, tap += count) {
                int64_t in_x = x * s->stride_x - s->pad_left + j * s->dilation_x, step = s->stride_x * s->pixel_bytes;
                span inside =
                    in_y >= 0 && in_y < s->in_height ? taps_inside(in_x, run, s->stride_x, s->in_width) : (span){0, 0};
                int64_t offset = ((image * s->in_height + in_y) * s->in_width + in_x) * s->pixel_bytes;
                if (inside.end - inside.first < run)
                    for (int64_t p = 0; p < run; p++) tap[p] = pointer(s->padding);
                for (int64_t p = inside.first; p < inside.end; p++) tap[p] = in + offset + p * step;
            }
        }
        if (++y == s->out_height) y = 0, image++;
    }
}

static void convolve_slice(const convolution_job *job, block b, const void *const *taps, int64_t skipped) {
    const convolution_step *s = job->step;
    int64_t rows = b.rows.end - b.rows.first, depth = least(job->slice_depth, s->depth - skipped);
    int64_t stride = s->groups * s->channels, corner = b.rows.first * stride + b.matrix * s->channels;
    int64_t slice_bytes = depth == s->depth ? s->panel_bytes : depth * PANEL * 4;
    tile first = plain_tile(taps, depth, NULL, NULL, stride, 0);
    first.taps = s->window_height * s->window_width, first.left_stride = rows, first.skipped = skipped;
    first.out_size = s->out_size, first.fetches_output = s->out_size == 4 && rows > FEW_ROWS;
    first.ranges = (const row_range *)floats_at(s->ranges, 2 * b.rows.first);
    if (skipped + depth == s->depth) first.low = (float)real(s->low), first.high = (float)real(s->high);
    const tile_kernel *tiles = s->format == FORMAT_float32 ? float_tiles
                               : s->format == FORMAT_int8  ? int8_tiles
                                                           : int4_tiles;
    for (int64_t turn = b.panels.first; turn < b.panels.end; turn++) {
        int64_t panel = job->backwards ? b.panels.first + b.panels.end - 1 - turn : turn;
        int64_t packed = b.matrix * job->cut.panels + panel, column = panel * PANEL;
        const char *weights = (const char *)pointer(s->weights) + packed * s->panel_bytes + skipped * PANEL * 4;
        tile t = first;
        t.panel = weights, t.columns = least(s->channels - column, PANEL);
        t.out = (char *)pointer(s->out) + (corner + column) * s->out_size;
        t.bias = skipped ? NULL : floats_at(s->bias, packed * PANEL);
        t.residual = floats_at(skipped ? s->out : s->residual, corner + column);
        t.scales = floats_at(s->scales, packed * PANEL);
        t.offsets = floats_at(s->offsets, packed * PANEL);

        int64_t next = job->backwards ? panel - 1 : panel + 1, ahead = (next - panel) * s->panel_bytes;
        if (turn + 1 == b.panels.end && skipped + depth < s->depth)
            next = b.panels.first, ahead = (next - panel) * s->panel_bytes + slice_bytes;
        int has_next = next >= 0 && next < job->cut.panels;
        t.ahead = has_next ? weights + ahead : weights;
        multiply_panel(tiles, t, rows, has_next ? slice_bytes : 0);
    }
}

static void convolve_block(const void *work, int64_t task, void *scratch) {
    const convolution_job *job = work;
    const convolution_step *s = job->step;
    block b = block_at(&job->cut, task);
    find_taps(s, (const char *)pointer(s->input) + b.matrix * s->group_bytes, b.rows, scratch);
    for (int64_t skipped = 0; skipped < s->depth; skipped += job->slice_depth) convolve_slice(job, b, scratch, skipped);
    if (s->activation == FUNCTION_identity) return;
    int64_t first = b.panels.first * PANEL, columns = least(b.panels.end * PANEL, s->channels) - first;
    for (int64_t row = b.rows.first; row < b.rows.end; row++) {
        float *out = floats(s->out) + (row * s->groups + b.matrix) * s->channels + first;
        map_floats(s->activation, out, out, columns, 0, 0);
    }
}

static pte_status run_convolution(pte_run *run, const void *fields) {
    const convolution_step *s = fields;
    int64_t rows = s->batch * s->out_height * s->out_width, depth = s->window_height * s->window_width * s->depth;
    if (rows == 0) return PTE_OK;
    /* Neighbouring windows overlap, so a row adds about a stride's worth of pixels. */
    int64_t row_bytes = least(s->window_height, s->stride_y + 1) * least(s->window_width, s->stride_x) * s->group_bytes;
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
