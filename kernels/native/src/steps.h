/* The steps that the engine runs, and their fields. Python reads the same lists, so they stand only here.
 *
 * Every field is an int64: a size, a stride in elements, an address, or the bits of a double. A step is trusted:
 * Python has checked everything but the indices that arrive as data. */
#pragma once

#include <stdint.h>

/* clang-format off */
/* Python keeps steps within the first five, and sizes scratch by the rest. */
#define LIMITS(X)                                                                                                      \
    X(MAX_THREADS, 255) X(MAX_RANK, 8) X(MAX_OPERANDS, 5) X(MAX_INDICES, 4) X(MAX_FORMULA, 8)                          \
    X(MAX_BLOCK_ROWS, 96) X(SCORE_ROWS, 24) X(PATCH_BLOCK, 30) X(NORM_PARTS, 32) X(CACHE_LINE, 64)

/* The window of a convolution or a pool, over channels-last images. Padding after the image is implied. */
#define WINDOW_FIELDS                                                                                                  \
    batch, in_height, in_width, out_height, out_width, window_height, window_width, stride_y, stride_x, pad_top,       \
        pad_left, dilation_y, dilation_x

/* How a step's input and output are stored: see `coding`. */
#define CODING_FIELDS in_coding[5], out_coding[5]

/* What follows a product: add `residual` (laid out as the output) if it is not 0, clamp, then apply `activation`. */
#define EPILOGUE_FIELDS residual, low, high, activation

/* The first four are control steps, which the step loop runs itself. */
#define STEPS(X)                                                                                                       \
    X(scalar, function, target, a, b)                                                                                  \
    X(check, condition)                                                                                                \
    X(jump, unless, target)                                                                                            \
    X(host, number)                                                                                                    \
    X(load_integer, target, input, type)                                                                               \
    X(copy, out, input, itemsize, rank, sizes[8], strides[2][8])                                                       \
    X(elementwise, compute_type, operands, length, data[6], types[6], rank, sizes[8], strides[6][8], program[8][6])    \
    X(arange, out, type, count, start, step)                                                                           \
    X(gather, picked, source, itemsize, scatter, wraps, indices, index_data[4], index_types[4], limits[4],             \
      limit_strides[4], rank, sizes[8], strides[6][8])                                                                 \
    X(reduce, function, out, input, outer, length, inner)                                                              \
    X(softmax, out, input, rows, length, logarithm)                                                                    \
    X(layer_norm, out, input, weight, bias, means, inverse_deviations, rows, length, epsilon, centered)                \
    X(recode, out, a, b, count, a_coding[5], b_coding[5], out_coding[5], low, high)                                    \
    X(widen, out, input, type, count)                                                                                  \
    X(quantize, out, ranges, input, count, rows_per_range, length, out_bytes, format, is_portable)                     \
    X(pool, out, input, channels, average, divisor, counts_padding, WINDOW_FIELDS, CODING_FIELDS)                      \
    X(depthwise, out, input, weights, bias, padding, channels, expansion[6], WINDOW_FIELDS, CODING_FIELDS,             \
      EPILOGUE_FIELDS)                                                                                                 \
    X(convolution, out, out_size, input, format, weights, bias, scales, offsets, ranges, padding, groups, depth,       \
      channels, pixel_bytes, group_bytes, panel_bytes, WINDOW_FIELDS, EPILOGUE_FIELDS)                                 \
    X(winograd, out, input, spectra, patch_stride, weights, filters, filter_strides[4], factors, bias, padding, depth, \
      channels, WINDOW_FIELDS, EPILOGUE_FIELDS)                                                                        \
    X(resize, out, input, batch, channels, in_height, in_width, out_height, out_width, scale_y, scale_x, bilinear,     \
      align_corners)                                                                                                   \
    X(group_norm, out, input, weight, bias, work, batch, pixels, channels, groups, epsilon, EPILOGUE_FIELDS)           \
    X(cumulative_sum, out, input, type, outer, length, inner)                                                          \
    X(rotary, length, data[4], rank, sizes[8], strides[4][8])                                                          \
    X(matmul, out, left, right, batch, rows, depth, columns, left_strides[2], right_strides[3])                        \
    X(attention, out, query, keys, values, mask, batch, heads, key_heads, rows, length, depth, value_depth, scale,     \
      safe, causal, first_row, out_strides[3], query_strides[3], key_strides[4], value_strides[3], mask_strides[3])

#define SCALAR_FUNCTIONS(X)                                                                                            \
    X(add) X(multiply) X(floor_divide) X(minimum) X(maximum) X(equal) X(less) X(compatible) X(broadcast)

#define TYPES(X) X(float32) X(float64) X(int64) X(int32) X(int16) X(int8) X(uint8) X(bool)

/* Of a product's weights. */
#define FORMATS(X) X(float32) X(int8) X(int4)

#define REDUCTIONS(X) X(sum) X(mean) X(maximum) X(minimum) X(any)

/* Unary, then binary, then ternary. */
#define FUNCTIONS(X)                                                                                                   \
    X(identity) X(clamp) X(gelu) X(gelu_tanh) X(silu) X(hardswish) X(sigmoid) X(tanh) X(exp) X(erf) X(leaky_relu)      \
    X(elu) X(negate) X(abs) X(square) X(cube) X(reciprocal) X(sqrt) X(rsqrt) X(log) X(sin) X(cos) X(floor)             \
    X(ceil) X(logical_not) X(add) X(subtract) X(multiply) X(divide) X(power) X(minimum) X(maximum) X(eq) X(ne)         \
    X(lt) X(le) X(gt) X(ge) X(bit_and) X(bit_or) X(bit_xor) X(where)

/* clang-format on */

#define DECLARE_STEP(name, ...)                                                                                        \
    typedef struct {                                                                                                   \
        int64_t __VA_ARGS__;                                                                                           \
    } name##_step;
STEPS(DECLARE_STEP)

typedef struct {
    int64_t WINDOW_FIELDS;
} window;
#define WINDOW_OF(step) ((const window *)&(step)->batch)

#define DECLARE_LIMIT(name, number) name = number,
#define DECLARE_OPCODE(name, ...) STEP_##name,
#define DECLARE_SCALAR(name) SCALAR_##name,
#define DECLARE_TYPE(name) TYPE_##name,
#define DECLARE_FORMAT(name) FORMAT_##name,
#define DECLARE_REDUCTION(name) REDUCE_##name,
#define DECLARE_FUNCTION(name) FUNCTION_##name,
enum { LIMITS(DECLARE_LIMIT) };
enum { STEPS(DECLARE_OPCODE) STEP_COUNT };
enum { SCALAR_FUNCTIONS(DECLARE_SCALAR) };
enum { TYPES(DECLARE_TYPE) };
enum { FORMATS(DECLARE_FORMAT) };
enum { REDUCTIONS(DECLARE_REDUCTION) };
enum { FUNCTIONS(DECLARE_FUNCTION) };
