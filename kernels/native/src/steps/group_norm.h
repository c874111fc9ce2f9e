/* Group norm over channels-last images. Each image's pixels are summed in NORM_PARTS parts, which are then merged. */
#include "../functions.h"

STEP(group_norm, float *out, const float *input, OPTIONAL const float *weight, OPTIONAL const float *bias,
     int64_t batch, int64_t pixels, int64_t channels, int64_t groups, double epsilon, epilogue epilogue,
     void *workspace);

enum { NORM_PARTS = 32 };

/* Each row has the channels, `padded` to whole vectors. */
typedef struct {
    int64_t padded;
    /* Two rows for each part: its means and its squared deviations. */
    double *moments;
    /* Three rows: the center, the factor and the shift that normalise each channel. */
    float *centers;
} norm_statistics;

INLINE norm_statistics lay_out_group_norm(const group_norm_step *s, pte_scratch *scratch) {
    norm_statistics pieces = {.padded = round_up(s->channels, scratch->tiles.lanes)};
    pieces.moments = take(&scratch->shared, pieces.padded, NORM_PARTS * 2 * sizeof(double));
    pieces.centers = take(&scratch->shared, pieces.padded, 3 * sizeof(float));
    return pieces;
}

typedef struct {
    const group_norm_step *step;
    norm_statistics statistics;
    int64_t image, part_pixels;
} group_norm_job;

INLINE span pixels_of(const group_norm_job *job, int64_t part) {
    int64_t first = job->image * job->step->pixels;
    return (span){first + part * job->part_pixels, first + least((part + 1) * job->part_pixels, job->step->pixels)};
}

INLINE double *moments_of(const group_norm_job *job, int64_t part) {
    return job->statistics.moments + part * 2 * job->statistics.padded;
}

/* Adds a run of pixels to the mean and the squared deviations of those `before` it, for `count` channels. The run is
 * summed about the mean so far: about any one pixel, which may be an outlier, the variance would cancel away. */
INLINE void measure_run(vdouble *mean, vdouble *squares, const float *in, int64_t stride, int64_t before,
                        int64_t pixels, int64_t count) {
    vfloat center = TO_FLOATS(*mean), sum = {0}, square = {0};
    for (int64_t pixel = 0; pixel < pixels; pixel++) {
        vfloat x = load_up_to(in + pixel * stride, count) - center;
        sum += x, square = multiply_add(x, x, square);
    }
    vdouble rounding = *mean - TO_DOUBLES(center), earlier = rounding * (double)before;
    vdouble total = earlier + TO_DOUBLES(sum), offset = total * (1 / (double)(before + pixels));
    *mean = TO_DOUBLES(center) + offset;
    *squares += earlier * rounding + TO_DOUBLES(square) - total * offset;
}

/* The first run has no mean so far, and takes its own. */
INLINE vfloat rough_mean(const float *in, int64_t stride, int64_t pixels, int64_t count) {
    vfloat first = load_up_to(in, count), sum = {0};
    for (int64_t pixel = 1; pixel < pixels; pixel++) sum += load_up_to(in + pixel * stride, count) - first;
    return first + sum / (float)pixels;
}

INLINE void measure_channels(const group_norm_job *job, int64_t part, const float *in, int64_t before, int64_t pixels,
                             int64_t channel, int64_t count) {
    const int64_t stride = job->step->channels;
    double *means = moments_of(job, part);
    vdouble *mean = (vdouble *)(means + channel), *squares = (vdouble *)(means + job->statistics.padded + channel);
    if (before == 0) *mean = TO_DOUBLES(rough_mean(in + channel, stride, pixels, count)), *squares = (vdouble){0};
    measure_run(mean, squares, in + channel, stride, before, pixels, count);
}

static void measure_part(const void *work, int64_t part, void *scratch) {
    (void)scratch;
    const group_norm_job *job = work;
    const int64_t channels = job->step->channels;
    span pixels = pixels_of(job, part);
    enum { RUN_PIXELS = 32 };
    for (int64_t first = pixels.first; first < pixels.end; first += RUN_PIXELS) {
        const float *in = job->step->input + first * channels;
        int64_t before = first - pixels.first, run = least(pixels.end - first, RUN_PIXELS), c = 0;
        for (; c + LANES <= channels; c += LANES) measure_channels(job, part, in, before, run, c, LANES);
        if (c < channels) measure_channels(job, part, in, before, run, c, channels - c);
    }
}

static void merge_parts(const group_norm_job *job, int64_t parts, int64_t first, int64_t end) {
    const group_norm_step *s = job->step;
    double total = (double)(s->pixels * (end - first)), mean = 0, variance = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int64_t part = 0; part < parts; part++) {
            span pixels = pixels_of(job, part);
            const double *means = moments_of(job, part), *squares = means + job->statistics.padded;
            double share = (double)(pixels.end - pixels.first) / total;
            for (int64_t c = first; c < end; c++)
                if (pass == 0) mean += share * means[c];
                else variance += squares[c] / total + share * (means[c] - mean) * (means[c] - mean);
        }
    float *centers = job->statistics.centers, *factors = centers + job->statistics.padded,
          *shifts = factors + job->statistics.padded;
    for (int64_t c = first; c < end; c++) {
        double factor = (s->weight ? s->weight[c] : 1) / sqrt((variance < 0 ? 0 : variance) + s->epsilon);
        centers[c] = (float)mean, factors[c] = (float)factor;
        shifts[c] = (float)((s->bias ? s->bias[c] : 0) - (isinf(factor) ? 0 : (mean - centers[c]) * factor));
    }
}

/* `at` is an offset into the images, and `centers` starts at its channel. */
INLINE void normalize_channels(const group_norm_step *s, const float *centers, int64_t padded, int64_t at,
                               int64_t count) {
    vfloat x = load_up_to(s->input + at, count) - load(centers);
    x = multiply_add(x, load(centers + padded), load(centers + 2 * padded));
    if (s->epilogue.residual) x += load_up_to(s->epilogue.residual + at, count);
    store_up_to(s->out + at, at_most(at_least(x, splat(s->epilogue.low)), splat(s->epilogue.high)), count);
}

static void normalize_part(const void *work, int64_t part, void *scratch) {
    (void)scratch;
    const group_norm_job *job = work;
    const group_norm_step s = *job->step;
    const float *centers = job->statistics.centers;
    const int64_t padded = job->statistics.padded;
    span pixels = pixels_of(job, part);
    for (int64_t at = pixels.first * s.channels; at < pixels.end * s.channels; at += s.channels) {
        int64_t c = 0;
        for (; c + LANES <= s.channels; c += LANES) normalize_channels(&s, centers + c, padded, at + c, LANES);
        if (c < s.channels) normalize_channels(&s, centers + c, padded, at + c, s.channels - c);
    }
    float *out = s.out + pixels.first * s.channels;
    activate(&s.epilogue, out, (pixels.end - pixels.first) * s.channels);
}

static pte_status run_group_norm(pte_run *run, const group_norm_step *s) {
    if (s->pixels == 0 || s->channels == 0) return PTE_OK;
    enum { MIN_PART_PIXELS = 64 };
    group_norm_job job = {s, lay_out_group_norm(s, SCRATCH(NULL, s->workspace)), 0,
                          greatest(divide_up(s->pixels, NORM_PARTS), MIN_PART_PIXELS)};
    int64_t parts = divide_up(s->pixels, job.part_pixels), width = s->channels / s->groups;
    double cost = (double)(s->pixels * s->channels) * 3 / LANES;
    for (; job.image < s->batch; job.image++) {
        pte_parallel(run, measure_part, &job, parts, cost);
        for (int64_t group = 0; group < s->groups; group++)
            merge_parts(&job, parts, group * width, (group + 1) * width);
        pte_parallel(run, normalize_part, &job, parts, cost);
    }
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(group_norm, lay_out_group_norm);
