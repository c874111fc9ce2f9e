/* The kinds of field that several steps have. */
#pragma once

#include "step.h"

LIMIT(MAX_RANK, 8);

/* The narrower floats come before float64, and the integers after it. */
ENUM(element_type, TYPE_float32, TYPE_float16, TYPE_bfloat16, TYPE_float64, TYPE_int64, TYPE_int32, TYPE_int16,
     TYPE_uint16, TYPE_int8, TYPE_uint8, TYPE_bool);

/* Elements of any of those types. */
STRUCT(typed_input, const void *data, element_type type);
STRUCT(typed_output, void *data, element_type type);

/* Between any two of float32, float16 and bfloat16. Left out, or from a type to itself, it keeps an element's bytes. */
STRUCT(conversion, element_type source, element_type target);

/* Unary, then binary, then ternary. Those of a kind that have no vector form come last. Some have parameters:
 *
 *     function       alpha                      beta
 *     clamp          the least                  the most
 *     leaky_relu     the negative side's slope
 *     elu            the negative side's scale  that of its input
 *     softplus       PyTorch's beta             the threshold
 *     add, subtract  the second term's factor */
ENUM(elementwise_function, FUNCTION_identity, FUNCTION_clamp, FUNCTION_gelu, FUNCTION_gelu_tanh, FUNCTION_silu,
     FUNCTION_hardswish, FUNCTION_sigmoid, FUNCTION_tanh, FUNCTION_exp, FUNCTION_erf, FUNCTION_leaky_relu, FUNCTION_elu,
     FUNCTION_mish, FUNCTION_softplus, FUNCTION_expm1, FUNCTION_log2, FUNCTION_log10, FUNCTION_log1p, FUNCTION_round,
     FUNCTION_trunc, FUNCTION_negate, FUNCTION_abs, FUNCTION_square, FUNCTION_cube, FUNCTION_reciprocal, FUNCTION_sqrt,
     FUNCTION_rsqrt, FUNCTION_log, FUNCTION_sin, FUNCTION_cos, FUNCTION_floor, FUNCTION_ceil, FUNCTION_round_to_float16,
     FUNCTION_round_to_bfloat16, FUNCTION_logical_not, FUNCTION_sign, FUNCTION_exp2, FUNCTION_erfc, FUNCTION_tan,
     FUNCTION_asin, FUNCTION_acos, FUNCTION_atan, FUNCTION_sinh, FUNCTION_cosh, FUNCTION_asinh, FUNCTION_acosh,
     FUNCTION_atanh,

     FUNCTION_add, FUNCTION_subtract, FUNCTION_multiply, FUNCTION_divide, FUNCTION_minimum, FUNCTION_maximum,
     FUNCTION_eq, FUNCTION_ne, FUNCTION_lt, FUNCTION_le, FUNCTION_gt, FUNCTION_ge, FUNCTION_bit_and, FUNCTION_bit_or,
     FUNCTION_bit_xor, FUNCTION_left_shift, FUNCTION_right_shift, FUNCTION_logical_and, FUNCTION_logical_or,
     FUNCTION_logical_xor, FUNCTION_trunc_divide, FUNCTION_hypot, FUNCTION_copysign, FUNCTION_power,
     FUNCTION_floor_divide, FUNCTION_remainder, FUNCTION_fmod, FUNCTION_atan2,

     FUNCTION_where);

/* A window of `taps` that takes `count` places along an axis of `size`. */
STRUCT(window_axis, int64_t size, int64_t count, int64_t taps, int64_t stride, int64_t padding, int64_t dilation);

/* The window of a convolution or a pool, over channels-last images. Padding after the image is implied. A volume is
 * a stack of images, its `slices`. */
STRUCT(window, int64_t batch, int64_t in_height, int64_t in_width, int64_t out_height, int64_t out_width,
       int64_t height, int64_t width, int64_t stride_y, int64_t stride_x, int64_t pad_top, int64_t pad_left,
       int64_t dilation_y, int64_t dilation_x, OPTIONAL window_axis slices);

INLINE window_axis slices_of(const window *w) {
    return w->slices.taps ? w->slices : (window_axis){.size = 1, .count = 1, .taps = 1, .stride = 1, .dilation = 1};
}

/* Each slice of the output counts as one. */
INLINE int64_t output_images(const window *w) { return times(w->batch, slices_of(w).count); }

INLINE int64_t taps_in(const window *w) { return times(slices_of(w).taps, times(w->height, w->width)); }

/* The input's image that is under one of the window's slices for an image of the output, or -1 in the padding. */
INLINE int64_t image_under(const window *w, int64_t image, int64_t tap) {
    const window_axis *axis = &w->slices;
    if (!axis->taps) return image;
    const int64_t z = image % axis->count * axis->stride - axis->padding + tap * axis->dilation;
    return z >= 0 && z < axis->size ? image / axis->count * axis->size + z : -1;
}

/* What follows a product: add `residual`, which is laid out as the output, clamp, and then apply `activation`. */
STRUCT(epilogue, OPTIONAL const float *residual, float low, float high, elementwise_function activation, float alpha,
       float beta, elementwise_function rounding);
