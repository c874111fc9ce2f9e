"""Quantized layers as portable files and XNNPACK payloads spell them, for the tests of kernels and rewrites."""

import math
import os
from dataclasses import dataclass
from unittest import mock

import numpy as np

import pte
from pte.core.scalar_type import ScalarType
from tests.accel.tracing import ISAS
from tests.flatbuffer_writer import Fields, i32, u8
from tests.payload_writer import NONE, Xnnpack, per_channel, per_group

INT8, FLOAT32 = int(ScalarType.INT8), int(ScalarType.FLOAT32)
# XNNPACK's numbers for nodes and datatypes.
FULLY_CONNECTED, CONVERT = 2, 18
QINT8, QCINT8, QCINT4, QDINT8, QBINT4 = 3, 6, 8, 9, 10


def call(net, name, *args, **options):
    return net.call(f"quantized_decomposed::{name if '.' in name else name + '.out'}", *args, **options)


def weight_bytes(program):
    """What the packed weights take, at each instruction set."""
    sizes = []
    for isa in ISAS:
        with mock.patch.dict(os.environ, PTE_ISA=isa):
            sizes.append(
                pte.Program.load(pte.BufferDataLoader(program)).memory_requirements("forward", backend="native").weights
            )
    return sizes


@dataclass(frozen=True)
class Coding:
    scale: float
    zero: int
    low: int = -128
    high: int = 127
    dtype: str = "int8"

    @classmethod
    def random(cls, net, dtype=None, scale=0.02):
        """Mostly with a zero point near the middle, so that few results saturate."""
        dtype = dtype or net.pick("int8", "uint8")
        low = int(np.iinfo(dtype).min)
        zero = low + net.pick(0, 255, 128, net.number(64, 192), net.number(64, 192))
        return cls(
            scale * net.number(70_001, 139_999) / 100_003,
            zero,
            *net.pick((low, low + 255), (low + 1, low + 250)),
            dtype,
        )

    @property
    def arguments(self):
        return self.scale, self.zero, self.low, self.high, int(ScalarType[self.dtype.upper()])

    def quantize(self, net, floats):
        return call(net, "quantize_per_tensor", floats, *self.arguments)

    def dequantize(self, net, integers):
        return call(net, "dequantize_per_tensor", integers, *self.arguments, None, dtype="float32")

    def rounded(self, net, floats):
        return self.dequantize(net, self.quantize(net, floats))

    def operand(self, net, shape):
        """Floats from bytes of any value, in any layout."""
        least = int(np.iinfo(self.dtype).min)
        return self.dequantize(net, net.operand(shape, self.dtype, (least, least + 256)))


def channel_scales(net, shape, depth, largest=128):
    """Such that a layer's results stay near its inputs' size."""
    return (net.elements(shape, "int32", (500, 1500)) / (1000 * largest * math.sqrt(depth))).astype(np.float32)


def dequantized_weight(net, integers, scales, axis=0, zero_points=None):
    parameters = [None if array is None else net.constant(array) for array in (scales, zero_points)]
    weight = net.constant(integers, dim_order=net.permutation(integers.ndim))
    return call(net, "dequantize_per_channel", weight, *parameters, axis, -128, 127, INT8, None, dtype="float32")


def int8_weight(net, *shape, axis=0):
    """With one scale, or one for each output along `axis`."""
    integers, outputs = net.elements(shape, "int8", (-128, 128)), shape[axis]
    scales = channel_scales(net, [outputs], integers.size // outputs)
    if net.number(0, 3) == 0:
        return Coding(float(scales[0]), 0).dequantize(net, net.constant(integers))
    zero_points = net.pick(None, np.zeros(outputs, np.int64))
    return dequantized_weight(net, integers, scales.astype(net.pick("float32", "float64")), axis, zero_points)


def int8_linear(net, input, columns):
    """In any of the spellings that fit the input's rank."""
    depth, bias = input.shape[-1], net.weight(columns) if net.flag() else None
    spelling = net.pick("linear", "permuted", "columns") if input.rank == 2 else "linear"
    if spelling == "linear":
        return net.call("linear", input, int8_weight(net, columns, depth), bias)
    if spelling == "permuted":
        right = net.call("permute_copy", int8_weight(net, columns, depth), [1, 0])
    else:
        right = int8_weight(net, depth, columns, axis=1)
    return net.call("addmm", bias, input, right, 1, 1) if bias else net.call("mm", input, right)


def fitted_per_tensor(net, input, limits=(-128, 127)):
    range = call(net, "choose_qparams.Tensor_out", input, *limits, 1e-7, INT8, outs=2)
    integers = call(net, "quantize_per_tensor.Tensor_out", input, *range, *limits, INT8)
    return call(net, "dequantize_per_tensor.Tensor_out", integers, *range, *limits, INT8, None, dtype="float32")


def fitted_per_token(net, input, limits=(-128, 127), fitted_to=None):
    range = call(net, "choose_qparams_per_token_asymmetric", fitted_to or input, INT8, outs=2)
    integers = call(net, "quantize_per_token", input, *range, *limits, INT8, dtype="int8")
    return call(net, "dequantize_per_token", integers, *range, *limits, INT8, FLOAT32, dtype="float32")


def cast(net, input, dtype):
    return net.call("dim_order_ops::_to_dim_order_copy.out", input, False, None, dtype=dtype)


def fitted_by_torchao(net, input, least_scale=2.0**-126, steps=255, least=-128, axis=-1, fitted_to=None):
    """Its per-token `choose_qparams_affine`, `quantize_affine` and `dequantize_affine`, as the exporter writes them."""

    def number(value):
        return net.constant(np.float32(value))

    def with_zero(name, reduction):
        extremes = net.call(reduction, fitted_to or input, [axis], keeps)
        return net.call(name, extremes, net.call("full_like", extremes, 0, None, dtype="float32"))

    def per_token(parameter):
        return parameter if keeps else net.call("unsqueeze_copy", parameter, axis)

    def through_bytes(floats):
        return cast(net, cast(net, floats, "int8"), "float32")

    keeps = net.flag()
    low, high = with_zero("minimum", "amin"), with_zero("maximum", "amax")
    scale = net.call("clamp", net.call("div", net.call("sub", high, low, 1), number(steps)), least_scale, None)
    below = net.call("round", net.call("div", low, scale))
    zero = net.call("sub", cast(net, net.constant(np.int64(-128)), "float32"), below, 1)
    zero = per_token(net.pick(through_bytes, lambda same: same)(net.call("clamp", zero, -128, 127)))
    inverse = net.call("mul", net.call("reciprocal", per_token(scale)), number(1))
    integers = net.call("add", net.call("round", net.call("mul", input, inverse)), zero, 1)
    integers = through_bytes(net.call("clamp", integers, least, 127))
    return net.call("mul", net.call("sub", integers, zero, 1), per_token(scale))


def torchao_weight(net, bits, outputs, groups, group_depth, is_symmetric=True, scale_type="float32"):
    """Its `dequantize_affine`, as the exporter writes it. Integers take a byte each."""
    top, shape = 2 ** (bits - 1), [outputs, groups, 1]
    integers = net.elements([outputs, groups, group_depth], "int8", (-top, top))
    integers.flat[-1] = -top
    zero_points = net.constant(net.elements(shape, "int8", (0, 1) if is_symmetric else (-top, top)))
    scales = channel_scales(net, shape, groups * group_depth, top)
    if scale_type == "bfloat16":
        scales = (scales.view(np.uint32) & 0xFFFF0000).view(np.float32)
    centred = net.call("sub", cast(net, net.constant(integers), "float32"), cast(net, zero_points, "float32"), 1)
    return net.call("view_copy", net.call("mul", centred, net.constant(scales)), [outputs, groups * group_depth])


def dynamic_payload(shape, elements, scales, bits, bias=None, nonbatch_dims=1, bounds=None):
    """A program with XNNPACK's dynamically quantized layer. `scales` has a column for each group, or is a vector."""
    p, out_shape = Xnnpack(), (*shape[:-1], len(elements))
    input = p.input(shape, dynamic=True)
    rounded = p.value(shape, QDINT8, (u8(3), Fields(i32(nonbatch_dims))))
    if bits == 8:
        weight = p.constant(elements.astype(np.int8), QCINT8, per_channel(scales, 0))
    else:
        # The spare nibble of an odd row may hold anything.
        nibbles = np.pad(elements + 8, [(0, 0), (0, shape[-1] % 2)], constant_values=13).astype(np.uint8)
        is_grouped = scales.ndim == 2
        kind = (
            (QBINT4, per_group(scales, shape[-1] // scales.shape[1]))
            if is_grouped
            else (QCINT4, per_channel(scales, 0))
        )
        weight = p.constant(nibbles[:, ::2] + 16 * nibbles[:, 1::2], *kind, sizes=elements.shape)
    shifts = NONE if bias is None else p.constant(bias)
    p.node(CONVERT, input, rounded)
    p.node(FULLY_CONNECTED, rounded, weight, shifts, p.output(out_shape, dynamic=True), bounds=bounds)
    return p.program()


def embedding(net, bits, indices, rows, groups, group_width):
    """`groups` is None for scales that are a vector."""
    name = {8: "embedding_byte", 4: "embedding_4bit", 2: "embedding_2bit"}[bits]
    dtype, shape = net.pick("int8", "uint8") if bits == 8 else "uint8", [rows, groups] if groups else [rows]
    table = net.elements([rows, (groups or 1) * group_width * bits // 8], "uint8", (0, 256)).view(dtype)
    zero_points = net.constant(net.elements(shape, "int8", (-2, 2)).astype(np.float32)) if net.flag() else None
    operands = (net.constant(table), net.constant(channel_scales(net, shape, 1)), zero_points)
    limits = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    if net.flag():
        return call(net, name, *operands, *limits, indices, dtype="float32")
    return call(net, f"{name}.dtype_out", *operands, *limits, indices, FLOAT32, dtype="float32")
