/* Max and average pooling over channels-last images. */
#include "../slide.h"

static float pool_divisor(const pool_step *s, int64_t top, int64_t left, int64_t pixels_inside) {
    if (s->divisor) return (float)s->divisor;
    if (!s->counts_padding) return (float)pixels_inside;
    /* A window that rounding up has pushed past the padding does not count what lies beyond it. */
    return (float)(least(s->window_height, s->in_height + s->pad_top - top) *
                   least(s->window_width, s->in_width + s->pad_left - left));
}

INLINE void pool_pixel(const pool_step *s, float *out, const float *const *in, span rows, int64_t top, int64_t left,
                       int average) {
    span columns = taps_inside(left, s->window_width, s->dilation_x, s->in_width);
    float divisor = average ? pool_divisor(s, top, left, (rows.end - rows.first) * (columns.end - columns.first)) : 1;
    const int64_t channels = s->channels, step = s->dilation_x * channels;
    for (int64_t channel = 0; channel < channels; channel += LANES) {
        vfloat result = splat(average ? 0.0f : -INFINITY);
        vint is_nan = {0};
        for (int64_t i = rows.first; i < rows.end; i++)
            for (int64_t j = columns.first; j < columns.end; j++) {
                vfloat x = load_up_to(in[i] + left * channels + j * step + channel, channels - channel);
                result = average ? result + x : at_least(result, x);
                is_nan |= x != x;
            }
        store_up_to(out + channel, average ? result / divisor : (vfloat)((vint)result | is_nan), channels - channel);
    }
}

static void pool_row(const void *fields, const float *const *in, span rows, int64_t line, float *out) {
    const pool_step *s = fields;
    int64_t top = line % s->out_height * s->stride_y - s->pad_top;
    for (int64_t x = 0; x < s->out_width && !gives_up(WINDOW_OF(s)); x++, out += s->channels)
        if (s->average) pool_pixel(s, out, in, rows, top, x * s->stride_x - s->pad_left, 1);
        else pool_pixel(s, out, in, rows, top, x * s->stride_x - s->pad_left, 0);
}

static pte_status run_pool(pte_run *run, const void *fields) {
    const pool_step *s = fields;
    SLIDE(run, s, pool_row, (expansion){0});
    return PTE_OK;
}
