"""Elementwise activation functions, and clamping."""

import math
from typing import Any

import numpy as np

from pte.core.dtypes import Array, DType
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.error_function import erf
from pte.kernels.reference.promotion import Operand, result_type, widen, widen_to_float
from pte.kernels.shapes import Shaped, are_real

family = Family("Activations", elementwise=True)


def _clamp_parts(emit: Emitter, input: Shaped, min: Shaped | None, max: Shaped | None) -> Shaped:
    emit.require(emit.result_type is ScalarType.FLOAT32 and are_real(input, min, max))
    x = emit.cast(input, ScalarType.FLOAT32)
    for name, limit in (("maximum", min), ("minimum", max)):
        if limit is not None:
            x = emit(name, x, emit.cast(limit, ScalarType.FLOAT32))
    return x


@family.define("aten::clamp.out", "aten::clamp.Tensor_out", decomposition=_clamp_parts)
def clamp(input: Array, min: Operand | None, max: Operand | None) -> Any:
    return _clamp_in(result_type(input, min, max), input, min, max)


@family.define("aten::hardtanh.out")
def hardtanh(input: Array, min_val: float, max_val: float) -> Any:
    return _clamp_in(input.dtype, input, min_val, max_val)


@family.define("aten::relu.out")
def relu(input: Array) -> Any:
    return np.maximum(input, input.dtype.type(0))


@family.define("aten::leaky_relu.out")
def leaky_relu(input: Array, negative_slope: float) -> Array:
    x = widen_to_float(input)
    return np.where(x > 0, x, x * negative_slope)


@family.define("aten::elu.out")
def elu(input: Array, alpha: float, scale: float, input_scale: float) -> Array:
    x = widen_to_float(input)
    return np.where(x > 0, x * scale, np.expm1(x * input_scale) * (alpha * scale))


def _gelu_parts(emit: Emitter, input: Shaped, approximate: str) -> Shaped | None:
    x = emit.floats(input)
    if approximate == "none":
        gate = emit("erf", emit("mul", x, math.sqrt(0.5)))
    elif approximate == "tanh":
        cubic = emit("add", x, emit("pow.Tensor_Scalar_out", x, 3), 0.044715)
        gate = emit("tanh", emit("mul", cubic, math.sqrt(2 / math.pi)))
    else:
        return None
    return emit("mul", emit("mul", x, 0.5), emit("add", gate, 1))


@family.define("aten::gelu.out", decomposition=_gelu_parts)
def gelu(input: Array, approximate: str) -> Any:
    x = widen_to_float(input)
    if approximate == "none":
        gate = erf(np.asarray(x * math.sqrt(0.5)))
    elif approximate == "tanh":
        gate = np.tanh(math.sqrt(2 / math.pi) * x * (1 + 0.044715 * x * x))
    else:
        raise InvalidArgument(f"approximate must be 'none' or 'tanh', got {approximate!r}")
    gate += 1
    gate *= 0.5
    gate *= x
    return gate


@family.define("aten::sigmoid.out")
def sigmoid(input: Array) -> Any:
    return np.reciprocal(1 + np.exp(-widen_to_float(input)))


def _logit_parts(emit: Emitter, input: Shaped, eps: float | None) -> Shaped:
    x = emit.floats(input)
    if eps is not None and eps >= 0:
        low = emit.constant(eps, x.scalar_type)
        x = emit(
            "where.self_out", emit("lt.Tensor_out", x, low), low, emit("minimum", x, emit("rsub.Scalar_out", low, 1))
        )
    return emit("log", emit("div", x, emit("rsub.Scalar_out", x, 1)))


@family.define("aten::logit.out", decomposition=_logit_parts)
def logit(input: Array, eps: float | None) -> Any:
    x = widen_to_float(input)
    if eps is not None and eps >= 0:
        low = x.dtype.type(eps)
        high = x.dtype.type(1) - low
        x = np.where(x < low, low, np.minimum(x, high))
    return np.log(x / (1 - x))


def _silu_parts(emit: Emitter, input: Shaped) -> Shaped:
    x = emit.floats(input)
    return emit("mul", x, emit("sigmoid", x))


@family.define("aten::silu.out", decomposition=_silu_parts)
def silu(input: Array) -> Any:
    x = widen_to_float(input)
    return x / (1 + np.exp(-x))


def _hardsigmoid_parts(emit: Emitter, input: Shaped) -> Shaped:
    return emit("div", emit("clamp", emit("add", emit.floats(input), 3), 0, 6), 6)


@family.define("aten::hardsigmoid.out", decomposition=_hardsigmoid_parts)
def hardsigmoid(input: Array) -> Any:
    return np.clip(widen_to_float(input) + 3, 0, 6) / 6


def _hardswish_parts(emit: Emitter, input: Shaped) -> Shaped:
    x = emit.floats(input)
    return emit("mul", x, emit("hardsigmoid", x))


@family.define("aten::hardswish.out", decomposition=_hardswish_parts)
def hardswish(input: Array) -> Any:
    return widen_to_float(input) * hardsigmoid(input)


def _softplus_parts(emit: Emitter, input: Shaped, beta: float, threshold: float) -> Shaped:
    x = emit.floats(input)
    scaled = x if beta == 1 else emit("mul", x, beta)
    curve = emit("log1p", emit("exp", scaled))
    is_linear = emit("gt.Scalar_out", scaled, threshold)
    return emit("where.self_out", is_linear, x, curve if beta == 1 else emit("div", curve, beta))


@family.define("aten::softplus.out", decomposition=_softplus_parts)
def softplus(input: Array, beta: float = 1, threshold: float = 20) -> Array:
    x = widen_to_float(input)
    return np.where(x * beta > threshold, x, np.log1p(np.exp(x * beta)) / beta)


def _mish_parts(emit: Emitter, input: Shaped) -> Shaped:
    x = emit.floats(input)
    return emit("mul", x, emit("tanh", emit("softplus", x)))


@family.define("aten::mish.out", decomposition=_mish_parts)
def mish(input: Array) -> Any:
    return widen_to_float(input) * np.tanh(softplus(input))


def _clamp_in(dtype: DType, input: Array, low: Operand | None, high: Operand | None) -> Any:
    result = widen(input, dtype)
    for limit, bound in ((np.maximum, low), (np.minimum, high)):
        if dtype.kind in "iu" and isinstance(bound, int | float):
            # A bound beyond the type's range must not wrap into it.
            bound = min(max(bound, np.iinfo(dtype).min), np.iinfo(dtype).max)
        if bound is not None:
            result = limit(result, widen(bound, dtype))
    return result
