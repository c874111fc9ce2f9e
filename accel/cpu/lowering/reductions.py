"""Reductions and their running forms, in the input's own layout."""

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.formula import converted, typed
from pte.accel.cpu.lines import lines_of, streamed, widened, without_axes
from pte.accel.cpu.view import View
from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import Refusal
from pte.kernels.checks import Checks
from pte.kernels.shapes import FLOAT_TYPES, are_floats
from pte.kernels.symbolic import Dim, product, upper

lowerings = Handlers()

FLOAT32, FLOAT64, INT64, BOOL = ScalarType.FLOAT32, ScalarType.FLOAT64, ScalarType.INT64, ScalarType.BOOL
_FUNCTIONS = {
    **dict.fromkeys(("aten::sum.IntList_out", "aten::cumsum.out", "aten::any.out"), "sum"),
    **dict.fromkeys(("aten::prod.int_out", "aten::cumprod.out", "aten::all.out"), "product"),
    **dict.fromkeys(("aten::amax.out", "aten::max.dim_max", "aten::argmax.out", "aten::cummax.out"), "maximum"),
    **dict.fromkeys(("aten::amin.out", "aten::min.dim_min", "aten::argmin.out", "aten::cummin.out"), "minimum"),
}
Dims = int | list[int] | None


@lowerings.on("sum.IntList_out prod.int_out")
def total(builder: Builder, input: Value, dim: Dims, keepdim: bool, dtype: int | None) -> View:
    terms, scalar_type = _terms(builder, input, dtype)
    return _reduced(builder, _FUNCTIONS[builder.node.name], terms, Checks.reduced(dim, input.rank), scalar_type)


@lowerings.on("mean")
def mean(builder: Builder, input: Value, dim: Dims, keepdim: bool, dtype: int | None) -> View:
    if builder.target.is_scalar and dtype is None and sorted(Checks.reduced(dim, input.rank)) == [2, 3]:
        from pte.accel.cpu.lowering.pooling import average_of_bytes

        if average := average_of_bytes(builder, input):
            return average
    terms, scalar_type = _terms(builder, input, None if are_floats(input) else dtype)
    if scalar_type not in FLOAT_TYPES:
        raise Refusal("it is a mean of integers")
    axes = Checks.reduced(dim, input.rank)
    return _reduced(builder, "sum", terms, axes, scalar_type, product(input.shape[axis] for axis in axes))


@lowerings.on("any all")
def truth(builder: Builder, input: Value, dim: Dims) -> View:
    axes = [] if dim == [] else Checks.reduced(dim, input.rank)
    return _reduced(builder, _FUNCTIONS[builder.node.name], converted(builder, builder.view(input), BOOL), axes, BOOL)


@lowerings.on("amax amin")
def extreme(builder: Builder, input: Value, dim: Dims) -> View:
    view = widened(builder, builder.view(input))
    return _reduced(builder, _FUNCTIONS[builder.node.name], view, Checks.reduced(dim, input.rank), view.scalar_type)


@lowerings.on("max.dim_max min.dim_min")
def located_extreme(builder: Builder, input: Value, dim: int) -> list[View | None]:
    return _located(builder, builder.view(input), dim, *builder.node.outputs)


@lowerings.on("argmax argmin")
def place_of_extreme(builder: Builder, input: Value, dim: int | None) -> View | None:
    if dim is not None:
        return _located(builder, builder.view(input), dim, None, builder.output)[1]
    return _located(builder, builder.reshaped(builder.view(input), [product(input.shape)]), 0, None, builder.output)[1]


@lowerings.on("cumsum cumprod")
def running_total(builder: Builder, input: Value, dim: int, dtype: int | None) -> list[View | None]:
    return _running(builder, _FUNCTIONS[builder.node.name], dim, *_terms(builder, input, dtype))


@lowerings.on("logcumsumexp")
def running_log_sum_exp(builder: Builder, input: Value, dim: int) -> list[View | None]:
    if not are_floats(input):
        raise Refusal("its input is not of floats")
    return _running(builder, "log_sum_exp", dim, *_terms(builder, input, None))


@lowerings.on("cummax cummin")
def running_extreme(builder: Builder, input: Value, dim: int) -> list[View | None]:
    view = widened(builder, builder.view(input))
    return _running(builder, _FUNCTIONS[builder.node.name], dim, view, view.scalar_type, builder.node.outputs[1])


def _terms(builder: Builder, input: Value, dtype: int | None) -> tuple[View, ScalarType]:
    """The input as `dtype` rounds it, and the type in which a step is to give its sums or products."""
    view = builder.view(input)
    if dtype is not None:
        wanted = next((scalar_type for scalar_type in ScalarType if scalar_type == dtype), None)
        if wanted is None:
            raise Refusal(f"{dtype} is no type")
        is_exact = wanted is (FLOAT64 if are_floats(input) else INT64)
        view = widened(builder, view if is_exact else converted(builder, view, wanted))
        return view, wanted if is_exact else view.scalar_type
    view = widened(builder, view)
    if view.scalar_type not in FLOAT_TYPES:
        return view, INT64
    return view, FLOAT64 if builder.output.scalar_type is FLOAT64 else view.scalar_type


def _reduced(
    builder: Builder, function: str, view: View, axes: list[int], scalar_type: ScalarType, divisor: Dim = 1
) -> View:
    """A step for each run of the axes that is one axis in memory. The longest is first, which leaves the least."""
    view = streamed(builder, view)
    while True:
        view, axis = _with_longest_run_merged(view, axes)
        out = _allocate_reduced(builder, view, axis, scalar_type)
        is_last = all(out.shape[other] == 1 for other in axes)
        _emit(builder, function, view, axis, out, divisor=divisor if is_last else 1)
        if is_last:
            return _as_result(builder, without_axes(out, axes, builder.output.rank), builder.output)
        view = out


def _with_longest_run_merged(view: View, axes: list[int]) -> tuple[View, int | None]:
    """The view with one axis that has the whole run's elements, and that axis. It is None if there are no `axes`."""
    runs: list[list[int]] = []
    for axis in (axis for axis in view.order if axis in axes and view.shape[axis] != 1):
        follows = runs and view.strides[runs[-1][-1]] == view.strides[axis] * view.shape[axis]
        runs.append([*(runs.pop() if follows else []), axis])
    if not runs:
        return view, next(iter(axes), None)
    run = max(runs, key=lambda run: upper(product(view.shape[axis] for axis in run)))
    shape = [1 if axis in run else size for axis, size in enumerate(view.shape)]
    shape[run[-1]] = product(view.shape[axis] for axis in run)
    return replace(view, shape=tuple(shape)), run[-1]


def _located(builder: Builder, view: View, dim: int, values: Value | None, places: Value | None) -> list[View | None]:
    # Vectors compare only float32, which holds these exactly.
    view = converted(builder, view, FLOAT32) if view.scalar_type.itemsize <= 2 else view
    view, axes = streamed(builder, view), Checks.reduced(dim, view.rank)
    axis = next(iter(axes), None)
    out = values and _allocate_reduced(builder, view, axis, view.scalar_type)
    indices = places and _allocate_reduced(builder, view, axis, INT64)
    _emit(builder, _FUNCTIONS[builder.node.name], view, axis, out, indices)
    return [
        _as_result(builder, without_axes(result, axes, value.rank), value) if result and value else None
        for result, value in ((out, values), (indices, places))
    ]


def _running(
    builder: Builder, function: str, dim: int, view: View, scalar_type: ScalarType, places: Value | None = None
) -> list[View | None]:
    view = streamed(builder, view)
    out = builder.allocate(view.shape, scalar_type, view.order)
    indices = places and builder.allocate(view.shape, INT64, view.order)
    builder.emit(
        "accumulate",
        function=function,
        running=True,
        out=typed(out),
        indices=indices,
        input=typed(view),
        divisor=1,
        lines=lines_of(view, out, dim),
    )
    return [_as_result(builder, out, builder.output), places and indices and _as_result(builder, indices, places)]


def _allocate_reduced(builder: Builder, view: View, axis: int | None, scalar_type: ScalarType) -> View:
    shape = [1 if other == axis else size for other, size in enumerate(view.shape)]
    return builder.allocate(shape, scalar_type, view.order)


def _emit(
    builder: Builder,
    function: str,
    view: View,
    axis: int | None,
    out: View | None,
    indices: View | None = None,
    divisor: Dim = 1,
) -> None:
    """Along `axis`, or with None over each element alone. Vectors serve the sums and the extremes of float32."""
    like = out or indices
    assert like is not None
    if axis is None:
        view, like, axis = view.expanded((1, *view.shape)), like.expanded((1, *like.shape)), 0
    lines = lines_of(view, like, axis)
    is_float32 = view.scalar_type is FLOAT32 and (out is None or out.scalar_type is FLOAT32)
    if is_float32 and function == "sum":
        builder.emit("sum", out=out, input=view, divisor=divisor, lines=lines)
    elif is_float32 and function in ("maximum", "minimum") and upper(view.shape[axis]) < 2**31:
        builder.emit("extreme", largest=function == "maximum", out=out, indices=indices, input=view, lines=lines)
    else:
        builder.emit(
            "accumulate",
            function=function,
            running=False,
            out=out and typed(out),
            indices=indices,
            input=typed(view),
            divisor=divisor,
            lines=lines,
        )


def _as_result(builder: Builder, view: View, value: Value) -> View:
    """In the value's type. An index among all of a tensor's elements may be wanted in that tensor's rank."""
    return converted(builder, view, value.scalar_type).expanded(value.shape)
