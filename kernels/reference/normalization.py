"""Softmax, gating and the normalization layers."""

import math

import numpy as np

from pte.core.dtypes import Array, cast
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import require_broadcast
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axis_of
from pte.kernels.reference.promotion import widen
from pte.kernels.reference.reductions import average
from pte.kernels.shapes import Shaped, are_floats, are_real, require_shape, same_shape_along
from pte.kernels.symbolic import Dim, Shape, lower, product

family = Family("Softmax and normalization")

Normalized = tuple[Array, Array, Array]

_INFERENCE = "aten::_native_batch_norm_legit_no_training.out"
_WITHOUT_STATISTICS = "aten::_native_batch_norm_legit.no_stats_out"


def _below_peak(input: Array, axis: int) -> Array:
    """A new array of rank 1 or more whose exponential cannot overflow."""
    values = np.atleast_1d(widen(input))
    return np.asarray(values - values.max(axis, keepdims=True, initial=-np.inf))


def _below_peak_parts(emit: Emitter, input: Shaped, dim: int) -> Shaped:
    emit.require(are_floats(input) and all(lower(input.shape[axis]) for axis in emit.reduced(dim, input.rank)))
    x = emit.floats(input)
    return emit("sub", x, emit("amax", x, [dim], True))


def _softmax_parts(emit: Emitter, input: Shaped, dim: int) -> Shaped:
    weights = emit("exp", _below_peak_parts(emit, input, dim))
    return emit("div", weights, emit("sum.IntList_out", weights, [dim], True))


@family.define("aten::_softmax.out", shape=same_shape_along, decomposition=_softmax_parts)
def softmax(input: Array, dim: int, half_to_float: bool = False) -> Array:
    axis = axis_of(dim, input.ndim)
    weights = _below_peak(input, axis)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis, keepdims=True)
    return weights.reshape(input.shape)


def _log_softmax_parts(emit: Emitter, input: Shaped, dim: int) -> Shaped:
    shifted = _below_peak_parts(emit, input, dim)
    return emit("sub", shifted, emit("log", emit("sum.IntList_out", emit("exp", shifted), [dim], True)))


@family.define("aten::_log_softmax.out", shape=same_shape_along, decomposition=_log_softmax_parts)
def log_softmax(input: Array, dim: int, half_to_float: bool = False) -> Array:
    axis = axis_of(dim, input.ndim)
    shifted = _below_peak(input, axis)
    shifted -= np.log(np.exp(shifted).sum(axis, keepdims=True))
    return shifted.reshape(input.shape)


def _glu_parts(emit: Emitter, input: Shaped, dim: int) -> Shaped:
    half = input.shape[emit.axis(dim, input.rank)] // 2
    values, gates = emit.many("split_with_sizes_copy", emit.floats(input), [half, half], dim)
    return emit("mul", values, emit("sigmoid", gates))


@family.define("aten::glu.out", decomposition=_glu_parts)
def glu(input: Array, dim: int) -> Array:
    axis = axis_of(dim, input.ndim)
    if not input.ndim or input.shape[axis] % 2:
        raise InvalidArgument(f"dim {dim} of shape {list(input.shape)} cannot be halved")
    values, gates = np.split(widen(input), 2, axis)
    return np.asarray(values / (1 + np.exp(-gates)))


def _standardize(values: Array, axes: tuple[int, ...], eps: float) -> tuple[Array, Array, Array, Array]:
    """A new array of mean 0 and variance 1; then the mean, reciprocal deviation and variance that it had."""
    mean = average(values, axes, keepdim=True).astype(values.dtype)
    centered = values - mean
    variance = average(np.square(centered), axes, keepdim=True)
    reciprocal = (1 / np.sqrt(variance + eps)).astype(values.dtype)
    centered *= reciprocal
    return centered, mean, reciprocal, variance


def _scale_and_shift(values: Array, weight: Array | None, bias: Array | None, shape: tuple[int, ...]) -> Array:
    """Changes `values` in place. The parameters are given `shape` to broadcast."""
    if weight is not None:
        values *= widen(weight).reshape(shape)
    if bias is not None:
        values += widen(bias).reshape(shape)
    return values


def _per_channel(input: Array) -> tuple[int, ...]:
    if input.ndim < 2:
        raise InvalidArgument(f"the input needs batch and channel dims, got shape {list(input.shape)}")
    return (input.shape[1], *[1] * (input.ndim - 2))


def _inverse_rms(emit: Emitter, x: Shaped, count: int, eps: float) -> Shaped:
    """Over that many last axes."""
    return emit("rsqrt", emit("add", emit("mean", emit("mul", x, x), list(range(-count, 0)), True), eps))


def _standardized_parts(emit: Emitter, input: Shaped, count: int, eps: float) -> list[Shaped]:
    """As `_standardize`, over that many last axes, which must not be empty."""
    emit.require(are_floats(input) and all(map(lower, input.shape[-count:])))
    x = emit.floats(input)
    mean = emit("mean", x, list(range(-count, 0)), True)
    centered = emit("sub", x, mean)
    reciprocal = _inverse_rms(emit, centered, count, eps)
    return [emit("mul", centered, reciprocal), mean, reciprocal]


def _affine_parts(emit: Emitter, x: Shaped, weight: Shaped | None, bias: Shaped | None, trailing: int = 0) -> Shaped:
    """With that many of the tensor's axes after those that the parameters cover."""
    for name, parameter in (("mul", weight), ("add", bias)):
        if parameter is not None:
            x = emit(name, x, emit.reshape(emit.floats(parameter), (*parameter.shape, *[1] * trailing)))
    return x


def _normalized_shape(
    checks: Checks, input: Shaped, normalized_shape: list[Dim], weight: Shaped | None, *, bias: Shaped | None = None
) -> Shape:
    kept = input.rank - len(normalized_shape)
    checks.require(0 <= kept < input.rank)
    require_shape(checks, checks.same(input.shape[kept:], normalized_shape), weight, bias)
    return input.shape


def _layer_norm_shapes(
    checks: Checks, input: Shaped, normalized_shape: list[Dim], weight: Shaped | None, bias: Shaped | None, eps: float
) -> list[Shape]:
    shape, count = _normalized_shape(checks, input, normalized_shape, weight, bias=bias), len(normalized_shape)
    statistics = (*shape[:-count], *[1] * count)
    return [shape, statistics, statistics]


def _layer_norm_parts(
    emit: Emitter, input: Shaped, normalized_shape: list[Dim], weight: Shaped | None, bias: Shaped | None, eps: float
) -> list[Shaped]:
    result, *statistics = _standardized_parts(emit, input, len(normalized_shape), eps)
    return [_affine_parts(emit, result, weight, bias), *statistics]


@family.define("aten::native_layer_norm.out", shape=_layer_norm_shapes, decomposition=_layer_norm_parts)
def layer_norm(
    input: Array, normalized_shape: list[int], weight: Array | None, bias: Array | None, eps: float
) -> Normalized:
    first = input.ndim - len(normalized_shape)
    if first < 0 or input.shape[first:] != tuple(normalized_shape):
        raise InvalidArgument(f"the input's shape {list(input.shape)} must end in {list(normalized_shape)}")
    result, mean, reciprocal, _ = _standardize(widen(input), tuple(range(first, input.ndim)), eps)
    if not input.size:
        mean = np.zeros_like(mean)
    return _scale_and_shift(result, weight, bias, input.shape[first:]), mean, reciprocal


def _rms_norm_parts(
    emit: Emitter, input: Shaped, normalized_shape: list[Dim], weight: Shaped | None, eps: float
) -> Shaped:
    x = emit.floats(input)
    return _affine_parts(emit, emit("mul", x, _inverse_rms(emit, x, len(normalized_shape), eps)), weight, None)


# ATen has no out variant of this, so no file can name it.
@family.define("aten::rms_norm", shape=_normalized_shape, decomposition=_rms_norm_parts, internal=True)
def rms_norm(input: Array, normalized_shape: list[int], weight: Array | None, eps: float) -> Array:
    values = widen(input)
    squares = average(np.square(values), tuple(range(-len(normalized_shape), 0)), keepdim=True)
    result = values * (1 / np.sqrt(squares.astype(values.dtype) + values.dtype.type(eps)))
    return _scale_and_shift(result, weight, None, tuple(normalized_shape))


def _group_norm_shapes(
    checks: Checks, input: Shaped, weight: Shaped | None, bias: Shaped | None, *, N: Dim, C: int, group: int, eps: float
) -> list[Shape]:
    checks.require(group > 0 and C % group == 0)
    checks.same(input.shape[:2], (N, C))
    require_shape(checks, (C,), weight, bias)
    return [input.shape, (N, group), (N, group)]


def _group_norm_parts(
    emit: Emitter, input: Shaped, weight: Shaped | None, bias: Shaped | None, *, group: int, eps: float
) -> list[Shaped]:
    rows = emit.reshape(input, (input.shape[0], group, input.shape[1] // group * product(input.shape[2:])))
    result, *statistics = _standardized_parts(emit, rows, 1, eps)
    return [_affine_parts(emit, emit.reshape(result, input.shape), weight, bias, input.rank - 2), *statistics]


@family.define(
    "aten::native_group_norm.out", shape=_group_norm_shapes, decomposition=_group_norm_parts, results=(None,) * 3
)
def group_norm(
    input: Array, weight: Array | None, bias: Array | None, N: int, C: int, HxW: int, group: int, eps: float
) -> Normalized:
    if group <= 0 or C % group:
        raise InvalidArgument(f"{C} channels do not divide into {group} groups")
    result, mean, reciprocal, _ = _standardize(widen(input).reshape(N, group, C // group * HxW), (2,), eps)
    result = _scale_and_shift(result.reshape(input.shape), weight, bias, _per_channel(input))
    return result, mean[..., 0], reciprocal[..., 0]


def _batch_norm_shapes(
    checks: Checks, input: Shaped, weight: Shaped | None, bias: Shaped | None, mean: Shaped, variance: Shaped
) -> list[Shape]:
    checks.require(input.rank >= 2 and are_real(weight, bias, mean, variance))
    require_shape(checks, input.shape[1:2], weight, bias, mean, variance)
    return [input.shape, (0,), (0,)]


def _batch_norm_parts(
    emit: Emitter,
    input: Shaped,
    weight: Shaped | None,
    bias: Shaped | None,
    mean: Shaped,
    variance: Shaped,
    *,
    eps: float,
) -> list[Shaped]:
    scale = _affine_parts(emit, emit("rsqrt", emit("add", emit.floats(variance), eps)), weight, None)
    shift = _affine_parts(emit, emit("neg", emit.floats(mean)), scale, bias)
    unsaved = emit.constant([], emit.result_type)
    return [_affine_parts(emit, emit.floats(input), scale, shift, input.rank - 2), unsaved, unsaved]


@family.define(_INFERENCE, shape=_batch_norm_shapes, decomposition=_batch_norm_parts)
def batch_norm_inference(
    input: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array,
    running_var: Array,
    momentum: float,
    eps: float,
) -> Normalized:
    values, shape = widen(input), _per_channel(input)
    require_broadcast(running_mean, running_var)
    scale = _scale_and_shift(1 / np.sqrt(widen(running_var) + eps), weight, None, shape[:1])
    shift = _scale_and_shift(-widen(running_mean) * scale, None, bias, shape[:1])
    result = values * scale.reshape(shape)
    result += shift.reshape(shape)
    unsaved = np.empty(0, values.dtype)
    return result, unsaved, unsaved


def _trained_shapes(
    checks: Checks, input: Shaped, weight: Shaped | None, bias: Shaped | None, *, training: bool, eps: float
) -> list[Shape]:
    checks.require(training and input.rank >= 2 and are_floats(input) and are_real(weight, bias))
    require_shape(checks, input.shape[1:2], weight, bias)
    return [input.shape, input.shape[1:2], input.shape[1:2]]


def _trained_parts(
    emit: Emitter, input: Shaped, weight: Shaped | None, bias: Shaped | None, *, eps: float
) -> list[Shaped]:
    x = emit.floats(input)
    variance, mean = emit.many("var_mean.correction_out", x, [0, *range(2, x.rank)], 0, True)
    reciprocal = emit("rsqrt", emit("add", variance, eps))
    result = emit("mul", emit("sub", x, mean), reciprocal)
    return [_affine_parts(emit, result, weight, bias, x.rank - 2), mean, reciprocal]


def _any_batch_norm_parts(
    emit: Emitter,
    input: Shaped,
    weight: Shaped | None,
    bias: Shaped | None,
    running_mean: Shaped | None,
    running_var: Shaped | None,
    training: bool,
    momentum: float,
    eps: float,
) -> list[Shaped]:
    if not training:
        return emit.many(_INFERENCE, input, weight, bias, running_mean, running_var, momentum, eps)
    results = emit.many(_WITHOUT_STATISTICS, input, weight, bias, True, momentum, eps)
    require_shape(emit, input.shape[1:2], running_mean, running_var)
    if running_mean or running_var:
        variance, mean = emit.many("var_mean.correction_out", emit.floats(input), [0, *range(2, input.rank)], 1, False)
        updates = [
            (running, emit("add", emit("mul", emit.floats(running), 1 - momentum), observed, momentum))
            for running, observed in ((running_mean, mean), (running_var, variance))
            if running
        ]
        for running, updated in updates:
            emit.many("aten::copy_", running, updated, False)
    return results


@family.define(
    "aten::_native_batch_norm_legit.out",
    "aten::native_batch_norm.out",
    decomposition=_any_batch_norm_parts,
    writes=["running_mean", "running_var"],
    writes_if="training",
)
def batch_norm(
    input: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Normalized:
    if not training:
        if running_mean is None or running_var is None:
            raise InvalidArgument("outside training, batch norm needs a running mean and variance")
        return batch_norm_inference(input, weight, bias, running_mean, running_var, momentum, eps)
    shape, axes = _per_channel(input), (0, *range(2, input.ndim))
    result, mean, reciprocal, variance = _standardize(widen(input), axes, eps)
    result = _scale_and_shift(result, weight, bias, shape)
    count = math.prod(input.shape[axis] for axis in axes)
    updates = [
        (running, momentum * observed.reshape(running.shape) + (1 - momentum) * widen(running))
        for running, observed in ((running_mean, mean), (running_var, variance * count / (count - 1)))
        if running is not None
    ]
    for running, updated in updates:
        running[...] = cast(updated, running.dtype)
    return result, mean.reshape(-1), reciprocal.reshape(-1)


@family.define(_WITHOUT_STATISTICS, shape=_trained_shapes, decomposition=_trained_parts)
def batch_norm_without_statistics(
    input: Array, weight: Array | None, bias: Array | None, training: bool, momentum: float, eps: float
) -> Normalized:
    return batch_norm(input, weight, bias, None, None, training, momentum, eps)
