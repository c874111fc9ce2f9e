"""Shape rules for elementwise operators, products, norms, reductions and new tensors."""

from typing import Any

from pte.graph.checks import Checks, axes_of, axis_of
from pte.graph.handlers import Handlers
from pte.graph.ir import Value, are_real
from pte.graph.symbolic import Dim, Shape, at_most, less
from pte.graph.vocabulary import COPIES, ELEMENTWISE

rules = Handlers()


@rules.on(*ELEMENTWISE)
def elementwise(checks: Checks, *args: Any) -> Shape:
    return checks.broadcast(*(arg.shape for arg in args if isinstance(arg, Value)))


@rules.on(*COPIES, "full_like fill.Scalar_out")
def same_shape(checks: Checks, input: Value, *rest: Any) -> Shape:
    return input.shape


@rules.on("_softmax _log_softmax cumsum")
def along_axis(checks: Checks, input: Value, dim: int, *rest: Any) -> Shape:
    axis_of(dim, input.rank)
    return input.shape


@rules.on("aten::copy_")
def copy_in_place(checks: Checks, input: Value, source: Value, non_blocking: bool) -> list[Shape]:
    checks.expands(source.shape, input.shape)
    return []


@rules.on("full zeros ones")
def filled(checks: Checks, size: list[Dim], *rest: Any) -> Shape:
    return tuple(size)


@rules.on("scalar_tensor")
def scalar_tensor(checks: Checks, value: Any) -> Shape:
    return ()


@rules.on("arange.start_out")
def arange(checks: Checks, start: Dim, end: Dim, step: int) -> Shape:
    checks.require(step > 0)
    checks.require(at_most(start, end), "a range cannot start at {} and end at {}", start, end)
    return ((end - start - 1) // step + 1,)


@rules.on("mm bmm")
def product(checks: Checks, left: Value, right: Value) -> Shape:
    checks.require(left.rank == right.rank >= 2)
    checks.equal(left.shape[-1], right.shape[-2], "rows of {} elements cannot multiply columns of {}")
    return (*checks.same(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1])


@rules.on("addmm")
def addmm(checks: Checks, bias: Value, left: Value, right: Value, beta: float, alpha: float) -> Shape:
    checks.require(left.rank == 2)
    shape = product(checks, left, right)
    checks.expands(bias.shape, shape)
    return shape


@rules.on("linear")
def linear(checks: Checks, input: Value, weight: Value, bias: Value | None) -> Shape:
    checks.require(input.rank >= 1 and weight.rank == 2)
    checks.equal(input.shape[-1], weight.shape[1], "the input has {} features, and the weight {}")
    _same_as(checks, weight.shape[:1], bias)
    return (*input.shape[:-1], weight.shape[0])


@rules.on("pte::attention")
def attention(checks: Checks, query: Value, keys: Value, values: Value, mask: Value | None, *rest: Any) -> Shape:
    scores = Value(query.scalar_type, product(checks, query, keys))
    if mask is not None:
        checks.expands(mask.shape, scores.shape)
    return product(checks, scores, values)


@rules.on("_native_batch_norm_legit_no_training")
def batch_norm(
    checks: Checks, input: Value, weight: Value | None, bias: Value | None, mean: Value, variance: Value, *rest: Any
) -> list[Shape]:
    checks.require(input.rank >= 2 and are_real(weight, bias, mean, variance))
    _same_as(checks, input.shape[1:2], weight, bias, mean, variance)
    return [input.shape, (0,), (0,)]


@rules.on("native_layer_norm")
def layer_norm(
    checks: Checks, input: Value, normalized: list[Dim], weight: Value | None, bias: Value | None, eps: float
) -> list[Shape]:
    kept = input.rank - len(normalized)
    checks.require(0 <= kept < input.rank)
    _same_as(checks, checks.same(input.shape[kept:], normalized), weight, bias)
    statistics = (*input.shape[:kept], *[1] * len(normalized))
    return [input.shape, statistics, statistics]


@rules.on("native_group_norm")
def group_norm(
    checks: Checks,
    input: Value,
    weight: Value | None,
    bias: Value | None,
    batch: Dim,
    channels: int,
    pixels: Dim,
    groups: int,
    eps: float,
) -> list[Shape]:
    checks.require(groups > 0 and channels % groups == 0)
    checks.same(input.shape[:2], (batch, channels))
    _same_as(checks, (channels,), weight, bias)
    return [input.shape, (batch, groups), (batch, groups)]


@rules.on("mean sum.IntList_out")
def reduction(checks: Checks, input: Value, dims: list[int] | None, keepdim: bool, *rest: Any) -> Shape:
    axes = axes_of(dims, input.rank)
    return tuple(1 if axis in axes else size for axis, size in enumerate(input.shape) if keepdim or axis not in axes)


@rules.on("amax amin")
def extreme(checks: Checks, input: Value, dims: list[int], keepdim: bool) -> Shape:
    for axis in axes_of(dims, input.rank):
        checks.require(less(0, input.shape[axis]), "an empty dimension has no extreme")
    return reduction(checks, input, dims, keepdim)


@rules.on("any")
def any_along(checks: Checks, input: Value, dim: int, keepdim: bool) -> Shape:
    return reduction(checks, input, [dim], keepdim)


def _same_as(checks: Checks, shape: Shape, *values: Value | None) -> None:
    for value in values:
        if value is not None:
            checks.same(shape, value.shape)
