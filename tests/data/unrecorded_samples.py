"""Sample calls of the operators that PyTorch cannot record, with all their arguments.

A result is float32, unless a type follows the arguments.
"""

import numpy as np

from pte.core.scalar_type import ScalarType


def samples():
    generator = np.random.default_rng(0)

    def floats(*shape):
        return generator.standard_normal(shape, np.float32)

    def integers(*shape, dtype=np.int8):
        return generator.integers(0, 256, shape).astype(dtype)

    lowest = np.finfo(np.float32).min
    mask = np.float32([[0, -np.inf, 1], [-np.inf] * 3, [lowest] * 3, [-np.inf, lowest, lowest]])
    for batch in ((), (2,), (2, 1, 2)):
        operands = floats(*batch, 4, 5), floats(*batch, 5, 3), floats(*batch, 3, 6)
        yield "pte::attention", *operands, mask, 0.5, True
        yield "pte::attention", *operands, mask[0], 0.5, False
        yield "pte::attention", *operands, None, 1.0, True
        yield "pte::rotary", floats(*batch, 2, 6), floats(2, 6), floats(1, 6)
        yield "aten::rms_norm", floats(*batch, 3, 5), [5], floats(5), 1e-3
        yield "aten::rms_norm", floats(*batch, 3, 5), [3, 5], None, 1e-3
    yield "executorch_prim::et_view.default", floats(2, 6), [3, -1]
    yield "llama::fallback.out", floats(2, 3)
    yield "aten::empty.out", [2, 3], None
    for name in ("aten::empty_permuted.out", "aten::empty_strided.out", "dim_order_ops::_empty_dim_order.out"):
        yield name, [2, 3], [1, 0]
    yield "aten::new_empty_strided.out", floats(1), [2, 3], [1, 2]
    yield "pte::float_tensor", 0x4004 << 48
    rows, columns = np.array([[2], [0], [-1], [1]]), np.array([1, 1, 0], np.int32)
    yield "pte::resample", floats(2, 3, 2), [1, 2], [1, 1], [rows, columns], []
    yield "pte::resample", floats(2, 3, 2), [1, 2], [2, 1], [rows, rows[::-1], columns], [floats(4), floats(4, 1)]
    yield "pte::window_argmax", floats(2, 7, 6), 3, 2
    yield "pte::with_sizes", floats(2, 3), [-1, 3]
    yield "pte::suppress_overlaps", np.abs(floats(2, 6, 4)), floats(2, 6, 3), 0.2, 0.0, 4, True

    byte_range = (-128, 127, int(ScalarType.INT8))
    yield "cortex_m::quantize_per_tensor.out", floats(2, 9), 0.02, -3, *byte_range, ScalarType.INT8
    yield "cortex_m::dequantize_per_tensor.out", integers(2, 9), 0.02, -3, *byte_range
    yield "cortex_m::minimum.out", integers(2, 9), integers(9), ScalarType.INT8
    yield "cortex_m::maximum.out", integers(2, 9), integers(9), ScalarType.INT8
    yield "cortex_m::transpose.out", integers(2, 3, 4), [2, 0, 1], ScalarType.INT8
    yield "cortex_m::quantized_div.out", integers(2, 9), 1, integers(2, 9), -2, 3, 20.0, ScalarType.INT8

    scales, unit = np.abs(floats(4)) / 100, [1, 1]
    nibbles = integers(4, 16, dtype=np.uint8)
    yield "pte::dequantize_int4", nibbles, floats(4, 2), 32
    yield "pte::quantized_linear", integers(2, 3, 5), integers(4, 5), floats(4), scales, 0.1, 3
    image, filters = integers(1, 3, 6, 5), integers(4, 3, 3, 2)
    yield "pte::quantized_convolution", image, filters, None, scales, 0.1, 3, [2, 1], unit, unit, 1
    for fit in (("xnnpack", 0.0), ("executorch", 0.0), ("torchao", 1e-7)):
        yield "pte::round_to_int8", floats(2, 3, 4), 2, *fit
        yield "pte::dynamic_linear", floats(3, 5), integers(4, 5), floats(4), scales, 1, *fit
        yield "pte::dynamic_linear", floats(3, 32), nibbles, None, scales[:, None], 1, *fit
