"""Rewrites that put RMS norm together."""

from pte.graph.handlers import Handlers
from pte.graph.ir import Value, are_float32
from pte.graph.rewrites.editor import Editor
from pte.graph.vocabulary import ADD

rules = Handlers()

_RMS_NORM = "aten::rms_norm"


@rules.on("mul")
def rms_norm(editor: Editor, a: Value, b: Value) -> Value | None:
    for input, factor in ((a, b), (b, a)):
        if input.shape != editor.output.shape or not input.rank or not are_float32(input, factor, editor.output):
            continue
        if (eps := _inverse_rms_epsilon(editor, factor, input)) is not None:
            return editor.emit(_RMS_NORM, input, [input.shape[-1]], None, eps)
        norm = editor.producer(input, _RMS_NORM, sole=True)
        if norm and norm.arg("weight") is None and list(factor.shape) == norm.arg("normalized_shape"):
            return editor.emit(_RMS_NORM, *norm.args_with(weight=factor))
    return None


def _inverse_rms_epsilon(editor: Editor, factor: Value, input: Value) -> float | None:
    """The eps, if `factor` is rsqrt(mean(input * input, -1, keepdim=True) + eps)."""
    root = editor.producer(factor, "aten::rsqrt.out")
    shift = root and editor.producer(root.input, ADD)
    mean = shift and shift.arg("alpha") == 1 and editor.producer(shift.input, "aten::mean.out")
    if (
        not (shift and mean)
        or mean.arg("dim") not in ([-1], [input.rank - 1])
        or factor.shape != (*input.shape[:-1], 1)
    ):
        return None
    square = editor.producer(mean.input, "aten::mul.out", "aten::pow.Tensor_Scalar_out")
    is_square = square and square.args == (input, input if square.name == "aten::mul.out" else 2)
    return editor.number(shift.arg("other")) if is_square and mean.arg("keepdim") else None
