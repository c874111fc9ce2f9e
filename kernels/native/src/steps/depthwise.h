/* Depthwise convolution over channels-last images or volumes. */
#include "../slide.h"

/* Weights are [tap][channel] and the bias [channel], with the channels padded to whole vectors. */
STEP(depthwise, void *out, const void *input, coding in_coding, coding out_coding, OPTIONAL expansion expansion,
     const float *weights, const float *bias, int64_t channels, window window, epilogue epilogue);

/* Outputs that are computed together share their weights and, at small strides, most of their inputs. */
enum { STRIP = 4 };
/* The pixels that a 3x3 window passes before it turns to the next channels, whose cache lines it has just read. */
enum { MAX_RUN = 32 };

typedef struct {
    const depthwise_step *step;
    /* The input rows under the window that are inside the image, and the first one's weights. */
    const float *const *rows;
    const float *weights, *residual;
    float *out;
    int64_t tap_rows;
} depthwise_line;

INLINE void depthwise_vector(const depthwise_line *line, int64_t x, int64_t channel, int64_t count, int pixels,
                             span taps, int64_t stride, int64_t dilation, vfloat low, vfloat high) {
    const depthwise_step *s = line->step;
    const int64_t channels = s->channels, padded = round_up(channels, LANES);
    const float *weights = line->weights + channel;
    vfloat sums[STRIP];
    UNROLL
    for (int p = 0; p < pixels; p++) sums[p] = load(s->bias + channel);
    for (int64_t row = 0; row < line->tap_rows; row++) {
        const float *in = line->rows[row] + (x * stride - s->window.pad_left) * channels + channel;
        _Pragma("GCC unroll 5")
        for (int64_t tap = taps.first; tap < taps.end; tap++) {
            vfloat weight = load(weights + tap * padded);
            UNROLL
            for (int p = 0; p < pixels; p++)
                sums[p] =
                    multiply_add(load_up_to(in + (p * stride + tap * dilation) * channels, count), weight, sums[p]);
        }
        weights += s->window.width * padded;
    }
    UNROLL
    for (int p = 0; p < pixels; p++) {
        int64_t at = (x + p) * channels + channel;
        if (line->residual) sums[p] += load_up_to(line->residual + at, count);
        store_up_to(line->out + at, at_most(at_least(sums[p], low), high), count);
    }
}

INLINE void depthwise_pixels(const depthwise_line *shared, int64_t x, int pixels, span taps, int64_t stride,
                             int64_t dilation) {
    /* Copies, which the compiler can see that no store changes. */
    const depthwise_step step = *shared->step;
    depthwise_line line = *shared;
    line.step = &step;
    vfloat low = splat(step.epilogue.low), high = splat(step.epilogue.high);
    int64_t channel = 0;
    for (; channel + LANES <= step.channels; channel += LANES)
        depthwise_vector(&line, x, channel, LANES, pixels, taps, stride, dilation, low, high);
    if (channel < step.channels)
        depthwise_vector(&line, x, channel, step.channels - channel, pixels, taps, stride, dilation, low, high);
}

static void depthwise_strip(const depthwise_line *line, int64_t x) {
    const depthwise_step *s = line->step;
    int64_t width = s->window.dilation_x == 1 ? s->window.width : 0;
    if (width == 5 && s->window.stride_x == 1) depthwise_pixels(line, x, STRIP, (span){0, 5}, 1, 1);
    else if (width == 3 && s->window.stride_x == 1) depthwise_pixels(line, x, STRIP, (span){0, 3}, 1, 1);
    else depthwise_pixels(line, x, STRIP, (span){0, s->window.width}, s->window.stride_x, s->window.dilation_x);
}

/* One vector of channels under a 3x3 window: its weights, and the three input rows. */
typedef struct {
    vfloat weights[3][3];
    const float *rows[3];
    int64_t width, channels;
} small_window;

typedef struct {
    vfloat rows[3];
} window_column;

INLINE window_column column_at(const small_window *w, int64_t x) {
    if (__builtin_expect((uint64_t)x >= (uint64_t)w->width, 0))
        return (window_column){{splat(0.0f), splat(0.0f), splat(0.0f)}};
    return (window_column){
        {load(w->rows[0] + x * w->channels), load(w->rows[1] + x * w->channels), load(w->rows[2] + x * w->channels)}};
}

INLINE vfloat add_column(vfloat sum, const small_window *w, window_column column, int tap, span taps) {
    UNROLL
    for (int row = 0; row < 3; row++)
        if (row >= taps.first && row < taps.end) sum = multiply_add(column.rows[row], w->weights[row][tap], sum);
    return sum;
}

/* A 3x3 window, which nearly all models have. It moves along the row with its weights in registers, and each column
 * is loaded once, for all the outputs that it is part of. */
INLINE void three_by_three(const depthwise_line *line, span taps, int stride) {
    const depthwise_step s = *line->step;
    const vfloat low = splat(s.epilogue.low), high = splat(s.epilogue.high);
    float *out = line->out;
    small_window w = {.width = s.window.in_width, .channels = s.channels};
    int64_t run = divide_up(s.window.out_width, divide_up(s.window.out_width, MAX_RUN));
    for (int64_t first = 0; first < s.window.out_width; first += run)
        for (int64_t channel = 0; channel < s.channels; channel += LANES) {
            UNROLL
            for (int row = 0; row < 3; row++) {
                w.rows[row] = line->rows[least(greatest(row, taps.first), taps.end - 1) - taps.first] + channel;
                UNROLL
                for (int tap = 0; tap < 3; tap++)
                    w.weights[row][tap] = load(s.weights + (row * 3 + tap) * s.channels + channel);
            }
            const float *bias = s.bias + channel;
            int64_t in_x = first * stride - s.window.pad_left;
            vfloat sum = add_column(load(bias), &w, column_at(&w, in_x++), 0, taps), next = sum;
            if (stride == 1) {
                window_column column = column_at(&w, in_x++);
                sum = add_column(sum, &w, column, 1, taps), next = add_column(load(bias), &w, column, 0, taps);
            }
            for (int64_t x = first, end = least(first + run, s.window.out_width); x < end; x++) {
                if (stride == 2) sum = add_column(sum, &w, column_at(&w, in_x++), 1, taps);
                window_column column = column_at(&w, in_x++);
                store(out + x * s.channels + channel,
                      at_most(at_least(add_column(sum, &w, column, 2, taps), low), high));
                if (stride == 1)
                    sum = add_column(next, &w, column, 1, taps), next = add_column(load(bias), &w, column, 0, taps);
                else sum = add_column(load(bias), &w, column, 0, taps);
            }
        }
}

INLINE void three_by_three_row(const depthwise_line *line, span taps, int stride) {
    if (taps.first == 1) three_by_three(line, (span){1, 3}, stride);
    else if (taps.end == 2) three_by_three(line, (span){0, 2}, stride);
    else three_by_three(line, (span){0, 3}, stride);
}

static void any_window_row(const depthwise_line *line) {
    const depthwise_step *s = line->step;
    int64_t reach = (STRIP - 1) * s->window.stride_x + (s->window.width - 1) * s->window.dilation_x;
    for (int64_t x = 0; x < s->window.out_width && !gives_up(&s->window);) {
        int64_t left = x * s->window.stride_x - s->window.pad_left;
        if (left >= 0 && left + reach < s->window.in_width && x + STRIP <= s->window.out_width) {
            depthwise_strip(line, x);
            x += STRIP;
        } else {
            span taps = taps_inside(left, s->window.width, s->window.dilation_x, s->window.in_width);
            depthwise_pixels(line, x++, 1, taps, s->window.stride_x, s->window.dilation_x);
        }
    }
}

static void depthwise_row(const void *fields, const float *const *rows, span taps, int64_t index, float *out) {
    const depthwise_step *s = fields;
    int64_t length = s->window.out_width * s->channels;
    depthwise_line line = {
        .step = s,
        .rows = rows + taps.first,
        .weights = s->weights + taps.first * s->window.width * round_up(s->channels, LANES),
        .residual = optional_at(s->epilogue.residual, index * length),
        .out = out,
        .tap_rows = taps.end - taps.first,
    };
    int is_common = s->window.height == 3 && s->window.width == 3 && !s->window.slices.taps &&
                    s->window.dilation_x == 1 && s->window.stride_x <= 2;
    if (!is_common || s->channels % LANES || s->epilogue.residual || line.tap_rows < 2) any_window_row(&line);
    else if (s->window.stride_x == 1) three_by_three_row(&line, taps, 1);
    else three_by_three_row(&line, taps, 2);
    activate(&s->epilogue, line.out, length);
}

INLINE slide_job depthwise_job(const depthwise_step *s) {
    return SLIDE_JOB(s, depthwise_row, s->expansion.weights.depth ? &s->expansion : NULL);
}

INLINE void lay_out_depthwise(const depthwise_step *s, pte_scratch *scratch) {
    const slide_job job = depthwise_job(s);
    lay_out_slide(&job, scratch);
}

static pte_status run_depthwise(pte_run *run, const depthwise_step *s) {
    slide(run, depthwise_job(s));
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(depthwise, lay_out_depthwise);
