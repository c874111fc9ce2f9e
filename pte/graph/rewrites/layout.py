"""Rewrites that move a change to channels-last later, until it meets the change back and both go."""

import math
from collections.abc import Sequence
from typing import Any

from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.rewrites.editor import Editor
from pte.graph.vocabulary import DEQUANTIZE, PERMUTE, TO_CHANNELS_FIRST, TO_CHANNELS_LAST
from pte.kernels.reference.rearranging import paddings
from pte.kernels.symbolic import Dim

rules = Handlers()


@rules.on(trait="elementwise")
def elementwise(editor: Editor, *args: Any) -> Value | None:
    """An operand that is not permuted is permuted the other way, if it is constant or smaller than the result."""
    operands = [arg for arg in args if isinstance(arg, Value)]
    others = [operand for operand in operands if _source(editor, operand) is None]
    size = math.prod(editor.output.bound)
    if len(others) == len(operands) or editor.output.rank != 4 or len(editor.node.outputs) > 1:
        return None
    if not all(_is_constant(editor, other) or math.prod(other.bound) < size for other in others):
        return None
    return _moved(editor, *(_channels_first(editor, arg) if isinstance(arg, Value) else arg for arg in args))


@rules.on(trait="copies")
def cast(editor: Editor, input: Value) -> Value | None:
    source = _source(editor, input)
    return source and _moved(editor, source, False, None, name="aten::_to_copy.out")


@rules.on("pte::round_to_int8")
def round_images(editor: Editor, input: Value, nonbatch_dims: int) -> Value | None:
    source = _source(editor, input)
    return _moved(editor, *editor.node.args_with(input=source)) if source and nonbatch_dims >= 3 else None


@rules.on("cat")
def concatenate(editor: Editor, tensors: list[Value], dim: int) -> Value | None:
    others = [tensor for tensor in tensors if _source(editor, tensor) is None]
    if len(others) == len(tensors) or not all(other.rank == 4 and _is_constant(editor, other) for other in others):
        return None
    return _moved(editor, [_channels_first(editor, tensor) for tensor in tensors], TO_CHANNELS_LAST[dim])


@rules.on("slice_copy.Tensor_out")
def slice_along(editor: Editor, input: Value, dim: int) -> Value | None:
    source = _source(editor, input)
    return source and _moved(editor, *editor.node.args_with(input=source, dim=TO_CHANNELS_LAST[dim]))


@rules.on("constant_pad_nd")
def pad(editor: Editor, input: Value, amounts: list[Dim], fill: Any) -> Value | None:
    source, pairs = _source(editor, input), paddings(amounts, input.rank)
    return source and _moved(editor, source, [n for axis in reversed(TO_CHANNELS_FIRST) for n in pairs[axis]], fill)


def _source(editor: Editor, value: Value) -> Value | None:
    """The tensor that `value` is the channels-last form of."""
    node = editor.producer(value, PERMUTE)
    is_change = node and node.arg("dims") == list(TO_CHANNELS_LAST) and node.input.scalar_type is value.scalar_type
    return node.input if node and is_change else None


def _is_constant(editor: Editor, value: Value) -> bool:
    dequantized = editor.producer(value, DEQUANTIZE)
    return (dequantized.input if dequantized else value).constant is not None


def _channels_first(editor: Editor, value: Value) -> Value:
    if source := _source(editor, value):
        return source
    if value.shape == (1,) * value.rank:
        return value
    if dequantized := editor.producer(value, DEQUANTIZE):
        integers = _channels_first(editor, dequantized.input)
        return editor.emit(
            DEQUANTIZE, *dequantized.args_with(input=integers), shape=integers.shape, scalar_type=value.scalar_type
        )
    image = editor.reshaped(value, (*[1] * (4 - value.rank), *value.shape))
    shape = _permuted(image.shape, TO_CHANNELS_FIRST)
    return editor.emit(PERMUTE, image, list(TO_CHANNELS_FIRST), shape=shape, scalar_type=value.scalar_type)


def _moved(editor: Editor, *args: Any, name: str | None = None) -> Value:
    """The node in hand on channels-first arguments, and then the change."""
    node, name = editor.node, name or editor.node.name
    result = editor.emit(name, *args, shape=_permuted(editor.output.shape, TO_CHANNELS_FIRST))
    if successor := editor.producer(result, name):
        successor.origins, node.origins = (*successor.origins, *node.origins), ()
    return editor.emit(PERMUTE, result, list(TO_CHANNELS_LAST))


def _permuted(shape: Sequence[Dim], axes: Sequence[int]) -> list[Dim]:
    return [shape[axis] for axis in axes]
