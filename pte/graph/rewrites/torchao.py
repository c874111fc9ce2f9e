"""The rewrite that recognises torchao's quantization of each token to int8, which the exporter takes apart."""

from typing import Any

from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Node, Value, are_float32
from pte.graph.rewrites.editor import Editor
from pte.graph.vocabulary import CASTS, RESHAPE
from pte.kernels.shapes import HALF_TYPES
from pte.kernels.table import full_name

rules = Handlers()

# A tuple is an operator with its first arguments, and a string names what must be the same wherever it stands.
# A list is a pattern and the types that it may be cast to. Whole numbers that int8 holds lose nothing by that, and
# rounding to 16 bits moves what is then rounded to whole steps by one at most.
_FLOATS = (ScalarType.FLOAT32, *HALF_TYPES)
_HOLDING_INT8 = (ScalarType.INT8, ScalarType.INT32, *_FLOATS)
_LOW, _HIGH = ("minimum", ("amin", "input"), 0), ("maximum", ("amax", "input"), 0)
_SCALE = ("clamp", ("div", ("sub", _HIGH, _LOW, 1), 255), "least_scale", None)
_ZERO_POINT = [("clamp", ("sub", -128, ("round", [("div", _LOW, _SCALE), _FLOATS]), 1), -128, 127), _HOLDING_INT8]
_STEPS = ("round", [("mul", "input", ("mul", ("reciprocal", _SCALE), 1)), _FLOATS])
_INTEGERS = [("clamp", ("add", _STEPS, _ZERO_POINT, 1), -128, 127), _HOLDING_INT8]
_ROUNDED = (("sub", _INTEGERS, _ZERO_POINT, 1), _SCALE)
_SMALLEST_NORMAL = 2.0**-126


@rules.on("mul")
def rounded_tokens(editor: Editor, input: Value, other: Value) -> Value | None:
    """dequantize_affine(quantize_affine(x, *range), *range), where range = choose_qparams_affine(x)"""
    match = _Match(editor)
    if not (editor.output.rank and match.arguments(editor.node, _ROUNDED)):
        return None
    floats, least_scale = match.named["input"], match.named["least_scale"]
    if not (isinstance(least_scale, float) and _SMALLEST_NORMAL <= least_scale <= 1 and are_float32(floats)):
        return None
    return editor.emit("pte::round_to_int8", editor.reshaped(floats, editor.output.shape), 1, "torchao", least_scale)


class _Match:
    """Reshapes are passed over: as long as only a token's parameters broadcast, elements keep their order."""

    def __init__(self, editor: Editor) -> None:
        self._editor, self._shape = editor, editor.output.shape
        self.named: dict[str, Any] = {}

    def arguments(self, node: Node, patterns: tuple[Any, ...]) -> bool:
        shape = node.output.shape
        fitting = [shape, (*shape[:-1], 1)] if shape == self._shape else [shape]
        if not node.operator.elementwise:
            fitting = [self._shape] if node.arg("dim") in ([-1], [len(self._shape) - 1]) else []

        def fits(arg: Any, pattern: Any) -> bool:
            if isinstance(pattern, int):
                return bool(self._number(arg) == pattern)
            is_in_order = not isinstance(arg, Value) or (are_float32(arg) and arg.shape in fitting)
            return is_in_order and self._matches(arg, pattern)

        return are_float32(node.output) and all(map(fits, node.args, patterns))

    def _matches(self, arg: Any, pattern: Any) -> bool:
        if pattern is None:
            return arg is None
        if isinstance(pattern, list):
            return self._matches(self._before(arg, (RESHAPE, *CASTS), pattern[1]), pattern[0])
        arg = self._before(arg, (RESHAPE,))
        if isinstance(pattern, str):
            return bool(self.named.setdefault(pattern, arg) == arg)
        node = self._editor.producer(arg, full_name(pattern[0]))
        return node is not None and self.arguments(node, pattern[1:])

    def _number(self, arg: Any) -> Any:
        arg = self._before(arg, ("aten::expand_copy.out", RESHAPE, *CASTS))
        full = self._editor.producer(arg, "aten::full.out")
        return full.arg("fill_value") if full and are_float32(arg) else self._editor.number(arg)

    def _before(self, arg: Any, names: tuple[str, ...], types: tuple[ScalarType, ...] = (ScalarType.FLOAT32,)) -> Any:
        """What those operators made `arg` from, as long as they gave these types."""
        while (node := self._editor.producer(arg, *names)) and arg.scalar_type in types:
            arg = node.input
        return arg
