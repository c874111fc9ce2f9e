"""Rewrites that recognise layers on quantized operands, before folding can turn their weights into floats."""

from typing import Any

import numpy as np

from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.handlers import Handlers
from pte.graph.ir import Graph, Node, Value, are_float32
from pte.graph.rewrites import views
from pte.graph.rewrites.editor import Editor, apply_rules
from pte.graph.rewrites.factors import LARGEST_FACTOR, is_moderate, per_channel_values
from pte.graph.vocabulary import (
    BYTE_RANGES,
    DEQUANTIZE,
    DEQUANTIZE_CHANNELS,
    EMBEDDING_BITS,
    FITTED_RANGES,
    PERMUTE,
    QUANTIZE,
    RESHAPE,
    ROUNDINGS,
)

rules = Handlers()

FLOAT32 = ScalarType.FLOAT32
_CLAMPS = ("aten::clamp.out", "aten::hardtanh.out", "aten::relu.out")


def recognise_quantization(graph: Graph) -> None:
    if any(node.name.startswith(("quantized_decomposed::", "pte::dequantize")) for node in graph.nodes()):
        apply_rules(graph, [views.rules, rules], fold=False)


@rules.on(QUANTIZE)
def quantized_again(editor: Editor, input: Value, *coding: Any) -> Value | None:
    """Quantizing twice alike changes nothing, and a clamp in between may as well come first."""
    clamp = editor.producer(input, *_CLAMPS)
    dequantize = editor.producer(clamp.args[0] if clamp else input, DEQUANTIZE)
    if dequantize is None or dequantize.args[1:6] != coding or not (coding[0] > 0 and is_moderate(coding[0])):
        return None
    integers: Value = dequantize.args[0]
    first = editor.producer(integers, QUANTIZE, sole=clamp is not None)
    is_in_range = first.args[1:] == coding if first else coding[2:4] == BYTE_RANGES.get(integers.scalar_type)
    if not is_in_range or integers.scalar_type is not editor.output.scalar_type or input.scalar_type is not FLOAT32:
        return None
    if clamp is None:
        return integers
    if first is None or first.args[0].scalar_type is not FLOAT32:
        return None
    return editor.emit(QUANTIZE, editor.emit(clamp.name, first.args[0], *clamp.args[1:], scalar_type=FLOAT32), *coding)


@rules.on(RESHAPE, PERMUTE)
def dequantize_later(editor: Editor, input: Value, *rest: Any) -> Value | None:
    dequantize = editor.producer(input, DEQUANTIZE)
    if dequantize is None:
        return None
    integers, *coding = dequantize.args
    return editor.emit(
        DEQUANTIZE, editor.emit(editor.node.name, integers, *rest, scalar_type=integers.scalar_type), *coding
    )


@rules.on(*(dequantize for _, _, dequantize in FITTED_RANGES))
def fitted_range(editor: Editor, integers: Value, scales: Value, zero_points: Value, *rest: Any) -> Value | None:
    """dequantize(quantize(x, *range), *range), where range = choose_qparams(x)"""
    choose_name, quantize_name, _ = next(names for names in FITTED_RANGES if names[2] == editor.node.name)
    choose, quantize = editor.producer(scales, choose_name), editor.producer(integers, quantize_name)
    if choose is None or quantize is None or choose.outputs[1] is not zero_points:
        return None
    input, is_per_token = choose.args[0], len(choose.args) == 2
    if quantize.args[:5] != (input, scales, zero_points, -128, 127) or not (
        is_per_token or choose.args[1:3] == (-128, 127)
    ):
        return None
    if not are_float32(input, editor.output) or integers.scalar_type is not ScalarType.INT8:
        return None
    return editor.emit("pte::round_to_fitted_range", input, 1 if is_per_token else input.rank)


@rules.on("convolution")
def convolution(
    editor: Editor,
    input: Value,
    weight: Value,
    bias: Value | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    output_padding: list[int],
    groups: int,
) -> Value | None:
    source = _dequantized(editor, input)
    filters = source and not transposed and are_float32(weight, bias, editor.output) and _int8_weight(editor, weight, 0)
    if not (source and filters):
        return None
    integers, scale, zero_point = source.args[:3]
    window = (stride, padding, dilation, groups)
    return editor.emit("pte::quantized_convolution", integers, filters[0], bias, filters[1], scale, zero_point, *window)


@rules.on("linear")
def linear(editor: Editor, input: Value, weight: Value, bias: Value | None) -> Value | None:
    if not are_float32(input, weight, bias, editor.output):
        return None
    nibbles = editor.producer(weight, "pte::dequantize_int4")
    if nibbles and nibbles.args[1].shape[1:] == (1,) and _may_overflow(nibbles.args[1]):
        return None
    return _linear(editor, input, nibbles.args[:2] if nibbles else _int8_weight(editor, weight, 0), bias)


@rules.on("mm")
def mm(editor: Editor, input: Value, weight: Value) -> Value | None:
    return _product(editor, input, weight, None)


@rules.on("addmm")
def addmm(editor: Editor, bias: Value, input: Value, weight: Value, beta: float, alpha: float) -> Value | None:
    return _product(editor, input, weight, bias) if bias.shape == weight.shape[1:] and alpha == beta == 1 else None


@rules.on(*EMBEDDING_BITS)
def embedding(
    editor: Editor, weight: Value, scales: Value, zeros: Value | None, low: int, high: int, indices: Value, *rest: Any
) -> Value | None:
    """Plain lookups of the rows and their scales, and arithmetic on those rows alone."""
    bits, width, groups = EMBEDDING_BITS[editor.node.name], editor.output.shape[-1], (*scales.bound, 1)[1]
    if not (are_float32(editor.output) and isinstance(width, int) and groups and width % groups == 0):
        return None
    if weight.scalar_type not in BYTE_RANGES or scales.is_dynamic:
        return None

    def looked_up(table: Value, index: Value) -> Value:
        shape = (*index.shape, table.shape[1])
        return editor.emit(
            "aten::embedding.out", table, index, -1, False, False, shape=shape, scalar_type=table.scalar_type
        )

    def by_group(parameter: Value) -> Value:
        table = editor.reshaped(parameter, (parameter.shape[0], groups))
        floats = editor.emit("aten::_to_copy.out", table, False, None, shape=table.shape)
        return editor.reshaped(looked_up(floats, indices), (*indices.shape, groups, 1))

    rows = looked_up(weight, indices)
    if bits < 8:
        unsigned = editor.emit(
            "aten::bitwise_and.Scalar_out", rows, 255, shape=rows.shape, scalar_type=ScalarType.INT32
        )
        rows = looked_up(Value.of(Constant.of(_fields_of_bytes(bits), FLOAT32)), unsigned)
    shape = (*indices.shape, groups, width // groups)
    rows = editor.reshaped(rows, shape)
    if zeros is not None:
        rows = editor.emit("aten::sub.out", rows, by_group(zeros), 1, shape=shape)
    return editor.reshaped(editor.emit("aten::mul.out", rows, by_group(scales), shape=shape), editor.output.shape)


def _product(editor: Editor, input: Value, weight: Value, bias: Value | None) -> Value | None:
    if not are_float32(input, weight, bias, editor.output) or weight.rank != 2:
        return None
    turned = editor.producer(weight, PERMUTE)
    if turned and turned.args[1][0] % 2 == 1:
        return _linear(editor, input, _int8_weight(editor, turned.args[0], 0), bias)
    found = _int8_weight(editor, weight, 1)
    rows = found and editor.emit(PERMUTE, found[0], [1, 0], shape=weight.shape[::-1], scalar_type=ScalarType.INT8)
    return _linear(editor, input, found and rows and (rows, found[1]), bias)


def _linear(editor: Editor, input: Value, weight: Any, bias: Value | None) -> Value | None:
    if not weight:
        return None
    integers, scales = weight
    if (source := _dequantized(editor, input)) and integers.scalar_type is ScalarType.INT8:
        return editor.emit("pte::quantized_linear", source.args[0], integers, bias, scales, *source.args[1:3])
    flattening = editor.producer(input, RESHAPE)
    rounding = editor.producer(flattening.args[0] if flattening else input, *ROUNDINGS)
    if rounding is None:
        return None
    floats, nonbatch_dims = rounding.args
    if nonbatch_dims == floats.rank:
        nonbatch_dims = input.rank
    elif flattening and (nonbatch_dims != 1 or floats.shape[-1] != input.shape[-1]):
        return None
    if nonbatch_dims < 1 or not are_float32(floats):
        return None
    rounding_args = (nonbatch_dims, ROUNDINGS[rounding.name])
    return editor.emit(
        "pte::dynamic_linear", editor.reshaped(floats, input.shape), integers, bias, scales, *rounding_args
    )


def _dequantized(editor: Editor, value: Value) -> Node | None:
    node = editor.producer(value, DEQUANTIZE)
    limits = node and BYTE_RANGES.get(node.args[0].scalar_type)
    if not (node and limits and limits[0] <= node.args[2] <= limits[1] and are_float32(value)):
        return None
    return None if _may_overflow(node.args[1]) else node


def _int8_weight(editor: Editor, value: Value, axis: int) -> tuple[Value, Value] | None:
    """The integers, and a scale for each output along `axis`, of a weight with no zero point."""
    node = editor.producer(value, DEQUANTIZE, DEQUANTIZE_CHANNELS)
    if node is None or node.args[0].scalar_type is not ScalarType.INT8 or value.is_dynamic:
        return None
    integers, scales, zero_points = node.args[:3]
    if (zero_points is not None and editor.number(zero_points) != 0) or _may_overflow(scales):
        return None
    outputs = value.bound[axis]
    if node.name == DEQUANTIZE:
        return integers, Value.of(Constant.computed(FLOAT32, (outputs,), np.full, outputs, scales))
    return (integers, editor.reshaped(scales, (outputs,))) if node.args[3] % value.rank == axis else None


def _may_overflow(scales: Value | float) -> bool:
    """An integer layer scales its sums, not their terms. That is harmless for tiny scales, as dead channels have."""
    values = per_channel_values(scales.constant) if isinstance(scales, Value) else scales
    return values is not None and not np.all(np.abs(values) <= LARGEST_FACTOR)


def _fields_of_bytes(bits: int) -> Any:
    """The signed elements of each byte. Nibbles are stored high first, pairs of bits low first."""
    shifts = np.array([4, 0] if bits == 4 else [0, 2, 4, 6])
    return (np.arange(256)[:, None] >> shifts) % 2**bits - 2 ** (bits - 1)
