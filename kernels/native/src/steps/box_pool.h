/* Pooling over up to three axes of channels-last tensors, with windows that may differ in size, and with indices. */
#include "../vector.h"

/* An axis with no taps has adaptive windows, which share it out evenly. `indices` are laid out as `out`, and count the
 * pixels of one image, which has under 2^31. An average is over `divisor` pixels, if that is given. */
STEP(box_pool, float *out, OPTIONAL int64_t *indices, const float *input, int64_t batch, window_axis axes[3],
     int64_t channels, bool average, OPTIONAL int64_t divisor, OPTIONAL bool counts_padding);

/* The pixels of a window that are inside an axis, and how many it has if the padding counts too. */
typedef struct {
    int64_t first, count, step, padded_count;
} box_side;

INLINE box_side side_of(const window_axis *axis, int64_t place) {
    if (!axis->taps) {
        const int64_t first = place * axis->size / axis->count;
        const int64_t count = divide_up((place + 1) * axis->size, axis->count) - first;
        return (box_side){first, count, 1, count};
    }
    const int64_t start = place * axis->stride - axis->padding;
    const span taps = taps_inside(start, axis->taps, axis->dilation, axis->size);
    return (box_side){start + taps.first * axis->dilation, greatest(taps.end - taps.first, 0), axis->dilation,
                      least(axis->taps, axis->size + axis->padding - start)};
}

typedef struct {
    box_side z, y, x;
    int64_t height, width, channels;
} box;

/* Under a large window, one pixel of the output can take longer than a caller would wait. */
#define EACH_PIXEL_OF(b, is_large)                                                                                     \
    for (int64_t k = 0; k < b->z.count; k++)                                                                           \
        for (int64_t i = 0; i < b->y.count && !(is_large && pte_is_stopped()); i++)                                    \
            for (int64_t j = 0, pixel = row_start(b, k, i); j < b->x.count; j++, pixel += b->x.step)

INLINE int64_t row_start(const box *b, int64_t k, int64_t i) {
    return ((b->z.first + k * b->z.step) * b->height + b->y.first + i * b->y.step) * b->width + b->x.first;
}

INLINE int64_t pixels_in(const box *b) { return b->z.count * b->y.count * b->x.count; }

/* Two vectors at once halve the cost of finding the pixels. Only a lone one may have a lower `count`. */
INLINE void pool_small_box(float *out, const float *in, const box *b, float divisor, int average, int vectors,
                           int64_t count) {
    vfloat results[2] = {splat(average ? 0.0f : -INFINITY), splat(average ? 0.0f : -INFINITY)};
    vint is_nan[2] = {{0}, {0}};
    EACH_PIXEL_OF(b, 0) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            const vfloat x = load_up_to(in + pixel * b->channels + v * LANES, count);
            results[v] = average ? results[v] + x : at_least(results[v], x);
            is_nan[v] |= x != x;
        }
    }
    UNROLL
    for (int v = 0; v < vectors; v++)
        store_up_to(out + v * LANES, average ? results[v] / divisor : (vfloat)((vint)results[v] | is_nan[v]), count);
}

INLINE void pool_small_pixel(float *out, const float *in, const box *b, float divisor, int average) {
    int64_t c = 0;
    for (; c + 2 * LANES <= b->channels; c += 2 * LANES) pool_small_box(out + c, in + c, b, divisor, average, 2, LANES);
    for (; c < b->channels; c += LANES) pool_small_box(out + c, in + c, b, divisor, average, 1, b->channels - c);
}

static NOINLINE void average_large_box(float *out, const float *in, const box *b, double divisor) {
    for (int64_t c = 0; c < b->channels; c += LANES) {
        vdouble total = {0};
        vfloat sum = {0};
        int terms = 0;
        EACH_PIXEL_OF(b, 1) {
            sum += load_up_to(in + pixel * b->channels + c, b->channels - c);
            if (++terms == SUMMED_FLOATS) total += TO_DOUBLES(sum), sum = splat(0.0f), terms = 0;
        }
        store_up_to(out + c, TO_FLOATS((total + TO_DOUBLES(sum)) / divisor), b->channels - c);
    }
}

/* The last NaN, or else the first of equals. A window that is all padding has `nowhere`. */
static NOINLINE void locate_maxima(float *out, int64_t *indices, const float *in, const box *b, int64_t nowhere) {
    const int is_large = pixels_in(b) > SUMMED_FLOATS;
    for (int64_t c = 0; c < b->channels; c += LANES) {
        vfloat best = splat(-INFINITY);
        vint place = (vint){0} + (int32_t)(pixels_in(b) ? row_start(b, 0, 0) : nowhere);
        EACH_PIXEL_OF(b, is_large) {
            const vfloat x = load_up_to(in + pixel * b->channels + c, b->channels - c);
            const vint wins = (x > best) | (x != x);
            best = choose(wins, x, best), place = (wins & (int32_t)pixel) | (~wins & place);
        }
        store_up_to(out + c, best, b->channels - c);
        for (int lane = 0; indices && lane < least(b->channels - c, LANES); lane++) indices[c + lane] = place[lane];
    }
}

static void pool_line(const void *fields, int64_t line, void *scratch) {
    (void)scratch;
    /* A copy, which the compiler can see that no store changes. */
    const box_pool_step s = *(const box_pool_step *)fields;
    const window_axis *z = &s.axes[0], *y = &s.axes[1], *x = &s.axes[2];
    const int64_t plane = line / y->count, area = z->size * y->size * x->size;
    const float *in = s.input + plane / z->count * area * s.channels;
    const box_side slices = side_of(z, plane % z->count), rows = side_of(y, line % y->count);
    for (int64_t column = 0, at = line * x->count * s.channels; column < x->count; column++, at += s.channels) {
        const box b = {slices, rows, side_of(x, column), y->size, x->size, s.channels};
        const int is_small = pixels_in(&b) <= SUMMED_FLOATS;
        if (s.average) {
            const double padded = (double)b.z.padded_count * (double)b.y.padded_count * (double)b.x.padded_count;
            const double divisor = s.divisor ? (double)s.divisor : s.counts_padding ? padded : (double)pixels_in(&b);
            if (is_small) pool_small_pixel(s.out + at, in, &b, (float)divisor, 1);
            else average_large_box(s.out + at, in, (box[]){b}, divisor);
        } else if (is_small && !s.indices) {
            pool_small_pixel(s.out + at, in, &b, 1, 0);
        } else {
            locate_maxima(s.out + at, s.indices ? s.indices + at : NULL, in, (box[]){b}, area);
        }
    }
}

static pte_status run_box_pool(pte_run *run, const box_pool_step *s) {
    const int64_t lines = s->batch * s->axes[0].count * s->axes[1].count;
    if (lines * s->axes[2].count * s->channels == 0) return PTE_OK;
    double cost = (double)(s->batch * divide_up(s->channels, LANES));
    for (const window_axis *axis = s->axes; axis < s->axes + 3; axis++)
        cost *= axis->taps ? (double)axis->count * (double)axis->taps : (double)(axis->size + axis->count);
    pte_parallel(run, pool_line, s, lines, cost);
    return PTE_OK;
}

DEFINE_STEP(box_pool);
