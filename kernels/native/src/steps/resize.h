/* Nearest and bilinear resizing of channels-last images, with PyTorch's float32 coordinates. */
#include "../vector.h"

/* A scale is the caller's factor, or 0 to take it from the sizes. */
STEP(resize, float *out, const float *input, int64_t batch, int64_t channels, int64_t in_height, int64_t in_width,
     int64_t out_height, int64_t out_width, double scale_y, double scale_x, bool bilinear, bool align_corners);

/* An output position is `near` and `far`, the latter weighted by `fraction`. */
typedef struct {
    int64_t near, far;
    float fraction;
} source;

INLINE source source_of(const resize_step *s, int64_t position, int64_t size, int64_t count, double scale) {
    if (count == size) return (source){position, position, 0};
    float step = scale > 0 ? (float)(1 / scale) : (float)size / (float)count;
    if (!s->bilinear) {
        int64_t near = count == 2 * size ? position / 2 : least((int64_t)((float)position * step), size - 1);
        return (source){near, near, 0};
    }
    if (s->align_corners) step = count > 1 ? (float)(size - 1) / (float)(count - 1) : 0;
    float at = s->align_corners ? step * (float)position : step * ((float)position + 0.5f) - 0.5f;
    int64_t near = at > 0 ? least((int64_t)at, size - 1) : 0;
    float fraction = at - (float)near;
    return (source){near, least(near + 1, size - 1), fraction < 0 ? 0 : fraction > 1 ? 1 : fraction};
}

INLINE vfloat blend(vfloat near, vfloat far, float fraction) {
    return multiply_add(far, splat(fraction), near * (1 - fraction));
}

static void resize_row(const void *fields, int64_t line, void *scratch) {
    (void)scratch;
    const resize_step *s = fields;
    const int64_t channels = s->channels, length = s->in_width * channels;
    source y = source_of(s, line % s->out_height, s->in_height, s->out_height, s->scale_y);
    const float *image = s->input + line / s->out_height * s->in_height * length;
    const float *upper = image + y.near * length, *lower = image + y.far * length;
    float *out = s->out + line * s->out_width * channels;
    for (int64_t position = 0; position < s->out_width; position++, out += channels) {
        source x = source_of(s, position, s->in_width, s->out_width, s->scale_x);
        int64_t left = x.near * channels, right = x.far * channels;
        if (!s->bilinear) {
            memcpy(out, upper + left, (size_t)channels * sizeof(float));
            continue;
        }
        for (int64_t c = 0; c < channels; c += LANES) {
            int64_t count = channels - c;
            vfloat above = blend(load_up_to(upper + left + c, count), load_up_to(upper + right + c, count), x.fraction);
            vfloat below = blend(load_up_to(lower + left + c, count), load_up_to(lower + right + c, count), x.fraction);
            store_up_to(out + c, blend(above, below, y.fraction), count);
        }
    }
}

static pte_status run_resize(pte_run *run, const resize_step *s) {
    int64_t lines = s->batch * s->out_height;
    pte_parallel(run, resize_row, s, lines, (double)(lines * s->out_width) * (double)(s->channels * 4 / LANES + 20));
    return PTE_OK;
}

DEFINE_STEP(resize);
