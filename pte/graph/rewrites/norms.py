"""Rewrites that put RMS norm and instance norm together."""

from pte.graph.handlers import Handlers
from pte.graph.ir import Value, are_float32
from pte.graph.rewrites.editor import Editor
from pte.graph.rewrites.factors import per_channel_values
from pte.graph.vocabulary import ADD, RESHAPE
from pte.kernels.symbolic import product

rules = Handlers()

_RMS_NORM, _REPEAT = "aten::rms_norm", "aten::repeat.out"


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


@rules.on("_native_batch_norm_legit.no_stats_out")
def instance_norm(
    editor: Editor, input: Value, weight: Value | None, bias: Value | None, *, eps: float
) -> Value | None:
    """The exporter makes a batch one image with every image's channels, which no channels-last tensor can be."""
    flattening = editor.producer(input, RESHAPE)
    if flattening is None or input.shape[0] != 1 or not are_float32(input, flattening.input, editor.output):
        return None
    images = flattening.input
    if images.rank != input.rank or images.shape[2:] != input.shape[2:]:
        return None
    batch, channels, *spatial = images.shape
    if not isinstance(channels, int) or not channels or batch * channels != input.shape[1]:
        return None
    if not all(_repeats(editor, given, channels) for given in (weight, bias) if given):
        return None
    affine = [given and _first_period(editor, given, channels) for given in (weight, bias)]
    sizes = (batch, channels, product(spatial), channels)
    result = editor.emit("native_group_norm", images, *affine, *sizes, eps, shape=images.shape)
    return editor.reshaped(result, input.shape)


def _repeats(editor: Editor, vector: Value, period: int) -> bool:
    if repeat := editor.producer(vector, _REPEAT):
        return bool(repeat.input.shape == (period,))
    values = per_channel_values(vector.constant)
    return values is not None and values.size > 0 and bool((values.reshape(-1, period) == values[:period]).all())


def _first_period(editor: Editor, vector: Value, period: int) -> Value:
    repeat = editor.producer(vector, _REPEAT)
    whole = repeat.input if repeat else vector
    return editor.emit("slice_copy.Tensor_out", whole, 0, 0, period, 1, shape=[period], scalar_type=whole.scalar_type)
