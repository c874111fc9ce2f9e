"""Random tensors. They have PyTorch's distributions, not its streams: each call draws fresh entropy."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array, DType, scalar_type_of
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import paced, require_broadcast, require_room
from pte.kernels.operator import Family
from pte.kernels.reference.promotion import widen

family = Family("Random")


@family.define("aten::rand.out", random=True)
def rand(size: Sequence[int], *, out_dtype: DType) -> Any:
    # Only as many bits as the type holds, or rounding could give 1.
    bits = 8 if scalar_type_of(out_dtype) is ScalarType.BFLOAT16 else np.finfo(out_dtype).nmant + 1
    require_room(*size)
    real, imag = np.random.default_rng().integers(2**bits, size=(2, *size)) / 2.0**bits
    return real + 1j * imag if out_dtype.kind == "c" else real


@family.define("aten::randn.out", random=True)
def randn(size: Sequence[int], *, out_dtype: DType) -> Any:
    require_room(*size)
    real = np.random.default_rng().standard_normal(size)
    return (real + 1j * np.random.default_rng().standard_normal(size)) * 0.5**0.5 if out_dtype.kind == "c" else real


@family.define("aten::rand_like.out", random=True)
def rand_like(input: Array, memory_format: int | None, *, out_dtype: DType) -> Any:
    return rand(input.shape, out_dtype=out_dtype)


@family.define("aten::randn_like.out", random=True)
def randn_like(input: Array, memory_format: int | None, *, out_dtype: DType) -> Any:
    return randn(input.shape, out_dtype=out_dtype)


@family.define("aten::randint.low_out", random=True)
def randint(low: int, high: int, size: Sequence[int]) -> Array:
    if low >= high:
        raise InvalidArgument(f"low must be less than high, got {low} and {high}")
    require_room(*size)
    return np.random.default_rng().integers(low, high, size)


@family.define("aten::randint.out", random=True)
def randint_below(high: int, size: Sequence[int]) -> Array:
    return randint(0, high, size)


@family.define("aten::randint_like.low_dtype_out", random=True)
def randint_like(input: Array, low: int, high: int, memory_format: int | None) -> Array:
    return randint(low, high, input.shape)


@family.define("aten::randint_like.out", random=True)
def randint_like_below(input: Array, high: int, memory_format: int | None) -> Array:
    return randint(0, high, input.shape)


@family.define("aten::randperm.out", random=True)
def randperm(n: int) -> Array:
    require_room(n)
    return np.random.default_rng().permutation(n)


@family.define("aten::uniform.out", random=True)
def uniform(input: Array, from_: float, to: float, generator: None) -> Any:
    return from_ + (to - from_) * rand(input.shape, out_dtype=input.dtype)


@family.define("aten::normal.float_float_out", random=True)
def normal_of_size(mean: Array | float, std: Array | float, size: Sequence[int], generator: None) -> Any:
    if not np.all(std >= 0):
        raise InvalidArgument("std must not be negative")
    require_room(*size)
    require_broadcast(mean, std, np.broadcast_to(0, size))
    return mean + std * np.random.default_rng().standard_normal(size)


@family.define(
    "aten::normal.Tensor_Tensor_out", "aten::normal.Tensor_float_out", "aten::normal.float_Tensor_out", random=True
)
def normal(mean: Array | float, std: Array | float, generator: None) -> Any:
    return normal_of_size(mean, std, np.broadcast(mean, std).shape, generator)


@family.define("aten::bernoulli.out", random=True)
def bernoulli(input: Array, generator: None) -> Any:
    if not np.all((input >= 0) & (input <= 1)):
        raise InvalidArgument("probabilities must be from 0 to 1")
    return np.random.default_rng().random(input.shape) < input


@family.define("aten::multinomial.out", random=True)
def multinomial(input: Array, num_samples: int, replacement: bool, generator: None) -> Array:
    weights = np.atleast_2d(input).astype(np.float64)
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any(axis=1).all()):
        raise InvalidArgument("weights must be finite and not negative, and not all zero")
    rng, categories = np.random.default_rng(), weights.shape[1]
    if replacement:
        require_room(len(weights), num_samples)
        drawn = np.array([rng.choice(categories, num_samples, p=row / row.sum()) for row in paced(weights)], np.int64)
    elif num_samples <= categories:
        # A race: each category arrives after an exponential time, at the rate of its weight.
        drawn = np.argsort(rng.standard_exponential(weights.shape) / weights)[:, :num_samples]
    else:
        raise InvalidArgument(f"cannot draw {num_samples} of {categories} categories without replacement")
    return drawn.reshape(*input.shape[:-1], num_samples)


@family.define("aten::native_dropout.out", random=True)
def native_dropout(input: Array, p: float, train: bool | None) -> tuple[Any, Array]:
    if not 0 <= p <= 1:
        raise InvalidArgument(f"the dropout probability must be from 0 to 1, got {p}")
    if train is not None and not train:
        return input, np.ones(input.shape, np.bool_)
    kept = np.asarray(np.random.default_rng().random(input.shape) >= p)
    return widen(input) * kept * (1 / (1 - p) if p < 1 else 0), kept
