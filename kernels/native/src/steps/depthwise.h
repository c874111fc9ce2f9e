/* Convolution over channels-last images or volumes, depthwise or in groups so narrow that a vector holds whole ones. */
#include "../slide.h"

/* Weights are [turn][tap][channel] and the bias [channel], with the channels padded to whole vectors. There are
 * `group_channels` turns, a power of two. In each, the weight of input channel c is for output channel c ^ turn. */
STEP(depthwise, void *out, const void *input, coding in_coding, coding out_coding, OPTIONAL expansion expansion,
     const float *weights, const float *bias, int64_t channels, int64_t group_channels, window window,
     epilogue epilogue);

/* Outputs that are computed together share their weights and, at small strides, most of their inputs. */
enum { STRIP = 4, LONG_STRIP = 8 };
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

/* Neighbouring outputs of a row, from `x` on, and the columns of the window that are inside the image for all. */
typedef struct {
    int64_t x;
    int pixels;
    span taps;
    int64_t stride, dilation;
} strip;

/* Adds the window's products for one or two turns, whose weights are `turn_size` apart. */
INLINE void add_window(vfloat (*sums)[LONG_STRIP], const depthwise_line *line, strip at, int64_t channel, int64_t count,
                       const float *weights, int turns, int64_t turn_size) {
    const depthwise_step *s = line->step;
    const int64_t channels = s->channels, padded = round_up(channels, LANES);
    for (int64_t row = 0; row < line->tap_rows; row++, weights += s->window.width * padded) {
        const float *in = line->rows[row] + (at.x * at.stride - s->window.pad_left) * channels + channel;
        _Pragma("GCC unroll 7")
        for (int64_t tap = at.taps.first; tap < at.taps.end; tap++) {
            UNROLL
            for (int turn = 0; turn < turns; turn++) {
                const vfloat weight = load(weights + turn * turn_size + tap * padded);
                UNROLL
                for (int p = 0; p < at.pixels; p++) {
                    const vfloat x = load_up_to(in + (p * at.stride + tap * at.dilation) * channels, count);
                    sums[turn][p] = multiply_add(x, weight, sums[turn][p]);
                }
            }
        }
    }
}

/* In a group, the sums change lanes and not the inputs, which are many more. */
INLINE void depthwise_vector(const depthwise_line *line, strip at, int64_t channel, int64_t count, int is_grouped) {
    const depthwise_step *s = line->step;
    const int64_t turn_size = taps_in(&s->window) * round_up(s->channels, LANES);
    vfloat totals[LONG_STRIP];
    UNROLL
    for (int p = 0; p < at.pixels; p++) totals[p] = load(s->bias + channel);
    if (!is_grouped) add_window(&totals, line, at, channel, count, line->weights + channel, 1, 0);
    for (int turn = 0; is_grouped && turn < s->group_channels; turn += 2) {
        vfloat sums[2][LONG_STRIP] = {0};
        add_window(sums, line, at, channel, count, line->weights + turn * turn_size + channel, 2, turn_size);
        UNROLL
        for (int p = 0; p < at.pixels; p++) totals[p] += exchanged(sums[0][p], turn) + exchanged(sums[1][p], turn + 1);
    }
    UNROLL
    for (int p = 0; p < at.pixels; p++) {
        const int64_t offset = (at.x + p) * s->channels + channel;
        if (line->residual) totals[p] += load_up_to(line->residual + offset, count);
        store_up_to(line->out + offset, at_most(at_least(totals[p], splat(s->epilogue.low)), splat(s->epilogue.high)),
                    count);
    }
}

INLINE void depthwise_pixels(const depthwise_line *shared, strip at, int is_grouped) {
    /* Copies, which the compiler can see that no store changes. */
    const depthwise_step step = *shared->step;
    depthwise_line line = *shared;
    line.step = &step;
    int64_t channel = 0;
    for (; channel + LANES <= step.channels; channel += LANES) depthwise_vector(&line, at, channel, LANES, is_grouped);
    if (channel < step.channels) depthwise_vector(&line, at, channel, step.channels - channel, is_grouped);
}

/* Four sums are too few to hide a multiply-add's latency over a large window. */
static void long_strip(const depthwise_line *line, int64_t x) {
    if (line->step->window.width == 7) depthwise_pixels(line, (strip){x, LONG_STRIP, {0, 7}, 1, 1}, 0);
    else depthwise_pixels(line, (strip){x, LONG_STRIP, {0, 5}, 1, 1}, 0);
}

static void short_strip(const depthwise_line *line, int64_t x) {
    const window *w = &line->step->window;
    const int is_common = w->width == 3 && w->dilation_x == 1 && w->stride_x == 1;
    const strip common = {x, STRIP, {0, 3}, 1, 1}, any = {x, STRIP, {0, w->width}, w->stride_x, w->dilation_x};
    if (line->step->group_channels > 1) {
        if (is_common) depthwise_pixels(line, common, 1);
        else depthwise_pixels(line, any, 1);
    } else {
        if (is_common) depthwise_pixels(line, common, 0);
        else depthwise_pixels(line, any, 0);
    }
}

static void one_pixel(const depthwise_line *line, int64_t x) {
    const window *w = &line->step->window;
    const span taps = taps_inside(x * w->stride_x - w->pad_left, w->width, w->dilation_x, w->in_width);
    if (line->step->group_channels > 1) depthwise_pixels(line, (strip){x, 1, taps, w->stride_x, w->dilation_x}, 1);
    else depthwise_pixels(line, (strip){x, 1, taps, w->stride_x, w->dilation_x}, 0);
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

/* The last strip may overlap the one before it. */
static void any_window_row(const depthwise_line *line) {
    const window *w = &line->step->window;
    const span inner =
        taps_inside(-w->pad_left, w->out_width, w->stride_x, w->in_width - (w->width - 1) * w->dilation_x);
    /* Plain C has no fused multiply-add to wait for, and too few registers. */
    const int is_wide = PANEL > 8 && (w->width == 5 || w->width == 7) && w->stride_x == 1 && w->dilation_x == 1 &&
                        line->step->group_channels == 1 && inner.end - inner.first >= LONG_STRIP;
    for (int64_t x = 0; x < w->out_width && !gives_up(w);) {
        if (x < inner.first || x + 1 >= inner.end || inner.end - inner.first < STRIP) {
            one_pixel(line, x++);
        } else if (is_wide && x + STRIP <= inner.end) {
            x = least(x + LONG_STRIP, inner.end);
            long_strip(line, x - LONG_STRIP);
        } else {
            x = least(x + STRIP, inner.end);
            short_strip(line, x - STRIP);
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
                    s->window.dilation_x == 1 && s->window.stride_x <= 2 && s->group_channels == 1;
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
    slide(run, depthwise_job(s), taps_in(&s->window) * s->group_channels + s->expansion.weights.depth);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(depthwise, lay_out_depthwise);
