/* Fourier transforms along one axis, of any length. A line's result depends on no other line. */
#include "../fft.h"
#include "../walk.h"

/* The spectrum of a real line has `length / 2 + 1` points. */
ENUM(transform_kind, TRANSFORM_forward, TRANSFORM_inverse, TRANSFORM_from_real, TRANSFORM_to_real);

/* The walk is over the lines, along which points are a `step` apart. Steps and strides count floats, and an imaginary
 * part follows its real one. Results are divided by `length` to the power `normalization / 2`. If the length `varies`,
 * its bound says nothing of its factors. */
STEP(fourier, float *out, const float *input, transform_kind kind, int64_t length, bool varies, int64_t normalization,
     int64_t out_step, int64_t in_step, int64_t rank, int64_t sizes[MAX_RANK], int64_t out_strides[MAX_RANK],
     int64_t in_strides[MAX_RANK], void *workspace);

/* Long lines go fewer at a time, so that four planes stay in the second-level cache. */
enum { CACHED_PLANE = 20000 };

/* A real line of even length is transformed as half as many complex points, and `twists` then tell the two apart. */
typedef struct {
    fft_plan plan;
    complex_float *twists;
    signals lines;
} fourier_memory;

typedef struct {
    const fourier_step *step;
    walk walk;
} fourier_job;

INLINE bool is_halved(const fourier_step *s) { return s->kind >= TRANSFORM_from_real && s->length % 2 == 0; }

static fourier_memory lay_out_fourier(const fourier_step *s, pte_scratch *scratch) {
    const int64_t lanes = scratch->tiles.lanes, length = is_halved(s) ? s->length / 2 : s->length;
    fourier_memory m = {.plan = {.length = length, .padded = padded_length(length)}};
    const int64_t most = s->varies ? s->length : length;
    const int64_t room = s->varies ? convolution_length(most) : m.plan.padded;
    m.plan.roots = take(&scratch->shared, room, sizeof(complex_float));
    m.plan.chirp = take(&scratch->shared, room == most ? 0 : most, sizeof(complex_float));
    m.plan.filter = take(&scratch->shared, room == most ? 0 : room, sizeof(complex_float));
    m.twists = take(&scratch->shared, s->length / 2 + 1, sizeof(complex_float));

    int64_t lines = 1;
    for (int axis = 0; axis < s->rank; axis++) lines = times(lines, s->sizes[axis]);
    const int64_t plane = greatest(room + 1, least(times(room + 1, least(lines, lanes)), CACHED_PLANE));
    float **all[] = {&m.lines.now.re, &m.lines.now.im, &m.lines.spare.re, &m.lines.spare.im};
    for (int i = 0; i < 4; i++) *all[i] = take(&scratch->own, plane + lanes, sizeof(float));
    m.lines.width = least(lanes, plane / (m.plan.padded + 1));
    return m;
}

/* Where a line's points are. The imaginary part is `gap` floats after the real one, unless the line `is_real`. */
typedef struct {
    int64_t count, step, gap;
    bool is_real;
} line_format;

INLINE line_format format_of(const fourier_step *s, bool is_real, int64_t step) {
    if (!is_real) return (line_format){s->kind >= TRANSFORM_from_real ? s->length / 2 + 1 : s->length, step, 1, false};
    return is_halved(s) ? (line_format){s->length / 2, 2 * step, step, false} : (line_format){s->length, step, 0, true};
}

/* Two points of four dense lines, to or from the planes, are a 4 by 4 transposition. */
INLINE void move_quads(float *const *to, const float *const *from, float scale) {
    quad rows[4];
    UNROLL
    for (int i = 0; i < 4; i++) memcpy(&rows[i], from[i], sizeof(quad));
    UNROLL
    for (int i = 0; i < 4; i++) {
        quad column = (quad){rows[0][i], rows[1][i], rows[2][i], rows[3][i]} * scale;
        memcpy(to[i], &column, sizeof column);
    }
}

/* Lines are only read unless it `writes`, and only then scaled. */
INLINE void move_lines(const signals x, float *const *lines, line_format f, bool writes, float scale) {
    const int64_t quads = f.step == 2 && f.gap == 1 ? x.width & -4 : 0, paired = f.count & -2;
    for (int64_t l = 0; l < quads; l += 4)
        for (int64_t k = 0; k < paired; k += 2) {
            float *re = x.now.re + k * x.width + l, *im = x.now.im + k * x.width + l;
            float *inside[] = {re, im, re + x.width, im + x.width};
            float *outside[] = {lines[l] + 2 * k, lines[l + 1] + 2 * k, lines[l + 2] + 2 * k, lines[l + 3] + 2 * k};
            move_quads(writes ? outside : inside, (const float *const *)(writes ? inside : outside), scale);
        }
    for (int64_t l = 0; l < x.width; l++)
        for (int64_t k = l < quads ? paired : 0; k < f.count; k++) {
            float *point = lines[l] + k * f.step, *re = x.now.re + k * x.width + l, *im = x.now.im + k * x.width + l;
            if (!writes) *re = point[0], *im = f.is_real ? 0 : point[f.gap];
            if (writes && !f.is_real) point[f.gap] = *im * scale;
            if (writes) point[0] = *re * scale;
        }
}

/* Between twice the spectrum of a real line and that of its pairs as `half` complex points, in either direction. */
static NOINLINE void twist(signals *x, const complex_float *twists, int64_t half, float direction) {
    for (int64_t k = 0; k <= half; k++) {
        vcomplex a = load_complex(x->now, k * x->width), b = load_complex(x->now, (half - k) * x->width);
        b.im = -b.im;
        vcomplex odd =
            complex_product(complex_difference(a, b), (complex_float){twists[k].re, twists[k].im * direction});
        store_complex(x->spare, k * x->width, complex_sum(complex_sum(a, b), odd));
    }
    take_spare(x);
}

/* The first point of a real line's spectrum is real, and so is the last if the length is even. */
INLINE void clear_imaginary_ends(const signals *x, int64_t length) {
    clear_points(x->now.im, x->width, 0, 1);
    if (length % 2 == 0) clear_points(x->now.im, x->width, length / 2, length / 2 + 1);
}

INLINE void copy_point(const signals *x, int64_t to, int64_t from, float imaginary_sign) {
    for (int64_t l = 0; l < x->width; l++) {
        x->now.re[to * x->width + l] = x->now.re[from * x->width + l];
        x->now.im[to * x->width + l] = x->now.im[from * x->width + l] * imaginary_sign;
    }
}

static void transform_block(const void *work, int64_t task, void *scratch) {
    const fourier_job *job = work;
    const fourier_step *s = job->step;
    const fourier_memory m = lay_out_fourier(s, SCRATCH(scratch, s->workspace));
    const bool from_real = s->kind == TRANSFORM_from_real, to_real = s->kind == TRANSFORM_to_real;
    const bool is_inverse = to_real || s->kind == TRANSFORM_inverse;
    signals x = m.lines;
    cursor at = cursor_at(&job->walk, task * x.width);
    x.width = least(x.width, job->walk.elements - task * x.width);
    float *outs[LANES], *ins[LANES];
    for (int l = 0; l < x.width; l++, advance(&job->walk, &at, 1))
        outs[l] = s->out + at.offsets[0], ins[l] = (float *)s->input + at.offsets[1];

    move_lines(x, ins, format_of(s, from_real, s->in_step), false, 1);
    if (to_real) {
        clear_imaginary_ends(&x, s->length);
        if (is_halved(s)) twist(&x, m.twists, s->length / 2, -1);
        else
            for (int64_t k = 1; k <= s->length / 2; k++) copy_point(&x, s->length - k, k, -1);
    }
    if (is_inverse) exchange_parts(&x);
    transform_lines(&m.plan, &x);
    if (is_inverse) exchange_parts(&x);
    double divisor = s->normalization == 2 ? (double)s->length : s->normalization ? sqrt((double)s->length) : 1;
    if (from_real && is_halved(s)) {
        copy_point(&x, s->length / 2, 0, 1);
        twist(&x, m.twists, s->length / 2, 1);
        divisor *= 2;
    }
    if (from_real) clear_imaginary_ends(&x, s->length);
    move_lines(x, outs, format_of(s, to_real, s->out_step), true, (float)(1 / divisor));
}

static void prepare_fourier(const void *fields, int64_t task, void *scratch) {
    (void)task;
    const fourier_step *s = fields;
    const fourier_memory m = lay_out_fourier(s, SCRATCH(scratch, s->workspace));
    prepare_fft(&m.plan, m.lines);
    if (is_halved(s)) fill_roots(m.twists, s->length / 2 + 1, s->length, 0.25);
}

static pte_status run_fourier(pte_run *run, const fourier_step *s) {
    fourier_job job;
    job.step = s;
    plan_walk(&job.walk, 2, s->rank, s->sizes, (const int64_t *[]){s->out_strides, s->in_strides});
    if (job.walk.elements == 0) return PTE_OK;
    const fourier_memory m = lay_out_fourier(s, SCRATCH(NULL, NULL));
    const int64_t blocks = divide_up(job.walk.elements, m.lines.width);
    const double block_cost = (double)m.plan.padded * (double)(10 + m.lines.width * 4);
    pte_parallel(run, prepare_fourier, s, 1, block_cost);
    pte_parallel(run, transform_block, &job, blocks, (double)blocks * block_cost);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(fourier, lay_out_fourier);
