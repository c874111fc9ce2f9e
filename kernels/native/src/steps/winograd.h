/* 3x3 convolution by Winograd's F(4, 3): a 4x4 patch of outputs takes 36 multiplications a channel, not 144.
 *
 * `spectra` gets the transform of every 6x6 input patch, as [patch][36][depth] with `patch_stride` floats to a patch.
 * Weights are [panel][36][depth][PANEL]. Scratch: [36][PATCH_BLOCK][PANEL] floats. */
#include "../blocking.h"
#include "../tile.h"

typedef struct {
    const winograd_step *step;
    int64_t across, down;
    blocking cut;
} winograd_job;

typedef struct {
    int64_t image, y, x;
} patch_corner;

INLINE patch_corner corner_of(const winograd_job *job, int64_t patch) {
    int64_t line = patch / job->across;
    return (patch_corner){line / job->down, line % job->down * 4, patch % job->across * 4};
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
        for (int j = 0; j < 6; j++) {
            int64_t y = at.y - s->pad_top + i, x = at.x - s->pad_left + j;
            int inside = y >= 0 && y < s->in_height && x >= 0 && x < s->in_width;
            pixels[i * 6 + j] = inside ? floats(s->input) + ((at.image * s->in_height + y) * s->in_width + x) * depth
                                       : floats(s->padding);
        }
    float *out = floats(s->spectra) + patch * s->patch_stride;
    int64_t channel = 0;
    for (; channel + LANES <= depth; channel += LANES) transform_channels(out, pixels, depth, channel, LANES);
    if (channel < depth) transform_channels(out, pixels, depth, channel, depth - channel);
}

/* One vector of channels of one patch, from its 36 products, which are `stride` floats apart. */
static void write_patch(const winograd_step *s, patch_corner at, const float *products, int64_t stride,
                        int64_t channel) {
    vfloat halfway[4][6], line[6], result[4];
    UNROLL
    for (int j = 0; j < 6; j++) {
        UNROLL
        for (int i = 0; i < 6; i++) line[i] = load(products + (i * 6 + j) * stride);
        transform_products(result, line);
        UNROLL
        for (int i = 0; i < 4; i++) halfway[i][j] = result[i];
    }
    vfloat bias = load(floats(s->bias) + channel), low = splat((float)real(s->low)), high = splat((float)real(s->high));
    const int64_t channels = s->channels, count = channels - channel, width = least(s->out_width - at.x, 4);
    const float *residual = floats(s->residual);
    float *out = floats(s->out);
    for (int64_t i = 0; i < least(s->out_height - at.y, 4); i++) {
        int64_t offset = ((at.image * s->out_height + at.y + i) * s->out_width + at.x) * channels + channel;
        transform_products(result, halfway[i]);
        UNROLL
        for (int j = 0; j < 4; j++, offset += channels) {
            if (j >= width) break;
            vfloat x = residual ? result[j] + bias + load_up_to(residual + offset, count) : result[j] + bias;
            store_up_to(out + offset, at_most(at_least(x, low), high), count);
        }
    }
}

static void multiply_patches(const void *work, int64_t task, void *scratch) {
    const winograd_job *job = work;
    const winograd_step *s = job->step;
    block b = block_at(&job->cut, task);
    const int64_t patches = b.rows.end - b.rows.first, matrix = s->depth * PANEL, stride = patches * PANEL;
    float *products = scratch;
    for (int64_t panel = b.panels.first; panel < b.panels.end; panel++) {
        int64_t columns = round_up(least(s->channels - panel * PANEL, PANEL), LANES);
        for (int64_t point = 0; point < 36; point++) {
            const void *left[PATCH_BLOCK];
            for (int64_t p = 0; p < patches; p++)
                left[p] = floats(s->spectra) + (b.rows.first + p) * s->patch_stride + point * s->depth;
            const float *weights = floats(s->weights) + (panel * 36 + point) * matrix;
            tile t = plain_tile(left, s->depth, weights, products + point * stride, PANEL, columns);
            t.ahead = (const char *)(weights + matrix);
            multiply_panel(float_tiles, t, patches, matrix * (int64_t)sizeof(float));
        }
        for (int64_t p = 0; p < patches; p++) {
            patch_corner at = corner_of(job, b.rows.first + p);
            for (int64_t column = 0; column < columns; column += LANES)
                write_patch(s, at, products + p * PANEL + column, stride, panel * PANEL + column);
        }
    }
}

static pte_status run_winograd(pte_run *run, const void *fields) {
    const winograd_step *s = fields;
    winograd_job job = {.step = s, .across = divide_up(s->out_width, 4), .down = divide_up(s->out_height, 4)};
    int64_t patches = s->batch * job.across * job.down;
    if (patches == 0) return PTE_OK;
    job.cut = cut_product(1, patches, divide_up(s->channels, PANEL), 36 * s->depth * 4, 36 * s->depth * PANEL * 4,
                          PATCH_BLOCK, 0, run->threads);
    pte_parallel(run, transform_patch, &job, patches, (double)(patches * s->depth) * 100 / LANES);
    pte_parallel(run, multiply_patches, &job, blocks_in(&job.cut), product_cost(36 * patches * s->channels, s->depth));
    return PTE_OK;
}
