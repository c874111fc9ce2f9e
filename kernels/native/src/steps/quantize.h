/* Steps that prepare the left rows of integer products. */
#include "../halves.h"
#include "../integer_tile.h"
#include "../ranges.h"
#include "../walk.h"

/* Bytes as operands. Unsigned ones are shifted down by 128 first. */
STEP(widen, operand *out, typed_input input, int64_t count);

static void widen_part(const void *fields, int64_t task, void *scratch) {
    (void)scratch;
    const widen_step *s = fields;
    operand *restrict out = s->out;
    const int8_t *in = s->input.data, flip = s->input.type == TYPE_uint8 ? -128 : 0;
    for (int64_t i = task * TASK_ELEMENTS, end = least(i + TASK_ELEMENTS, s->count); i < end; i++)
        out[i] = (operand)((int8_t)(in[i] ^ flip) + OPERAND_OFFSET);
}

static pte_status run_widen(pte_run *run, const widen_step *s) {
    pte_parallel(run, widen_part, s, divide_up(s->count, TASK_ELEMENTS), (double)s->count / LANES);
    return PTE_OK;
}

DEFINE_STEP(widen);

/* The elements, as the floats that hold them. */
INLINE vfloat steps_of(fitted_range range, const float *in, int64_t count) {
    vfloat x = load_up_to(in, count) * range.inverse;
    return (vfloat)rounded_within(x, splat(-128 - range.zero), splat(127 - range.zero)) - (ROUNDER - range.zero);
}

INLINE vint to_int(vfloat whole) { return __builtin_convertvector(whole, vint); }

INLINE void quantize_block(fitted_range range, activation_block *block, const float *in, int64_t count) {
    vfloat sum = {0};
    UNROLL
    for (int i = 0; i < BLOCK_DEPTH; i += LANES) {
        vfloat steps = i < count ? steps_of(range, in + i, count - i) : splat(0.0f);
        store_bytes(block->elements + i, to_int(steps));
        sum += steps;
    }
    block->start = nibble_sum((int32_t)lane_sum(sum));
}

/* Two swaps turn each eight bytes from 01234567 into 02134657, and that into 02461357. */
INLINE void put_even_first(activation_block *block) {
    typedef uint64_t eights __attribute__((vector_size(16)));
    for (int i = 0; i < BLOCK_DEPTH; i += sizeof(eights)) {
        eights x, swapped;
        memcpy(&x, block->elements + i, sizeof x);
        swapped = (x ^ x >> 8) & 0x0000ff000000ff00, x ^= swapped ^ swapped << 8;
        swapped = (x ^ x >> 16) & 0x00000000ffff0000, x ^= swapped ^ swapped << 16;
        memcpy(block->elements + i, &x, sizeof x);
    }
}

static void quantize_row(weight_format format, fitted_range range, void *out, const float *in, int64_t length) {
    if (format == FORMAT_float32) {
        for (int64_t i = 0; i < length; i += LANES)
            store_up_to((float *)out + i, (steps_of(range, in + i, length - i) - range.zero) * range.scale, length - i);
    } else if (format == FORMAT_int8) {
        for (int64_t i = 0; i < length; i += LANES) {
            const vint operands = to_int(steps_of(range, in + i, length - i)) + OPERAND_OFFSET;
            if (sizeof(operand) == 1) store_bytes((int8_t *)out + i, operands);
            else store_shorts((uint16_t *)out + i, (vbits)operands);
        }
    } else {
        activation_block *blocks = out;
        int64_t whole = length / BLOCK_DEPTH;
        for (int64_t b = 0; b < whole; b++) quantize_block(range, &blocks[b], in + b * BLOCK_DEPTH, BLOCK_DEPTH);
        if (length % BLOCK_DEPTH) quantize_block(range, &blocks[whole], in + whole * BLOCK_DEPTH, length % BLOCK_DEPTH);
        /* In a pass of its own, since a load that spans several recent stores must wait for them. */
        for (int64_t b = 0; b < divide_up(length, BLOCK_DEPTH); b++) put_even_first(&blocks[b]);
    }
}

/* Dynamic quantization. Each `rows_per_range` dense rows share a range that is fitted to them. As float32 the
 * result is dequantized again. Otherwise a row takes `out_bytes`, whole vectors, and has an entry in `ranges`. */
STEP(quantize, void *out, OPTIONAL row_range *ranges, const float *input, int64_t count, int64_t rows_per_range,
     int64_t length, int64_t out_bytes, weight_format format, fit_method method, float least_scale);

static void quantize_range(const void *fields, int64_t index, void *scratch) {
    (void)scratch;
    const quantize_step *s = fields;
    int64_t first = index * s->rows_per_range;
    interval numbers = interval_of(s->input + first * s->length, s->rows_per_range * s->length);
    fitted_range range = fit_to_int8(numbers, s->method, s->least_scale);
    for (int64_t row = first; row < first + s->rows_per_range; row++) {
        quantize_row(s->format, range, (char *)s->out + row * s->out_bytes, s->input + row * s->length, s->length);
        float offset = s->format == FORMAT_int8 ? OPERAND_OFFSET : 0;
        if (s->ranges) s->ranges[row] = (row_range){range.scale, range.zero + offset};
    }
}

static pte_status run_quantize(pte_run *run, const quantize_step *s) {
    pte_parallel(run, quantize_range, s, s->count, (double)(s->count * s->rows_per_range * s->length) * 6 / LANES);
    return PTE_OK;
}

DEFINE_STEP(quantize);
