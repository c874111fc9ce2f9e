"""Checking what a caller passes against an annotation, before any of it reaches the framework."""

import math
import types
import typing
from enum import IntEnum
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np

from pte.accel.mpsgraph.enums import DataType, data_type_size
from pte.accel.mpsgraph.objc import Object
from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, InvalidState, require_instance
from pte.core.record import record

Kind = TypeVar("Kind")
Shape: TypeAlias = tuple[int, ...]

# The most that an MPSNDArray holds.
MAX_RANK, MAX_ELEMENTS = 16, 2**31 - 1


@record(frozen=True)
class Type:
    """What the checks know of a tensor."""

    shape: Shape
    data_type: DataType
    is_variable: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * (data_type_size(self.data_type) or 0)

    def __str__(self) -> str:
        return f"{self.data_type.name} {list(self.shape)}"


def require(condition: object, message: str) -> None:
    if not condition:
        raise InvalidArgument(message)


def valid(result: Type) -> Type:
    require(min(result.shape, default=1) > 0, f"every size must be positive, got {list(result.shape)}")
    require(result.rank <= MAX_RANK, f"a tensor has at most {MAX_RANK} axes, got {result.rank}")
    require(math.prod(result.shape) <= MAX_ELEMENTS, f"{result} has more than {MAX_ELEMENTS:,} elements")
    return result


def type_of(shape: Any, data_type: Any) -> Type:
    return valid(Type(checked(shape, Shape, "shape"), checked(data_type, DataType, "data_type")))


def filled_by(data: Array, result: Type) -> Type:
    require(data.nbytes == valid(result).nbytes, f"{result} takes {result.nbytes} bytes, got {data.nbytes}")
    return result


def instance(value: Any, kind: type[Kind], name: str) -> Kind:
    require_instance(name, value, kind)
    if isinstance(value, Object) and not value._release.alive:
        raise InvalidState(f"{name} is a closed {kind.__name__}")
    return typing.cast(Kind, value)


def checked(value: Any, hint: Any, name: str) -> Any:
    """The value as the annotation has it. `bytes` stands for any buffer, and gives an array of its bytes."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:
        return None if value is None else checked(value, parts[0], name)
    if origin is tuple:
        is_sequence = isinstance(value, list | tuple | range) or (isinstance(value, np.ndarray) and value.ndim)
        require(is_sequence, f"{name} must be a sequence, got {type(value).__name__}")
        require(parts[-1] is ... or len(value) == len(parts), f"{name} must have {len(parts)} items, got {len(value)}")
        return tuple(checked(item, parts[0], f"each item of {name}") for item in value)
    if hint is bytes:
        return _bytes_of(value, name)
    if hint is bool:
        require(isinstance(value, bool | np.bool_), f"{name} must be True or False, got {value!r}")
        return bool(value)
    if hint is float and isinstance(value, Real) and not isinstance(value, Integral):
        return float(value)
    if hint is float or issubclass(hint, int):
        wanted = "a number" if hint is float else "an integer"
        fits = isinstance(value, Integral) and -(2**63) <= int(value) < 2**64
        require(fits, f"{name} must be {wanted} of at most 64 bits, got {value!r}")
        return _member(value, hint, name) if issubclass(hint, IntEnum) else hint(value)
    require(not (isinstance(value, str) and "\0" in value), f"{name} cannot hold a NUL character")
    return instance(value, hint, name)


def _member(value: int, kind: type[IntEnum], name: str) -> IntEnum:
    members = {member.value: member for member in kind if member is not DataType.INVALID}
    is_foreign = isinstance(value, IntEnum) and not isinstance(value, kind)
    require(value in members and not is_foreign, f"{name} must be a valid {kind.__name__}, got {value!r}")
    return members[value]


def _bytes_of(value: Any, name: str) -> Array:
    try:
        view = memoryview(value)
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"{name} must be bytes or an array, got {type(value).__name__}") from error
    return np.frombuffer(view if view.c_contiguous and view.nbytes else view.tobytes(), np.uint8)
