/* 3x3 convolution by Winograd's F(4, 3): a 4x4 patch of outputs takes 36 multiplications a channel, not 144.
 * The pixels of a patch are as far apart as the taps, so the patches of a dilated window interleave.
 * In a volume, the window's slices are taps of the 36 products, so each slice of the input is transformed once.
 *
 * The transforms spread a NaN or an infinity over a patch, and can overflow where the convolution does not. So a patch
 * with a result that is not finite is computed again, directly. */
#include "../blocking.h"
#include "../narrow_tile.h"

/* float32 weights are transformed already, as [panel][36][slice][depth][PANEL]. Only a direct patch then reads
 * `filters`, which are [channels][depth][slice][3][3] of any strides. Sixteen bits could not hold a transform
 * accurately, so such weights are the filters, as [panel][slice][9][depth][PANEL], and each task transforms those that
 * it needs.
 *
 * A channel's filters are yet to be multiplied by its one of `factors`, which are [panel][PANEL]. `padding` is one
 * pixel of zeros. */
STEP(winograd, float *out, const float *input, weight_format format, const void *weights, OPTIONAL const float *filters,
     OPTIONAL int64_t filter_strides[5], const float *factors, const float *bias, const float *padding, int64_t depth,
     int64_t channels, window window, epilogue epilogue, void *workspace);

LIMIT(MAX_WINOGRAD_SLICES, 5);

enum { PATCH_BLOCK = 30 };

typedef struct {
    /* The transform of every 6x6 input patch, as [patch][36][depth] with `patch_stride` floats to a patch. */
    float *spectra;
    int64_t across, down, patch_stride;
    /* A thread's [36][PATCH_BLOCK][PANEL], and for 16-bit weights one row of their transform, [6][slice][depth][PANEL].
     */
    float *products, *transformed;
} winograd_scratch;

INLINE int64_t patches_along(int64_t size, int64_t dilation) {
    return size / (4 * dilation) * dilation + least(size % (4 * dilation), dilation);
}

INLINE winograd_scratch lay_out_winograd(const winograd_step *s, pte_scratch *scratch) {
    winograd_scratch pieces = {.across = patches_along(s->window.out_width, s->window.dilation_x),
                               .down = patches_along(s->window.out_height, s->window.dilation_y)};
    /* One cache line more, so that the patches of a tile do not all fall in one set of the cache. */
    pieces.patch_stride = times(36, s->depth) + CACHE_LINE / 4;
    int64_t patches = times(times(s->window.batch, slices_of(&s->window).size), times(pieces.across, pieces.down));
    pieces.spectra = take(&scratch->shared, times(patches, pieces.patch_stride), sizeof(float));
    pieces.products = take(&scratch->own, 36 * PATCH_BLOCK * scratch->tiles.panel, sizeof(float));
    if (s->format != FORMAT_float32)
        pieces.transformed = take(&scratch->own, times(slices_of(&s->window).taps, s->depth),
                                  6 * scratch->tiles.panel * (int64_t)sizeof(float));
    return pieces;
}

typedef struct {
    const winograd_step *step;
    winograd_scratch shared;
    blocking cut;
} winograd_job;

typedef struct {
    int64_t image, y, x;
} patch_corner;

INLINE patch_corner corner_of(const winograd_job *job, int64_t patch) {
    const window *w = &job->step->window;
    const int64_t line = patch / job->shared.across, row = line % job->shared.down, column = patch % job->shared.across;
    return (patch_corner){line / job->shared.down, 4 * row - 3 * (row % w->dilation_y),
                          4 * column - 3 * (column % w->dilation_x)};
}

/* The input's pixel at row `i` and column `j` of a 6x6 patch. Image -1 is padding. */
INLINE const float *pixel_of(const winograd_step *s, patch_corner at, int i, int j) {
    int64_t y = at.y - s->window.pad_top + i * s->window.dilation_y,
            x = at.x - s->window.pad_left + j * s->window.dilation_x;
    int inside = at.image >= 0 && y >= 0 && y < s->window.in_height && x >= 0 && x < s->window.in_width;
    return inside ? s->input + ((at.image * s->window.in_height + y) * s->window.in_width + x) * s->depth : s->padding;
}

/* The interpolation points are 0, 1, -1, 2, -2 and infinity. */
INLINE void transform_inputs(vfloat to[6], const vfloat d[6]) {
    vfloat even1 = multiply_add(d[2], splat(-4.0f), d[4]), odd1 = multiply_add(d[1], splat(-4.0f), d[3]);
    vfloat even2 = d[4] - d[2], odd2 = d[3] - d[1];
    to[0] = multiply_add(d[0] - d[2], splat(4.0f), even2);
    to[1] = even1 + odd1, to[2] = even1 - odd1;
    to[3] = multiply_add(odd2, splat(2.0f), even2), to[4] = multiply_add(odd2, splat(-2.0f), even2);
    to[5] = multiply_add(odd2, splat(-4.0f), d[5] - d[3]);
}

INLINE void transform_products(vfloat to[4], const vfloat m[6]) {
    vfloat sum1 = m[1] + m[2], difference1 = m[1] - m[2], sum2 = m[3] + m[4], difference2 = m[3] - m[4];
    to[0] = m[0] + sum1 + sum2;
    to[1] = multiply_add(difference2, splat(2.0f), difference1);
    to[2] = multiply_add(sum2, splat(4.0f), sum1);
    to[3] = multiply_add(difference2, splat(8.0f), difference1) + m[5];
}

INLINE void transform_channels(float *out, const float *const pixels[36], int64_t depth, int64_t channel,
                               int64_t count) {
    vfloat halfway[6][6], line[6], result[6];
    UNROLL
    for (int j = 0; j < 6; j++) {
        UNROLL
        for (int i = 0; i < 6; i++) line[i] = load_up_to(pixels[i * 6 + j] + channel, count);
        transform_inputs(result, line);
        UNROLL
        for (int i = 0; i < 6; i++) halfway[i][j] = result[i];
    }
    UNROLL
    for (int i = 0; i < 6; i++) {
        transform_inputs(result, halfway[i]);
        UNROLL
        for (int j = 0; j < 6; j++) store_up_to(out + (i * 6 + j) * depth + channel, result[j], count);
    }
}

static void transform_patch(const void *work, int64_t patch, void *scratch) {
    (void)scratch;
    const winograd_job *job = work;
    const winograd_step *s = job->step;
    const int64_t depth = s->depth;
    patch_corner at = corner_of(job, patch);
    const float *pixels[36];
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < 6; j++) pixels[i * 6 + j] = pixel_of(s, at, i, j);
    float *out = job->shared.spectra + patch * job->shared.patch_stride;
    int64_t channel = 0;
    for (; channel + LANES <= depth; channel += LANES) transform_channels(out, pixels, depth, channel, LANES);
    if (channel < depth) transform_channels(out, pixels, depth, channel, depth - channel);
}

/* Where one vector of a patch's channels goes, and the epilogue on the way. */
typedef struct {
    vfloat bias, low, high;
    float *out;
    const float *residual;
    int64_t height, width, row_stride, pixel_stride, count;
} patch_output;

/* Of one side of a patch. */
INLINE int64_t pixels_within(int64_t distance, int64_t dilation) {
    return distance > 3 * dilation ? 4 : divide_up(distance, dilation);
}

INLINE patch_output output_of(const winograd_step *s, patch_corner at, int64_t channel) {
    int64_t corner = ((at.image * s->window.out_height + at.y) * s->window.out_width + at.x) * s->channels + channel;
    return (patch_output){.bias = load(s->bias + channel),
                          .low = splat(s->epilogue.low),
                          .high = splat(s->epilogue.high),
                          .out = s->out + corner,
                          .residual = optional_at(s->epilogue.residual, corner),
                          .height = pixels_within(s->window.out_height - at.y, s->window.dilation_y),
                          .width = pixels_within(s->window.out_width - at.x, s->window.dilation_x),
                          .row_stride = s->window.dilation_y * s->window.out_width * s->channels,
                          .pixel_stride = s->window.dilation_x * s->channels,
                          .count = s->channels - channel};
}

INLINE void write_pixel(const patch_output *to, int64_t i, int64_t j, vfloat sum) {
    int64_t offset = i * to->row_stride + j * to->pixel_stride;
    vfloat x = to->residual ? sum + to->bias + load_up_to(to->residual + offset, to->count) : sum + to->bias;
    store_up_to(to->out + offset, at_most(at_least(x, to->low), to->high), to->count);
}

/* One vector of channels of one patch, from its 36 products, which are `stride` floats apart. Returns the total of
 * its results before the epilogue, which is finite only if they all are. */
static vfloat write_patch(const winograd_step *s, patch_corner at, const float *products, int64_t stride,
                          int64_t channel) {
    vfloat halfway[4][6], line[6], result[4], total = splat(0.0f);
    UNROLL
    for (int j = 0; j < 6; j++) {
        UNROLL
        for (int i = 0; i < 6; i++) line[i] = load(products + (i * 6 + j) * stride);
        transform_products(result, line);
        UNROLL
        for (int i = 0; i < 4; i++) halfway[i][j] = result[i];
    }
    const patch_output to = output_of(s, at, channel);
    for (int64_t i = 0; i < to.height; i++) {
        transform_products(result, halfway[i]);
        total += (result[0] + result[1]) + (result[2] + result[3]);
        UNROLL
        for (int j = 0; j < 4; j++)
            if (j < to.width) write_pixel(&to, i, j, result[j]);
    }
    return total;
}

/* Row `k` of one tap's panel of 16-bit filters. Each slice has nine taps. */
INLINE const char *filter_row(const winograd_step *s, int64_t panel, int tap, int64_t k) {
    return (const char *)s->weights +
           ((panel * slices_of(&s->window).taps * 9 + tap) * s->depth + k) * row_bytes_of(FORMAT_float16);
}

/* Row `i` of the 6x6 transform of a slice of a panel's filters, to which their rows `first` to `last` contribute. */
INLINE void transform_filters_as(weight_format format, const winograd_step *s, float *to, int64_t panel, int slice,
                                 int i, int first, int last) {
    /* Down a filter, each row has its factors. Across it, the same are written out. */
    static const float down[6][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 24}};
    const int64_t depth = s->depth, matrix = slices_of(&s->window).taps * depth * PANEL,
                  row_bytes = row_bytes_of(format);
    vfloat factors[TILE_VECTORS][3];
    for (int v = 0; v < TILE_VECTORS; v++)
        for (int y = 0; y < 3; y++)
            factors[v][y] = load(s->factors + panel * PANEL + v * LANES) * (down[i][y] / (24 * 24));
    const char *row = filter_row(s, panel, 9 * slice, 0);
    for (int64_t k = 0; k < depth; k++, row += row_bytes, to += PANEL) {
        UNROLL
        for (int v = 0; v < TILE_VECTORS; v++) {
            vfloat g[3];
            UNROLL
            for (int x = 0; x < 3; x++) {
                UNROLL
                for (int y = first; y <= last; y++) {
                    vfloat weight = widened_vector(format, row + (y * 3 + x) * depth * row_bytes, v, NULL);
                    g[x] = y == first ? weight * factors[v][y] : multiply_add(weight, factors[v][y], g[x]);
                }
            }
            vfloat even1 = (g[0] + g[2]) * -4.0f, even2 = multiply_add(g[2], splat(4.0f), g[0]);
            vfloat across[6] = {g[0] * 6.0f,
                                multiply_add(g[1], splat(-4.0f), even1),
                                multiply_add(g[1], splat(4.0f), even1),
                                multiply_add(g[1], splat(2.0f), even2),
                                multiply_add(g[1], splat(-2.0f), even2),
                                g[2] * 24.0f};
            UNROLL
            for (int j = 0; j < 6; j++) store(to + j * matrix + v * LANES, across[j]);
        }
    }
}

INLINE void transform_filter_row(weight_format format, const winograd_step *s, float *to, int64_t panel, int i) {
    for (int slice = 0; slice < slices_of(&s->window).taps; slice++, to += s->depth * PANEL)
        if (i == 0) transform_filters_as(format, s, to, panel, slice, i, 0, 0);
        else if (i == 5) transform_filters_as(format, s, to, panel, slice, i, 2, 2);
        else transform_filters_as(format, s, to, panel, slice, i, 0, 2);
}

/* The [slice][depth][PANEL] weights of one of the 36 points, which are asked for in order. */
static NOINLINE const float *weights_at(const winograd_step *s, float *transformed, int64_t panel, int point) {
    const int64_t matrix = slices_of(&s->window).taps * s->depth * PANEL;
    if (s->format == FORMAT_float32) return (const float *)s->weights + (panel * 36 + point) * matrix;
    if (point % 6 == 0 && s->format == FORMAT_float16)
        transform_filter_row(FORMAT_float16, s, transformed, panel, point / 6);
    else if (point % 6 == 0) transform_filter_row(FORMAT_bfloat16, s, transformed, panel, point / 6);
    return transformed + point % 6 * matrix;
}

/* `depth` rows of one tap's panel, after `skipped`. */
static void pack_tap(const winograd_step *s, float *packed, int64_t panel, int tap, int64_t skipped, int64_t depth) {
    const int64_t *strides = s->filter_strides, channel = panel * PANEL;
    int64_t first = channel * strides[0] + skipped * strides[1] + tap / 9 * strides[2] + tap / 3 % 3 * strides[3] +
                    tap % 3 * strides[4];
    if (s->format == FORMAT_float32)
        pack_panel(packed, s->filters + first, depth, s->channels - channel, strides[1], strides[0]);
    else
        for (int64_t at = 0; at < depth * PANEL; at += LANES)
            store(packed + at, widened_vector(s->format, filter_row(s, panel, tap, skipped + at / PANEL),
                                              (int)(at % PANEL / LANES), NULL));
    for (int64_t at = 0; at < depth * PANEL; at += LANES)
        store(packed + at, load(packed + at) * load(s->factors + channel + at % PANEL));
}

/* One panel of some patches, with no transform. The scratch holds their 16 sums each, and then a slice of a tap. */
static NOINLINE void convolve_directly(const winograd_step *s, const patch_corner *corners, int64_t patches,
                                       int64_t panel, int64_t columns, float *scratch) {
    enum { PIXELS = 16, SLICE_DEPTH = (36 - PIXELS) * PATCH_BLOCK };
    float *sums = scratch, *packed = scratch + PIXELS * PATCH_BLOCK * PANEL;
    memset(sums, 0, (size_t)patches * PIXELS * PANEL * sizeof(float));
    for (int tap = 0; tap < taps_in(&s->window); tap++)
        for (int64_t skipped = 0; skipped < s->depth; skipped += SLICE_DEPTH) {
            int64_t depth = least(s->depth - skipped, SLICE_DEPTH);
            pack_tap(s, packed, panel, tap, skipped, depth);
            for (int64_t p = 0; p < patches; p++) {
                const void *left[PIXELS];
                const patch_corner at = {image_under(&s->window, corners[p].image, tap / 9), corners[p].y,
                                         corners[p].x};
                for (int k = 0; k < PIXELS; k++) left[k] = pixel_of(s, at, k / 4 + tap / 3 % 3, k % 4 + tap % 3);
                tile t = plain_tile(left, depth, packed, sums + p * PIXELS * PANEL, PANEL, columns);
                t.skipped = skipped, t.residual = t.out;
                multiply_panel(float_tiles, t, PIXELS, 0);
            }
        }
    for (int64_t p = 0; p < patches; p++)
        for (int64_t column = 0; column < columns; column += LANES) {
            const patch_output to = output_of(s, corners[p], panel * PANEL + column);
            for (int64_t i = 0; i < to.height; i++)
                for (int64_t j = 0; j < to.width; j++)
                    write_pixel(&to, i, j, load(sums + (p * PIXELS + i * 4 + j) * PANEL + column));
        }
}

static void multiply_patches(const void *work, int64_t task, void *scratch) {
    const winograd_job *job = work;
    const winograd_step *s = job->step;
    block b = block_at(&job->cut, task);
    const int64_t slices = slices_of(&s->window).taps, image_patches = job->shared.across * job->shared.down;
    const int64_t patches = b.rows.end - b.rows.first, matrix = slices * s->depth * PANEL, stride = patches * PANEL;
    const winograd_scratch own = lay_out_winograd(s, SCRATCH(scratch, NULL));
    float *products = own.products;
    patch_corner corners[PATCH_BLOCK];
    const float *spectra[MAX_WINOGRAD_SLICES * PATCH_BLOCK];
    for (int64_t p = 0; p < patches; p++) {
        corners[p] = corner_of(job, b.rows.first + p);
        for (int64_t slice = 0; slice < slices; slice++) {
            const int64_t source = image_under(&s->window, corners[p].image, slice);
            const int64_t patch = b.rows.first + p + (source - corners[p].image) * image_patches;
            spectra[slice * patches + p] = source < 0 ? NULL : job->shared.spectra + patch * job->shared.patch_stride;
        }
    }
    for (int64_t panel = b.panels.first; panel < b.panels.end; panel++) {
        int64_t columns = round_up(least(s->channels - panel * PANEL, PANEL), LANES);
        for (int point = 0; point < 36; point++) {
            const void *left[MAX_WINOGRAD_SLICES * PATCH_BLOCK];
            for (int64_t p = 0; p < slices * patches; p++)
                left[p] = spectra[p] ? spectra[p] + point * s->depth : s->padding;
            const float *weights = weights_at(s, own.transformed, panel, point);
            tile t = plain_tile(left, s->depth, weights, products + point * stride, PANEL, columns);
            t.taps = slices, t.left_stride = patches;
            /* Meanwhile the next weights are fetched: the next point's, or a share of the next panel's filters. */
            const int64_t upcoming = own.transformed ? matrix / 2 : matrix * (int64_t)sizeof(float);
            t.ahead =
                own.transformed ? filter_row(s, panel + 1, 0, 0) + point * upcoming : (const char *)(weights + matrix);
            multiply_panel(float_tiles, t, patches, upcoming);
        }
        patch_corner failed[PATCH_BLOCK];
        int64_t failures = 0;
        for (int64_t p = 0; p < patches; p++) {
            vfloat total = splat(0.0f);
            for (int64_t column = 0; column < columns; column += LANES)
                total += write_patch(s, corners[p], products + p * PANEL + column, stride, panel * PANEL + column);
            if (!isfinite(lane_sum(total))) failed[failures++] = corners[p];
        }
        if (failures) convolve_directly(s, failed, failures, panel, columns, products);
    }
}

static pte_status run_winograd(pte_run *run, const winograd_step *s) {
    winograd_job job = {.step = s, .shared = lay_out_winograd(s, SCRATCH(NULL, s->workspace))};
    const window_axis slices = slices_of(&s->window);
    const int64_t slice_patches = s->window.batch * job.shared.across * job.shared.down, depth = slices.taps * s->depth;
    const int64_t patches = slice_patches * slices.count, input_patches = slice_patches * slices.size;
    if (patches == 0) return PTE_OK;
    /* Each block transforms 16-bit filters again, so then threads share out the panels first. */
    const int64_t panels = divide_up(s->channels, PANEL);
    const span row_limits = {s->format == FORMAT_float32 ? MIN_BLOCK_ROWS
                                                         : fewest_rows(patches, panels, PATCH_BLOCK, run->threads),
                             PATCH_BLOCK};
    job.cut = cut_product(1, patches, panels, 36 * depth * 4, 36 * depth * PANEL * 4, row_limits, 0, run->threads);
    pte_parallel(run, transform_patch, &job, input_patches, (double)(input_patches * s->depth) * 100 / LANES);
    pte_parallel(run, multiply_patches, &job, blocks_in(&job.cut), product_cost(36 * patches * s->channels, depth));
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(winograd, lay_out_winograd);
