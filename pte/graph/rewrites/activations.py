"""Rewrites that put together activations which the exporter takes apart, or that move them to less work."""

import math
from typing import Any

from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value, are_float32, limits_of
from pte.graph.rewrites.editor import Editor
from pte.graph.rewrites.polynomials import ARITHMETIC, expanded, matches, reachable
from pte.graph.vocabulary import ADD, DIVIDE, MULTIPLY

rules = Handlers()

_GELUS = {
    "aten::erf.out": ("none", {(1, 0): math.sqrt(0.5)}),
    "aten::tanh.out": ("tanh", {(1, 0): math.sqrt(2 / math.pi), (3, 0): 0.044715 * math.sqrt(2 / math.pi)}),
}


@rules.on(MULTIPLY)
def gated(editor: Editor, a: Value, b: Any) -> Value | None:
    return _silu(editor, a, b) or _mish(editor, a, b) or _gelu(editor)


def _silu(editor: Editor, a: Value, b: Any) -> Value | None:
    """x * sigmoid(x)"""
    for input, gate in ((a, b), (b, a)):
        sigmoid = editor.producer(gate, "aten::sigmoid.out", sole=True)
        if sigmoid and sigmoid.input is input and _is_like_output(editor, input):
            return editor.emit("aten::silu.out", input)
    return None


def _mish(editor: Editor, a: Value, b: Any) -> Value | None:
    """x * tanh(softplus(x))"""
    for input, gate in ((a, b), (b, a)):
        tanh = editor.producer(gate, "aten::tanh.out", sole=True)
        curve = tanh and editor.producer(tanh.input, "aten::softplus.out", sole=True)
        is_usual = curve and curve.input is input and (curve.arg("beta"), curve.arg("threshold")) == (1, 20)
        if tanh and is_usual and all(_is_like_output(editor, value) for value in (input, tanh.input, gate)):
            return editor.emit("aten::mish.out", input)
    return None


@rules.on("where.self_out")
def softplus(editor: Editor, condition: Value, input: Value, curve: Value) -> Value | None:
    """where(x * beta > threshold, x, log1p(exp(x * beta)) / beta), perhaps with no beta."""
    test = editor.producer(condition, "aten::gt.Tensor_out", sole=True)
    if test is None or (threshold := editor.number(test.arg("other"))) is None:
        return None
    scaled, beta = _without_number(editor, test.input, MULTIPLY) if test.input is not input else (input, 1)
    unscaled, divisor = _without_number(editor, curve, DIVIDE)
    log = editor.producer(unscaled, "aten::log1p.out", sole=True)
    exp = log and editor.producer(log.input, "aten::exp.out", sole=True)
    if not (log and exp and exp.input is test.input and scaled is input and beta == divisor):
        return None
    is_plain = all(_is_like_output(editor, value) for value in (input, exp.input, log.input, unscaled, curve))
    return editor.emit("aten::softplus.out", input, beta, threshold) if is_plain else None


def _without_number(editor: Editor, value: Value, name: str) -> tuple[Value, float]:
    """The tensor and the number that this operator made the value from, or else the value and 1."""
    node = editor.producer(value, name)
    number = editor.number(node.arg("other")) if node else None
    return (value, 1) if node is None or number is None else (node.input, number)


@rules.on(DIVIDE)
def hardswish(editor: Editor, dividend: Value, divisor: Any) -> Value | None:
    """x * clamp(x + 3, 0, 6) / 6"""
    product = editor.producer(dividend, MULTIPLY, sole=True)
    if product is None or editor.number(divisor) != 6:
        return None
    input, gate = product.args
    clamp = editor.producer(gate, "aten::clamp.out", "aten::hardtanh.out", sole=True)
    shift = clamp and limits_of(clamp) == (0, 6) and editor.producer(clamp.input, ADD, sole=True)
    if shift and shift.input is input and (editor.number(shift.arg("other")), shift.arg("alpha")) == (3, 1):
        return editor.emit("aten::hardswish.out", input) if _is_like_output(editor, input) else None
    return None


def _gelu(editor: Editor) -> Value | None:
    """x / 2 * (1 + erf(x / sqrt 2)) or its tanh form, however the products are grouped."""
    gates = (editor.producer(value, *_GELUS) for value in reachable(editor, editor.node))
    gate = next(filter(None, gates), None)
    inner = gate and editor.producer(gate.input, *ARITHMETIC)
    if gate is None or inner is None:
        return None
    approximation, argument = _GELUS[gate.name]
    for input in reachable(editor, inner):
        unknowns = (input, gate.output)
        is_gate = _is_like_output(editor, input) and matches(expanded(editor, inner, unknowns), argument)
        if is_gate and matches(expanded(editor, editor.node, unknowns), {(1, 0): 0.5, (1, 1): 0.5}):
            return editor.emit("aten::gelu.out", input, approximation)
    return None


@rules.on("clamp")
def two_sided_clamp(editor: Editor, input: Value, low: None, high: float) -> Value | None:
    floor = editor.producer(input, "aten::clamp.out", sole=True)
    if floor and floor.arg("max") is None and _is_like_output(editor, floor.input):
        return editor.emit("aten::clamp.out", *floor.args_with(max=high))
    return None


def _is_like_output(editor: Editor, value: Value) -> bool:
    return value.shape == editor.output.shape and value.scalar_type is editor.output.scalar_type is ScalarType.FLOAT32


@rules.on("amax amin max.dim_max min.dim_min")
def activation_of_extreme(editor: Editor, input: Value, dim: int | list[int] | None, keepdim: bool) -> Value | None:
    """A function that never falls gives the same extreme if it comes after, where it has far fewer elements."""
    rising = editor.producer(input, "aten::sigmoid.out", "aten::tanh.out", "aten::exp.out", sole=True)
    if rising is None or not are_float32(rising.input, input, editor.output):
        return None
    name = "amax" if editor.node.name in ("aten::amax.out", "aten::max.dim_max") else "amin"
    return editor.emit(rising.name, editor.emit(name, rising.input, [dim] if isinstance(dim, int) else dim, keepdim))
