"""Reductions, softmax and norms."""

from typing import Any

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.epilogue import absorb_epilogue
from pte.accel.cpu.formula import Formula, converted, evaluate, typed
from pte.accel.cpu.product import channels_last
from pte.accel.cpu.view import View
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal, require_float32
from pte.kernels.checks import Checks
from pte.kernels.symbolic import Dim, product

lowerings = Handlers()

_REDUCTIONS = {
    "aten::sum.IntList_out": "sum",
    "aten::mean.out": "mean",
    "aten::amax.out": "maximum",
    "aten::amin.out": "minimum",
}


@lowerings.on(*_REDUCTIONS)
def reduce(builder: Builder, input: Value, dims: list[int] | None) -> View:
    require_float32(input, builder.output)
    return _reduced(builder, _REDUCTIONS[builder.node.name], builder.view(input), Checks.axes(dims, input.rank))


@lowerings.on("any")
def any_over(builder: Builder, input: Value, dim: int | list[int] | None) -> View:
    if not input.scalar_type is builder.output.scalar_type is ScalarType.BOOL:
        raise Refusal("its input is not bool")
    return _reduced(builder, "any", builder.view(input), Checks.axes(dim, input.rank))


@lowerings.on("_softmax _log_softmax")
def softmax(builder: Builder, input: Value, dim: int, half_to_float: bool) -> View:
    require_float32(input, builder.output)
    view, axis = builder.view(input), dim % input.rank
    order = [*(other for other in view.order if other != axis), axis]
    out = builder.allocate(input.shape, order=order)
    builder.emit(
        "softmax",
        out=out,
        input=builder.dense(view, order),
        rows=product(input.shape[other] for other in order[:-1]),
        length=input.shape[axis],
        logarithm=builder.node.name == "aten::_log_softmax.out",
    )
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
    view, order = builder.view(input), channels_last(input.rank)
    if input.rank > 2 and channels and view.is_dense(order) and not any(builder.node.outputs[1:]):
        return [_group_norm_by_pixel(builder, view, weight, bias, channels, groups, eps)]
    rows = (input.shape[0], groups, channels // groups * product(input.shape[2:]))
    out, *statistics = _normalized(builder, builder.reshaped(builder.dense(view), rows), 2, eps)
    assert out is not None
    out = builder.reshaped(out, input.shape)
    for function, value in (("multiply", weight), ("add", bias)):
        if value is not None:
            operand = builder.reshaped(builder.view(value), (channels, *[1] * (input.rank - 2)))
            out = evaluate(builder, Formula(function, (out, operand), 1.0), out.scalar_type, out.shape, out.scalar_type)
    return [out, *statistics]


@lowerings.on("cumsum")
def cumulative_sum(builder: Builder, input: Value, dim: int, dtype: Any) -> View:
    scalar_type, axis = builder.output.scalar_type, dim % input.rank
    if scalar_type not in (ScalarType.FLOAT32, ScalarType.INT64):
        raise Refusal(f"{scalar_type} is not supported here")
    out = builder.allocate(input.shape, scalar_type)
    builder.emit(
        "cumulative_sum",
        out=out,
        input=typed(builder.dense(converted(builder, builder.view(input), scalar_type))),
        outer=product(input.shape[:axis]),
        length=input.shape[axis],
        inner=product(input.shape[axis + 1 :]),
    )
    return out


def _group_norm_by_pixel(
    builder: Builder, view: View, weight: Value | None, bias: Value | None, channels: int, groups: int, eps: float
) -> View:
    order = channels_last(view.rank)
    out = builder.allocate(view.shape, order=order)
    builder.emit(
        "group_norm",
        out=out,
        input=view,
        weight=weight and builder.dense(builder.view(weight)),
        bias=bias and builder.dense(builder.view(bias)),
        batch=view.shape[0],
        pixels=product(view.shape[2:]),
        channels=channels,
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


def _reduced(builder: Builder, function: str, view: View, axes: list[int]) -> View:
    """Reduces in the input's own layout, if the axes are neighbours there."""
    order = [axis for axis in view.order if view.shape[axis] != 1]
    reduced = [axis for axis in order if axis in axes]
    first = order.index(reduced[0]) if reduced else 0
    if order[first : first + len(reduced)] != reduced:
        first = len(order) - len(reduced)
    kept = [axis for axis in order if axis not in axes]
    units = [axis for axis in range(view.rank) if axis not in order]
    order = [*units, *kept[:first], *reduced, *kept[first:]]
    shape = [1 if axis in axes else size for axis, size in enumerate(view.shape)]
    out = builder.allocate(shape, view.scalar_type, order)
    outer, length, inner = (
        product(view.shape[axis] for axis in part) for part in (kept[:first], reduced, kept[first:])
    )
    builder.emit(
        "reduce", function=function, out=out, input=builder.dense(view, order), outer=outer, length=length, inner=inner
    )
    return out if builder.output.rank == out.rank else out.permuted([a for a in range(out.rank) if a not in axes])
