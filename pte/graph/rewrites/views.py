"""Rewrites that cancel copies, reshapes and layout changes."""

from collections.abc import Sequence
from typing import Any

from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.rewrites.editor import Editor
from pte.graph.vocabulary import PERMUTE, RESHAPE

rules = Handlers()


@rules.on(trait="copies")
def needless_copy(editor: Editor, input: Value) -> Value | None:
    return input if input.scalar_type is editor.output.scalar_type else None


@rules.on("expand_copy slice_copy.Tensor_out constant_pad_nd")
def whole_tensor(editor: Editor, input: Value, *, pad: Sequence[Any] = ()) -> Value | None:
    is_whole = input.shape == editor.output.shape and all(amount == 0 for amount in pad)
    return needless_copy(editor, input) if is_whole else None


@rules.on(trait="reshapes")
def reshape(editor: Editor, input: Value) -> Value | None:
    shape = editor.output.shape
    if input.scalar_type is not editor.output.scalar_type:
        return None
    if input.shape == shape:
        return input
    if earlier := editor.producer(input, RESHAPE):
        return editor.reshaped(earlier.input, shape)
    return None if editor.node.name == RESHAPE else editor.reshaped(input, shape)


@rules.on(PERMUTE)
def permute(editor: Editor, input: Value, dims: list[int]) -> Value | None:
    rank = input.rank
    axes = [dim % rank for dim in dims]
    if axes == sorted(axes):
        return needless_copy(editor, input)
    if earlier := editor.producer(input, PERMUTE):
        axes = [earlier.arg("dims")[axis] % rank for axis in axes]
        cancels = axes == sorted(axes) and needless_copy(editor, earlier.input)
        return cancels or editor.emit(PERMUTE, earlier.input, axes)
    return None


@rules.on("cat")
def lone_part(editor: Editor, tensors: list[Value], dim: int) -> Value | None:
    return needless_copy(editor, tensors[0]) if len(tensors) == 1 else None


@rules.on("full_like")
def full_like(editor: Editor, input: Value, fill: float) -> Value | None:
    """Only the input's shape is read, so its elements need not be kept."""
    return editor.emit("aten::full.out", list(editor.output.shape), fill)


@rules.on("full")
def full(editor: Editor, size: list[Any], fill: float) -> Value | None:
    """One element, which a backend can read as a tensor of any size."""
    if not size:
        return None
    element = editor.emit("aten::full.out", [], fill, shape=())
    return editor.emit("aten::expand_copy.out", element, size, False)
