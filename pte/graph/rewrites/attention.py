"""The rewrite that recognises attention: two products around a scale, a mask and a softmax."""

import math
from typing import Any

from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.rewrites.editor import Editor
from pte.graph.rewrites.factors import is_moderate
from pte.graph.vocabulary import DIVIDE, MULTIPLY, PERMUTE, RESHAPE
from pte.kernels import symbolic

rules = Handlers()

# Three scales become one, which is applied to a product that they no longer keep in range.
_LARGEST_SCALE = 2.0**16


@rules.on("bmm")
def attention(editor: Editor, weights: Value, values: Value) -> Value | None:
    weights = _unflattened(editor, weights)
    weights, guarded = _unguarded(editor, weights)
    softmax = editor.producer(weights, "aten::_softmax.out", sole=True)
    if softmax is None or softmax.arg("dim") % weights.rank != weights.rank - 1:
        return None
    scores, mask = softmax.input, None
    if guarded is not None and guarded is not scores:
        return None
    masking = editor.producer(scores, "aten::add.out")
    if (
        masking
        and masking.arg("alpha") == 1
        and isinstance(masking.arg("other"), Value)
        and masking.input.shape == scores.shape
    ):
        scores, mask = masking.input, masking.arg("other")
    scores, scale = _unscaled(editor, scores)
    sole = guarded is not scores  # The guard reads them too.
    product = editor.producer(_unflattened(editor, scores, sole), "aten::bmm.out", sole=sole)
    operands = (*product.args, values, mask or values, editor.output) if product else ()
    if not operands or any(operand.scalar_type is not ScalarType.FLOAT32 for operand in operands):
        return None

    batch = weights.shape[:-2]
    # Reshapes of empty scores prove nothing about the batch.
    agree = [symbolic.equal(symbolic.product(batch), operand.shape[0]) for operand in (operands[0], values)]
    if 0 in agree or {operands[0].rank, values.rank} != {3}:
        return None
    editor.require(symbolic.product(agree), "attention: the batches of its two products differ")
    query, keys, values = (editor.reshaped(value, (*batch, *value.shape[-2:])) for value in operands[:3])
    (query, query_scale), (keys, key_scale) = _unscaled(editor, query), _unscaled(editor, keys)
    args = (query, keys, values, mask, scale * query_scale * key_scale, guarded is not None)
    shape = editor.output.shape
    return editor.reshaped(editor.emit("pte::attention", *args, shape=(*batch, *shape[-2:])), shape)


def _unflattened(editor: Editor, value: Value, sole: bool = True) -> Value:
    """Past a reshape of the batch axes alone."""
    reshape = editor.producer(value, RESHAPE, sole=sole)
    source: Value = reshape.input if reshape else value
    return source if source.shape[-2:] == value.shape[-2:] else value


def _unscaled(editor: Editor, value: Value) -> tuple[Value, float]:
    if permute := editor.producer(value, PERMUTE):
        source, scale = _unscaled(editor, permute.input)
        return (editor.emit(PERMUTE, source, permute.arg("dims"), shape=value.shape) if scale != 1 else value), scale
    node = editor.producer(value, MULTIPLY, DIVIDE)
    number = node and editor.number(node.arg("other"))
    if not (node and number and is_moderate(number, _LARGEST_SCALE)):
        return value, 1.0
    source = node.input
    if (source.shape, source.scalar_type) != (value.shape, value.scalar_type):
        return value, 1.0
    return source, number if node.name == MULTIPLY else 1 / number


def _unguarded(editor: Editor, weights: Value) -> tuple[Value, Any]:
    """Past where(not any(not (scores == -inf)), 0, weights). Also gives the scores that it tests."""
    choice = editor.producer(weights, "aten::where.self_out", sole=True)
    if choice is None or editor.number(choice.input) != 0 or choice.arg("other").shape != weights.shape:
        return weights, None
    tested = choice.arg("condition")
    for name, wanted in (
        ("aten::logical_not.out", {}),
        ("aten::any.out", {"dim": (-1, weights.rank - 1), "keepdim": (True,)}),
        ("aten::logical_not.out", {}),
        ("aten::eq.Tensor_out", {"other": (-math.inf,)}),
    ):
        node = editor.producer(tested, name)
        if node is None or any(node.arg(argument) not in choices for argument, choices in wanted.items()):
            return weights, None
        tested = node.input
    return choice.arg("other"), tested
