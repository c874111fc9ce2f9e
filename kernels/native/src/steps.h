/* The list of steps. step.h says how one is declared, in its own file.
 *
 * A VECTOR step is compiled for each width of vector. A PLAIN one gains nothing from that, and is compiled once. A DOT
 * step is also compiled for the instruction sets that add only a dot product of bytes. */

#ifdef ISA_GENERIC
#include "steps/accumulate.h"
#include "steps/arange.h"
#include "steps/choose_ranges.h"
#include "steps/embedding_bag.h"
#include "steps/gather.h"
#include "steps/load_integer.h"
#include "steps/masks.h"
#include "steps/search.h"
#include "steps/sort.h"
#include "steps/pick_pixels.h"
#include "steps/resize_bytes.h"
#endif

#ifndef ISA_EXTENDS
#include "steps/attention.h"
#include "steps/box_pool.h"
#include "steps/convolution.h"
#include "steps/copy.h"
#include "steps/delta_rule.h"
#include "steps/depthwise.h"
#include "steps/distances.h"
#include "steps/elementwise.h"
#include "steps/fourier.h"
#include "steps/grid_sample.h"
#include "steps/group_norm.h"
#include "steps/matmul.h"
#include "steps/normalization.h"
#include "steps/pool.h"
#include "steps/recode.h"
#include "steps/reduce.h"
#include "steps/resize.h"
#include "steps/rotary.h"
#include "steps/softmax.h"
#include "steps/winograd.h"
#endif

#include "steps/integer_depthwise.h"
#include "steps/quantize.h"

/* clang-format off */
#define STEPS(PLAIN, VECTOR, DOT) \
    PLAIN(accumulate) \
    PLAIN(arange) \
    VECTOR(attention) \
    VECTOR(box_pool) \
    PLAIN(check_offsets) \
    PLAIN(choose_ranges) \
    VECTOR(convolution) \
    VECTOR(copy) \
    PLAIN(count_nonzero) \
    VECTOR(delta_rule) \
    VECTOR(depthwise) \
    VECTOR(distances) \
    VECTOR(elementwise) \
    PLAIN(embedding_bag) \
    VECTOR(extreme) \
    VECTOR(fourier) \
    PLAIN(gather) \
    VECTOR(grid_sample) \
    VECTOR(group_norm) \
    DOT(integer_depthwise) \
    VECTOR(layer_norm) \
    PLAIN(load_integer) \
    PLAIN(masked_copy) \
    VECTOR(matmul) \
    PLAIN(nonzero) \
    PLAIN(pick_pixels) \
    VECTOR(pool) \
    DOT(quantize) \
    VECTOR(recode) \
    PLAIN(repeat_indices) \
    VECTOR(resize) \
    PLAIN(resize_bytes) \
    VECTOR(rotary) \
    PLAIN(search) \
    VECTOR(softmax) \
    PLAIN(sort) \
    VECTOR(sum) \
    PLAIN(total_repeats) \
    DOT(widen) \
    VECTOR(winograd)

/* Each LIMIT, ENUM and STRUCT. */
#define DECLARATIONS(X) \
    X(CACHE_LINE) \
    X(MAX_FORMULA) \
    X(MAX_GIVEN_TAPS) \
    X(MAX_INDICES) \
    X(MAX_OPERANDS) \
    X(MAX_RANK) \
    X(MAX_WINOGRAD_SLICES) \
    X(attended) \
    X(bag_mode) \
    X(coding) \
    X(combination) \
    X(conversion) \
    X(element_type) \
    X(elementwise_function) \
    X(epilogue) \
    X(expansion) \
    X(fit_method) \
    X(given_tap) \
    X(grid_interpolation) \
    X(grid_padding) \
    X(head_tensor) \
    X(index_tensor) \
    X(instruction) \
    X(lines) \
    X(packed_weights) \
    X(ranks) \
    X(reduction) \
    X(resize_filter) \
    X(resized_axis) \
    X(resizing) \
    X(scalar_function) \
    X(transform_kind) \
    X(typed_input) \
    X(typed_output) \
    X(weight_format) \
    X(window_axis) \
    X(window)
/* clang-format on */
