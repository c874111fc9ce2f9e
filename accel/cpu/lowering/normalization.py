"""Softmax and norms."""

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.epilogue import absorb_epilogue
from pte.accel.cpu.formula import Formula, evaluate
from pte.accel.cpu.lines import lines_of, streamed
from pte.accel.cpu.product import channels_last
from pte.accel.cpu.view import View
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, require_float32
from pte.kernels.symbolic import Dim, product

lowerings = Handlers()


@lowerings.on("_softmax _log_softmax")
def softmax(builder: Builder, input: Value, dim: int, half_to_float: bool) -> View:
    require_float32(input, builder.output)
    view = streamed(builder, builder.view(input))
    out, logarithm = builder.allocate(input.shape, order=view.order), builder.node.name == "aten::_log_softmax.out"
    builder.emit("softmax", out=out, input=view, logarithm=logarithm, lines=lines_of(view, out, dim))
    return out


@lowerings.on("native_layer_norm")
def layer_norm(
    builder: Builder, input: Value, normalized: list[Dim], weight: Value | None, bias: Value | None, eps: float
) -> list[View | None]:
    require_float32(input, weight, bias, *builder.node.outputs)
    scale, shift = [value and builder.dense(builder.view(value)) for value in (weight, bias)]
    return _normalized(builder, builder.dense(builder.view(input)), input.rank - len(normalized), eps, scale, shift)


@lowerings.on("aten::rms_norm")
def rms_norm(
    builder: Builder, input: Value, normalized: list[Dim], weight: Value | None, eps: float
) -> list[View | None]:
    require_float32(input, weight, builder.output)
    scale = weight and builder.dense(builder.view(weight))
    return _normalized(
        builder, builder.dense(builder.view(input)), input.rank - len(normalized), eps, scale, centered=False
    )


@lowerings.on("native_group_norm")
def group_norm(
    builder: Builder,
    input: Value,
    weight: Value | None,
    bias: Value | None,
    batch: Dim,
    channels: int,
    pixels: Dim,
    groups: int,
    eps: float,
) -> list[View | None]:
    require_float32(input, weight, bias, *builder.node.outputs)
    view = builder.view(input)
    if input.rank > 2 and view.is_dense(channels_last(input.rank)) and not any(builder.node.outputs[1:]):
        return [
            _group_norm_by_pixel(builder, view, weight, bias, input.shape[0], product(input.shape[2:]), groups, eps)
        ]
    return _group_norm_by_plane(builder, view, weight, bias, groups, channels // groups, eps)


@lowerings.on("_native_batch_norm_legit.no_stats_out")
def batch_norm(builder: Builder, input: Value, weight: Value | None, bias: Value | None, *, eps: float) -> View | None:
    """A group norm of one image, which has the whole batch's pixels and a group for each channel."""
    require_float32(input, weight, bias, builder.output)
    if any(builder.node.outputs[1:]):
        raise Refusal("its statistics are read")
    view, order, (batch, channels, *spatial) = builder.view(input), channels_last(input.rank), input.shape
    if batch == 1 and not view.is_dense(order):
        return _group_norm_by_plane(builder, view, weight, bias, channels, 1, eps)[0]
    pixels = batch * product(spatial)
    return _group_norm_by_pixel(builder, builder.dense(view, order), weight, bias, 1, pixels, channels, eps)


def _group_norm_by_plane(
    builder: Builder, view: View, weight: Value | None, bias: Value | None, groups: Dim, width: Dim, eps: float
) -> list[View | None]:
    rows = builder.reshaped(builder.dense(view), (view.shape[0], groups, width * product(view.shape[2:])))
    out, *statistics = _normalized(builder, rows, 2, eps)
    assert out is not None
    result: View | Formula = builder.reshaped(out, view.shape)
    for function, value in (("multiply", weight), ("add", bias)):
        if value is not None:
            operand = builder.reshaped(builder.view(value), (view.shape[1], *[1] * (view.rank - 2)))
            result = Formula(function, (result, operand), 1.0)
    if isinstance(result, Formula):
        result = evaluate(builder, result, out.scalar_type, view.shape, out.scalar_type)
    return [result, *statistics]


def _group_norm_by_pixel(
    builder: Builder,
    view: View,
    weight: Value | None,
    bias: Value | None,
    batch: Dim,
    pixels: Dim,
    groups: Dim,
    eps: float,
) -> View:
    order = channels_last(view.rank)
    out = builder.allocate(view.shape, order=order)
    builder.emit(
        "group_norm",
        out=out,
        input=view,
        weight=weight and builder.dense(builder.view(weight)),
        bias=bias and builder.dense(builder.view(bias)),
        batch=batch,
        pixels=pixels,
        channels=view.shape[1],
        groups=groups,
        epsilon=float(eps),
        epilogue=absorb_epilogue(builder, order),
    )
    return out


def _normalized(
    builder: Builder,
    view: View,
    first_axis: int,
    eps: float,
    weight: View | None = None,
    bias: View | None = None,
    centered: bool = True,
) -> list[View | None]:
    """The result, and the means and inverse deviations if the node's later outputs are read."""
    out = builder.allocate(view.shape)
    means, inverse_deviations = (
        value and builder.allocate(value.shape) for value in (*builder.node.outputs[1:], None, None)[:2]
    )
    builder.emit(
        "layer_norm",
        out=out,
        input=view,
        weight=weight,
        bias=bias,
        means=means,
        inverse_deviations=inverse_deviations,
        rows=product(view.shape[:first_axis]),
        length=product(view.shape[first_axis:]),
        epsilon=float(eps),
        centered=centered,
    )
    return [out, means, inverse_deviations]
