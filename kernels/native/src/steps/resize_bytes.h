/* Resizing 8-bit images along one axis, in PyTorch's arithmetic: each weight is a 16-bit fraction. */
#include "../taps.h"

/* The input is [batch][axis][channels]. */
STEP(resize_bytes, uint8_t *out, const uint8_t *input, int64_t batch, resized_axis axis, int64_t channels,
     void *workspace);

enum { MAX_WEIGHT_BITS = 22, BYTES_AT_ONCE = 256 };

typedef struct {
    const resize_bytes_step *step;
    /* Each tap's weight is an integer, with this many `bits` after the point. */
    tap_table table;
    int bits;
    int64_t pixels_per_task;
} resize_bytes_job;

INLINE tap_table lay_out_resize_bytes(const resize_bytes_step *s, pte_scratch *scratch) {
    return take_table(&scratch->shared, &s->axis, 1);
}

/* Returns the bits. Taps that land on the same border pixel are rounded as one. */
static int round_weights(tap_table *table, int64_t count) {
    double largest = 0;
    for (int64_t pixel = 0; pixel < count; pixel++)
        for (int64_t t = table->starts[pixel + 1] - 1; t >= table->starts[pixel]; t--) {
            if (t > table->starts[pixel] && table->taps[t].position == table->taps[t - 1].position)
                table->exact[t - 1] += table->exact[t], table->exact[t] = 0;
            largest = fmax(largest, table->exact[t]);
        }
    int bits = 0;
    while (bits < MAX_WEIGHT_BITS && 0.5 + largest * (2 << bits) < 1 << 15) bits++;
    for (int64_t t = 0; t < table->starts[count]; t++)
        table->taps[t].weight = (float)fmax(fmin(round(table->exact[t] * (1 << bits)), INT16_MAX), INT16_MIN);
    return bits;
}

INLINE void mix_bytes(uint8_t *out, const uint8_t *in, int64_t stride, const tap *taps, int64_t tap_count, int bits,
                      int64_t length) {
    uint32_t sums[BYTES_AT_ONCE];
    for (int64_t i = 0; i < length; i++) sums[i] = 1u << bits >> 1;
    for (int64_t t = 0; t < tap_count; t++) {
        const uint8_t *from = in + taps[t].position * stride;
        const int16_t weight = (int16_t)taps[t].weight;
        for (int64_t i = 0; i < length; i++) sums[i] += (uint32_t)(from[i] * weight);
    }
    for (int64_t i = 0; i < length; i++) {
        int32_t sum = (int32_t)sums[i] >> bits;
        out[i] = (uint8_t)(sum < 0 ? 0 : sum > UINT8_MAX ? UINT8_MAX : sum);
    }
}

static void resize_some_bytes(const void *work, int64_t task, void *scratch) {
    (void)scratch;
    const resize_bytes_job *job = work;
    const resize_bytes_step *s = job->step;
    const int64_t channels = s->channels, first = task * job->pixels_per_task;
    const uint8_t *in = s->input + first / s->axis.count * s->axis.size * channels;
    const int64_t end = least(first + job->pixels_per_task, s->batch * s->axis.count);
    for (int64_t pixel = first, x = first % s->axis.count; pixel < end; pixel++) {
        const tap *taps = job->table.taps + job->table.starts[x];
        const int64_t count = job->table.starts[x + 1] - job->table.starts[x];
        uint8_t *out = s->out + pixel * channels;
        if (channels == 1) mix_bytes(out, in, 1, taps, count, job->bits, 1);
        else if (channels == 3) mix_bytes(out, in, 3, taps, count, job->bits, 3);
        else
            for (int64_t c = 0; c < channels; c += BYTES_AT_ONCE)
                mix_bytes(out + c, in + c, channels, taps, count, job->bits, least(channels - c, BYTES_AT_ONCE));
        if (++x == s->axis.count) x = 0, in += s->axis.size * channels;
    }
}

static pte_status run_resize_bytes(pte_run *run, const resize_bytes_step *s) {
    const int64_t pixels = s->batch * s->axis.count;
    if (pixels * s->channels == 0) return PTE_OK;
    resize_bytes_job job = {.step = s, .table = lay_out_resize_bytes(s, SCRATCH(NULL, s->workspace))};
    pte_status status = pte_fill_table(run, &s->axis, &job.table);
    if (status != PTE_OK) return status;
    job.bits = round_weights(&job.table, s->axis.count);
    const int64_t pixel_cost = s->channels * (job.table.widest + 1);
    job.pixels_per_task = divide_up(4 * STRIP_ELEMENTS, pixel_cost);
    pte_parallel(run, resize_some_bytes, &job, divide_up(pixels, job.pixels_per_task),
                 (double)pixels * (double)pixel_cost);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(resize_bytes, lay_out_resize_bytes);
