/* Convolution of bytes over channels-last images, depthwise or in groups so narrow that a vector holds whole ones.
 *
 * It takes a `unit` of two vectors of channels at a time. What each column of the image has under the window is first
 * gathered into words, one for each channel and dot product, which all the outputs that see that column then share. */
#include "../coding.h"
#include "../dot.h"

/* There is at least a unit of channels, and the last unit ends with them, so it may overlap the one before it.
 * `weights` are [unit][column of the window][word][channel][WORD_DEPTH], where the words run over the window's rows and
 * then a group's channels. `scales` and `bias` are [unit][channel]. The padding is `zero`. An output has `out_size`
 * bytes: it is a float, or is rounded. */
STEP(integer_depthwise, void *out, int64_t out_size, typed_input input, int64_t zero, const int8_t *weights,
     const float *scales, const float *bias, int64_t channels, int64_t group_channels, window window, float low,
     float high);

enum {
    UNIT = 2 * LANES,
    /* The outputs of a row whose columns are gathered at once, and those that are then computed together. */
    GATHERED_PIXELS = IS_SCALAR ? 16 : 32,
    UNIT_STRIP = IS_SCALAR ? 1 : 4,
};

typedef struct {
    vint halves[2];
} unit_words;

/* The words of a column are `columns` apart. */
typedef struct {
    unit_words *line;
    int64_t words, columns;
} gathered_line;

INLINE int64_t columns_under(const window *w, int64_t pixels) {
    return times(pixels - 1, w->stride_x) + times(w->width - 1, w->dilation_x) + 1;
}

INLINE gathered_line lay_out_integer_depthwise(const integer_depthwise_step *s, pte_scratch *scratch) {
    const int64_t depth = times(s->window.height, s->group_channels);
    gathered_line g = {.words = divide_up(depth, scratch->tiles.dot_depth < 4 ? 2 : 4),
                       .columns = columns_under(&s->window, GATHERED_PIXELS)};
    g.line = take(&scratch->own, times(g.words, g.columns), 2 * scratch->tiles.lanes * (int64_t)sizeof(int32_t));
    return g;
}

/* A word for each channel of a unit, with its bytes from each of these rows. */
INLINE unit_words interleaved(const int8_t *const rows[WORD_DEPTH]) {
    unit_words words;
#if defined(ISA_VNNI)
    __m512i pairs[2];
    UNROLL
    for (int i = 0; i < 2; i++) {
        const __m512i first = X86(castsi256_si512)(_mm256_loadu_si256((const void *)rows[2 * i]));
        pairs[i] = X86(inserti64x4)(first, _mm256_loadu_si256((const void *)rows[2 * i + 1]), 1);
    }
    /* Each sixteen bytes get four channels of each row, and are then transposed. */
    const vint sources = lane_numbers() % 4 * 8 + lane_numbers() / 4,
               turned = 0x0c080400 + lane_numbers() % 4 * 0x01010101;
    UNROLL
    for (int half = 0; half < 2; half++) {
        const __m512i quads = X86(permutex2var_epi32)(pairs[0], (__m512i)(sources + 4 * half), pairs[1]);
        words.halves[half] = (vint)X86(shuffle_epi8)(quads, (__m512i)turned);
    }
#elif defined(ISA_AVX512)
    UNROLL
    for (int half = 0; half < 2; half++)
        words.halves[half] = (vint)(((vbits)load_bytes(rows[0] + half * LANES) & 0xffff) |
                                    (vbits)load_bytes(rows[1] + half * LANES) << 16);
#elif defined(WIDE_OPERANDS)
    const sixteen_bytes first = load_sixteen(rows[0], UNIT), second = load_sixteen(rows[1], UNIT);
    const sixteen_bytes pairs[2] = {zipped(first, second, 0), zipped(first, second, 1)};
    UNROLL
    for (int half = 0; half < 2; half++) words.halves[half] = load_byte_pairs((const int8_t *)pairs + half * UNIT);
#else
    const sixteen_bytes even = zipped(load_sixteen(rows[0], UNIT), load_sixteen(rows[2], UNIT), 0);
    const sixteen_bytes odd = zipped(load_sixteen(rows[1], UNIT), load_sixteen(rows[3], UNIT), 0);
    UNROLL
    for (int half = 0; half < 2; half++) words.halves[half] = (vint)zipped(even, odd, half);
#endif
    return words;
}

/* A unit's channels as neighbouring operands, from the first lane on. */
INLINE vint load_unit(const int8_t *from) {
#ifdef WIDE_OPERANDS
    return load_byte_pairs(from);
#elif defined(ISA_VNNI)
    return (vint)X86(castsi256_si512)(_mm256_loadu_si256((const void *)from));
#else
    return (vint)load_sixteen(from, UNIT);
#endif
}

/* What one row of the output reads. */
typedef struct {
    const integer_depthwise_step *step;
    gathered_line gathered;
    /* Turns bytes, once they are words, into operands. */
    vint flip;
    const int8_t *image;
    int64_t top;
    /* A unit of the zero point. */
    int8_t padding[UNIT];
} window_rows;

/* A row of the window from some column on, and how far apart its pixels are. */
typedef struct {
    const int8_t *pixels;
    int64_t stride;
} pixel_row;

INLINE pixel_row row_under(const window_rows *r, int64_t tap, int64_t x, int64_t channel) {
    const window *w = &r->step->window;
    const int64_t y = r->top + tap * w->dilation_y;
    if (tap >= w->height || y < 0 || y >= w->in_height) return (pixel_row){r->padding, 0};
    return (pixel_row){r->image + (y * w->in_width + x) * r->step->channels + channel, r->step->channels};
}

static void gather_rows(const window_rows *r, unit_words *to, int64_t x, int64_t count, int64_t channel) {
    const vint flip = r->flip;
    for (int64_t word = 0; word < r->gathered.words; word++, to += r->gathered.columns) {
        const int8_t *pixels[WORD_DEPTH];
        int64_t strides[WORD_DEPTH];
        UNROLL
        for (int i = 0; i < WORD_DEPTH; i++) {
            const pixel_row row = row_under(r, word * WORD_DEPTH + i, x, channel);
            pixels[i] = row.pixels, strides[i] = row.stride;
        }
        for (int64_t column = 0; column < count; column++) {
            const unit_words words = interleaved(pixels);
            to[column] = (unit_words){{arranged(words.halves[0] ^ flip), arranged(words.halves[1] ^ flip)}};
            UNROLL
            for (int i = 0; i < WORD_DEPTH; i++) pixels[i] += strides[i];
        }
    }
}

/* Each channel gets all the words of its group, one after another. */
static void gather_groups(const window_rows *r, unit_words *to, int64_t x, int64_t count, int64_t channel) {
    const int32_t group = (int32_t)r->step->group_channels;
    const vint flip = r->flip, first_words = (lane_numbers() & -group) / WORD_DEPTH;
    for (int64_t tap = 0; tap < r->step->window.height; tap++) {
        const pixel_row row = row_under(r, tap, x, channel);
        for (int32_t word = 0; word < group / WORD_DEPTH; word++, to += r->gathered.columns) {
            const vint sources[2] = {first_words + word, first_words + word + LANES / WORD_DEPTH};
            for (int64_t column = 0; column < count; column++) {
                const vfloat operands = (vfloat)(load_unit(row.pixels + column * row.stride) ^ flip);
                to[column] = (unit_words){
                    {arranged((vint)permuted(operands, sources[0])), arranged((vint)permuted(operands, sources[1]))}};
            }
        }
    }
}

/* `count` outputs of one unit, from the gathered line. It has room for whole strips. */
INLINE void convolve_unit_as(const integer_depthwise_step *step, gathered_line g, int64_t unit, char *out,
                             int64_t count, int64_t width, int64_t stride, int64_t dilation) {
    const int64_t out_size = step->out_size, out_stride = step->channels * out_size;
    const int8_t *const panel = step->weights + unit * width * g.words * UNIT * WORD_DEPTH;
    const vfloat low = splat(step->low), high = splat(step->high);
    const vfloat scales[2] = {load(step->scales + unit * UNIT), load(step->scales + unit * UNIT + LANES)};
    const vfloat biases[2] = {load(step->bias + unit * UNIT), load(step->bias + unit * UNIT + LANES)};
    for (int64_t x = 0; x < count; x += UNIT_STRIP) {
        vint sums[UNIT_STRIP][2] = {0};
        const unit_words *line = g.line + x * stride;
        int64_t word = 0;
        do {
#ifndef ISA_SCALAR
            _Pragma("GCC unroll 3")
#endif
            for (int64_t tap = 0; tap < width; tap++) {
                UNROLL
                for (int half = 0; half < 2; half++) {
                    const vint weights = load_weights(panel + ((tap * g.words + word) * 2 + half) * LANES * WORD_DEPTH);
                    UNROLL
                    for (int p = 0; p < UNIT_STRIP; p++) {
                        sums[p][half] = dot_add(sums[p][half], line[p * stride + tap * dilation].halves[half], weights);
                        PIN(sums[p][half]);
                    }
                }
            }
            line += g.columns;
        } while (++word < g.words);
        UNROLL
        for (int p = 0; p < UNIT_STRIP; p++, out += out_stride) {
            if (x + p == count) return;
            const vfloat first = multiply_add(to_float(sums[p][0]), scales[0], biases[0]);
            const vfloat second = multiply_add(to_float(sums[p][1]), scales[1], biases[1]);
            if (out_size == 1) {
                store_byte_vectors((int8_t *)out, rounded_within(first, low, high), rounded_within(second, low, high));
            } else {
                store((float *)out, at_most(at_least(first, low), high));
                store((float *)out + LANES, at_most(at_least(second, low), high));
            }
        }
    }
}

static void convolve_unit(const integer_depthwise_step *s, gathered_line g, int64_t unit, char *out, int64_t count) {
    const window *w = &s->window;
    const int is_common = !IS_SCALAR && w->width == 3 && w->dilation_x == 1;
    if (is_common && w->stride_x == 1) convolve_unit_as(s, g, unit, out, count, 3, 1, 1);
    else if (is_common && w->stride_x == 2) convolve_unit_as(s, g, unit, out, count, 3, 2, 1);
    else convolve_unit_as(s, g, unit, out, count, w->width, w->stride_x, w->dilation_x);
}

/* The columns outside the image are the same for every unit. */
static void gather_padding(const window_rows *r, span inside, int64_t columns) {
    const vint zero = (load_unit(r->padding) ^ r->flip)[0] + (vint){0};
    for (int64_t word = 0; word < r->gathered.words; word++) {
        unit_words *line = r->gathered.line + word * r->gathered.columns;
        for (int64_t column = 0; column < inside.first; column++) line[column] = (unit_words){{zero, zero}};
        for (int64_t column = inside.end; column < columns; column++) line[column] = (unit_words){{zero, zero}};
    }
}

static void integer_depthwise_row(const void *fields, int64_t line, void *scratch) {
    const integer_depthwise_step *s = fields;
    const window *w = &s->window;
    const int flips = (s->input.type == TYPE_uint8) != (OPERAND_OFFSET != 0);
    window_rows r = {.step = s, .gathered = lay_out_integer_depthwise(s, SCRATCH(scratch, NULL))};
    r.image = (const int8_t *)s->input.data + line / w->out_height * w->in_height * w->in_width * s->channels;
    r.top = line % w->out_height * w->stride_y - w->pad_top;
    r.flip = (vint)((flips ? (WORD_DEPTH == 4 ? 0x80808080u : 0xff80ff80u) : 0) + (vbits){0});
    memset(r.padding, (int)s->zero, UNIT);
    for (int64_t x = 0; x < w->out_width; x += GATHERED_PIXELS) {
        const int64_t count = least(w->out_width - x, GATHERED_PIXELS), left = x * w->stride_x - w->pad_left;
        const int64_t columns = columns_under(w, round_up(count, UNIT_STRIP));
        span inside = taps_inside(left, columns, 1, w->in_width);
        if (inside.first >= inside.end) inside = (span){0, 0};
        gather_padding(&r, inside, columns);
        for (int64_t unit = 0; unit * UNIT < s->channels; unit++) {
            const int64_t channel = least(unit * UNIT, s->channels - UNIT);
            if (inside.end)
                (s->group_channels == 1 ? gather_rows : gather_groups)(
                    &r, r.gathered.line + inside.first, left + inside.first, inside.end - inside.first, channel);
            char *out = (char *)s->out + ((line * w->out_width + x) * s->channels + channel) * s->out_size;
            convolve_unit(s, r.gathered, unit, out, count);
        }
    }
}

static pte_status run_integer_depthwise(pte_run *run, const integer_depthwise_step *s) {
    const window *w = &s->window;
    const int64_t lines = w->batch * w->out_height;
    const double depth = (double)(taps_in(w) * s->group_channels) / (2 * WORD_DEPTH) + 6;
    pte_parallel(run, integer_depthwise_row, s, lines, (double)(lines * w->out_width * s->channels) * depth / LANES);
    return PTE_OK;
}

DEFINE_STEP_WITH_SCRATCH(integer_depthwise, lay_out_integer_depthwise);
