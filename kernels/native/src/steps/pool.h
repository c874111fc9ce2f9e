/* Max and average pooling over channels-last images, of floats or bytes. The window has no slices. */
#include "../slide.h"

/* An average is over `divisor` pixels, if that is given. */
STEP(pool, void *out, const void *input, coding in_coding, coding out_coding, int64_t channels, window window,
     bool average, OPTIONAL int64_t divisor, OPTIONAL bool counts_padding);

static float pool_divisor(const pool_step *s, int64_t top, int64_t left, int64_t pixels_inside) {
    if (s->divisor) return (float)s->divisor;
    if (!s->counts_padding) return (float)pixels_inside;
    /* A window that rounding up has pushed past the padding does not count what lies beyond it. */
    return (float)(least(s->window.height, s->window.in_height + s->window.pad_top - top) *
                   least(s->window.width, s->window.in_width + s->window.pad_left - left));
}

INLINE void pool_pixel(const pool_step *s, float *out, const float *const *in, span rows, int64_t top, int64_t left,
                       int average) {
    span columns = taps_inside(left, s->window.width, s->window.dilation_x, s->window.in_width);
    float divisor = average ? pool_divisor(s, top, left, (rows.end - rows.first) * (columns.end - columns.first)) : 1;
    const int64_t channels = s->channels, step = s->window.dilation_x * channels;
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

INLINE vfloat sum_pixels(const float *in, int64_t pixels, int64_t stride, int64_t count) {
    vfloat sum = pixels % 2 ? load_up_to(in + (pixels - 1) * stride, count) : splat(0.0f);
    for (int64_t pair = 0; pair < pixels / 2; pair++)
        sum += load_up_to(in + 2 * pair * stride, count) + load_up_to(in + (2 * pair + 1) * stride, count);
    return sum;
}

/* `count` channels, which start `offset` floats into each row, of a window with too many pixels for a float's sum. */
INLINE vfloat long_average(const float *const *in, span rows, span columns, int64_t offset, int64_t stride,
                           double divisor, int64_t count) {
    vdouble total = {0};
    for (int64_t i = rows.first; i < rows.end; i++)
        for (int64_t j = columns.first; j < columns.end; j += SUMMED_FLOATS) {
            int64_t pixels = least(columns.end - j, SUMMED_FLOATS);
            total += TO_DOUBLES(sum_pixels(in[i] + (offset + j * stride), pixels, stride, count));
        }
    return TO_FLOATS(total / divisor);
}

static NOINLINE void average_large_window(const pool_step *s, float *out, const float *const *in, span rows,
                                          int64_t top, int64_t left) {
    span columns = taps_inside(left, s->window.width, 1, s->window.in_width);
    double divisor = pool_divisor(s, top, left, (rows.end - rows.first) * (columns.end - columns.first));
    const int64_t channels = s->channels, whole = channels - channels % LANES;
    for (int64_t c = 0; c < whole; c += LANES)
        store(out + c, long_average(in, rows, columns, left * channels + c, channels, divisor, LANES));
    if (whole < channels) {
        vfloat rest = long_average(in, rows, columns, left * channels + whole, channels, divisor, channels - whole);
        store_partial(out + whole, rest, channels - whole);
    }
}

static void pool_row(const void *fields, const float *const *in, span rows, int64_t line, float *out) {
    const pool_step *s = fields;
    int64_t top = line % s->window.out_height * s->window.stride_y - s->window.pad_top;
    /* At 9x9, converting each row's sum to doubles took half as many instructions again. */
    int is_large_average = s->average && s->window.height * s->window.width > 4 * SUMMED_FLOATS;
    for (int64_t x = 0; x < s->window.out_width && !gives_up(&s->window); x++, out += s->channels)
        if (is_large_average) average_large_window(s, out, in, rows, top, x * s->window.stride_x - s->window.pad_left);
        else if (s->average) pool_pixel(s, out, in, rows, top, x * s->window.stride_x - s->window.pad_left, 1);
        else pool_pixel(s, out, in, rows, top, x * s->window.stride_x - s->window.pad_left, 0);
}

INLINE void lay_out_pool(const pool_step *s, pte_scratch *scratch) {
    lay_out_slide(&SLIDE_JOB(s, pool_row, NULL), scratch);
}

static pte_status run_pool(pte_run *run, const pool_step *s) {
    slide(run, SLIDE_JOB(s, pool_row, NULL), taps_in(&s->window));
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(pool, lay_out_pool);
