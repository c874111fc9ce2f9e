/* Reading images or volumes at the coordinates in a grid, in PyTorch's arithmetic. */
#include "../halves.h"

/* In the order of PyTorch's numbers. */
ENUM(grid_interpolation, INTERPOLATION_linear, INTERPOLATION_nearest, INTERPOLATION_cubic);
ENUM(grid_padding, PADDING_zeros, PADDING_border, PADDING_reflection);

/* The grid is [batch][points][rank], and lists the innermost axis first, as `sizes` does. The input and
 * the output are dense, with their channels first if `is_planar`, and else last. An image has under 2^31 elements.
 * Arithmetic on coordinates rounds to `grid_type`, the float type that they had. */
STEP(grid_sample, float *out, const float *input, const float *grid, int64_t batch, int64_t points, int64_t channels,
     bool is_planar, int64_t rank, int64_t sizes[3], grid_interpolation interpolation, grid_padding padding,
     bool align_corners, element_type grid_type);

enum { MAX_AXIS_TAPS = 4, MAX_CORNERS = MAX_AXIS_TAPS * MAX_AXIS_TAPS, GRID_TASK_POINTS = 256 };

/* A pixel and its weight, for each of LANES points. One that is not `inside` is zero, and has an offset of 0. */
typedef struct {
    vint offset, inside;
    vfloat weight;
} grid_tap;

static NOINLINE vfloat narrowed(element_type type, vfloat x) { return rounded_to(type, x); }

INLINE vfloat as_grid(const grid_sample_step *s, vfloat x) {
    return s->grid_type == TYPE_float32 ? x : narrowed(s->grid_type, x);
}

/* Ties go to the even one. */
INLINE vfloat nearest_whole(vfloat x) {
    vfloat shift = (vfloat)(((vint)x & INT32_MIN) | (vint)splat(0x1p23f));
    return choose(magnitude(x) < 0x1p23f, x + shift - shift, x);
}

INLINE vfloat whole_below(vfloat x) {
    vfloat nearest = nearest_whole(x);
    return choose(nearest > x, nearest - 1, nearest);
}

/* Coordinates moved to the pixels that the padding repeats. NaN goes to the first. */
static vfloat folded_in(const grid_sample_step *s, vfloat x, int64_t size) {
    if (s->padding == PADDING_zeros) return x;
    if (s->padding == PADDING_reflection) {
        const float margin = s->align_corners ? 0 : 0.5f, period = (float)(2 * (size - s->align_corners));
        vfloat phase = magnitude(as_grid(s, x + margin));
        for (int lane = 0; lane < LANES; lane++)
            if (phase[lane] >= period) phase[lane] = fmodf(phase[lane], period);
        x = as_grid(s, at_most(phase, as_grid(s, period - phase)) - margin);
    }
    return at_most(choose(x > 0, x, splat(0.0f)), splat((float)(size - 1)));
}

INLINE grid_tap tap_at(vfloat position, vfloat weight, int64_t size, int64_t stride) {
    vint is_near = (position >= 0) & (position < 0x1p31f);
    vint pixel = __builtin_convertvector(choose(is_near, position, splat(0.0f)), vint);
    vint inside = is_near & (pixel < (int32_t)size);
    return (grid_tap){(pixel & inside) * (int32_t)stride, inside, weight};
}

/* Keys's filter with a slope of -0.75, up to a distance of 1 and from there to 2. */
static const float near_cubic[] = {1.25f, -2.25f, 0, 1}, far_cubic[] = {-0.75f, 3.75f, -6, 3};

static vfloat cubic_weight(const grid_sample_step *s, const float *coefficients, vfloat distance) {
    const vfloat x = as_grid(s, distance);
    vfloat total = splat(coefficients[0]);
    for (int i = 1; i < 4; i++) total = as_grid(s, as_grid(s, total * x) + coefficients[i]);
    return total;
}

/* Returns how many there are. */
INLINE int find_axis_taps(const grid_sample_step *s, vfloat coordinate, int64_t size, int64_t stride, grid_tap *taps) {
    /* Fused with the subtraction, the product would round otherwise, and a tie might pick another pixel. */
    volatile vfloat scaled = as_grid(s, as_grid(s, coordinate + 1) * ((float)(size - s->align_corners) / 2));
    vfloat center = as_grid(s, scaled - (s->align_corners ? 0 : 0.5f));
    if (s->interpolation != INTERPOLATION_cubic) center = folded_in(s, center, size);
    if (s->interpolation == INTERPOLATION_nearest) {
        taps[0] = tap_at(nearest_whole(center), splat(1.0f), size, stride);
        return 1;
    }
    const vfloat below = whole_below(center), past = center - below;
    if (s->interpolation == INTERPOLATION_linear) {
        taps[0] = tap_at(below, 1 - past, size, stride), taps[1] = tap_at(below + 1, past, size, stride);
        return 2;
    }
    const vfloat weights[] = {cubic_weight(s, far_cubic, past + 1), cubic_weight(s, near_cubic, past),
                              cubic_weight(s, near_cubic, 1 - past), cubic_weight(s, far_cubic, 2 - past)};
    for (int t = 0; t < 4; t++) taps[t] = tap_at(folded_in(s, below + (float)(t - 1), size), weights[t], size, stride);
    return 4;
}

/* Every combination of the axes' taps, for `count` points. Returns how many there are. */
static int find_corners(const grid_sample_step *s, const float *grid, int64_t count, grid_tap *corners) {
    int found = 0;
    for (int64_t axis = 0, stride = s->is_planar ? 1 : s->channels; axis < s->rank; stride *= s->sizes[axis++]) {
        float coordinates[LANES];
        for (int lane = 0; lane < LANES; lane++) coordinates[lane] = grid[least(lane, count - 1) * s->rank + axis];
        grid_tap taps[MAX_AXIS_TAPS];
        const int tap_count = find_axis_taps(s, load(coordinates), s->sizes[axis], stride, axis ? taps : corners);
        for (int t = tap_count - 1; t >= 0; t--)
            for (int c = 0; c < found; c++)
                corners[t * found + c] =
                    (grid_tap){corners[c].offset + taps[t].offset, corners[c].inside & taps[t].inside,
                               corners[c].weight * taps[t].weight};
        found = axis ? found * tap_count : tap_count;
    }
    return found;
}

/* One channel of all the points. */
INLINE vfloat sample_plane(const float *plane, const grid_tap *corners, int corner_count) {
    vfloat sum = {0};
    for (int c = 0; c < corner_count; c++) {
        vfloat x = {0};
        UNROLL
        for (int lane = 0; lane < LANES; lane++) x[lane] = plane[corners[c].offset[lane]];
        sum = multiply_add((vfloat)((vint)x & corners[c].inside), corners[c].weight, sum);
    }
    return sum;
}

/* All channels of one point. */
INLINE void sample_pixel(float *out, const float *image, int64_t channels, const grid_tap *corners, int corner_count,
                         int lane) {
    for (int64_t channel = 0; channel < channels; channel += LANES) {
        vfloat sum = {0};
        for (int c = 0; c < corner_count; c++) {
            vfloat x = load_up_to(image + corners[c].offset[lane] + channel, channels - channel);
            sum = multiply_add((vfloat)((vint)x & corners[c].inside[lane]), splat(corners[c].weight[lane]), sum);
        }
        store_up_to(out + channel, sum, channels - channel);
    }
}

static void sample_points(const void *fields, int64_t task, void *scratch) {
    (void)scratch;
    const grid_sample_step *s = fields;
    const int64_t tasks = divide_up(s->points, GRID_TASK_POINTS), image = task / tasks, channels = s->channels;
    const int64_t first = task % tasks * GRID_TASK_POINTS, end = least(first + GRID_TASK_POINTS, s->points);
    const int64_t area = s->sizes[0] * s->sizes[1] * (s->rank == 3 ? s->sizes[2] : 1);
    const float *in = s->input + image * area * channels;
    float *out = s->out + image * s->points * channels;
    for (int64_t point = first; point < end; point += LANES) {
        grid_tap corners[MAX_CORNERS];
        const int64_t count = least(end - point, LANES);
        const int found = find_corners(s, s->grid + (image * s->points + point) * s->rank, count, corners);
        if (s->is_planar || channels == 1)
            for (int64_t c = 0; c < channels; c++)
                store_up_to(out + c * s->points + point, sample_plane(in + c * area, corners, found), count);
        else
            for (int lane = 0; lane < count; lane++)
                if (found == 4) sample_pixel(out + (point + lane) * channels, in, channels, corners, 4, lane);
                else sample_pixel(out + (point + lane) * channels, in, channels, corners, found, lane);
    }
}

static pte_status run_grid_sample(pte_run *run, const grid_sample_step *s) {
    double cost = (double)(s->batch * s->points) * (double)(s->rank * (4 + s->channels));
    pte_parallel(run, sample_points, s, s->batch * divide_up(s->points, GRID_TASK_POINTS), cost);
    return PTE_OK;
}

DEFINE_STEP(grid_sample);
