"""Operators on the numbers that sizes, loop counters and conditions are made of, and on the graph's variables."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from pte.core.dtypes import Array, cast
from pte.core.errors import InvalidArgument, InvalidProgram
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axis_of, check_index
from pte.kernels.symbolic import SCALAR_FUNCTIONS

family = Family("Primitives")


@family.define("aten::sym_size.int")
def sym_size(input: Array, dim: int) -> int:
    return int(input.shape[axis_of(dim, input.ndim)])


@family.define("aten::sym_numel")
def sym_numel(input: Array) -> int:
    return input.size


@family.define("aten::_local_scalar_dense")
def local_scalar_dense(input: Array) -> Any:
    if input.size == 0:
        raise InvalidArgument("an empty tensor has no element to read")
    return input.item(0)


@family.define("executorch_prim::et_copy_index.tensor", writes=["destination"], overwrites=True, resizes=True)
def et_copy_index(destination: Array, source: Array, index: int) -> None:
    check_index(index, len(destination))
    if source.shape != destination.shape[1:]:
        raise InvalidArgument(f"a row of shape {list(source.shape)} does not fit shape {list(destination.shape)}")
    destination[index] = cast(source, destination.dtype)


@family.define("pte::assign", resizes=True, internal=True)
@family.define("pte::snapshot", resizes=True, internal=True)
@family.define("pte::set_integer", internal=True)
def assign(source: Any) -> Any:
    """A copy into a variable, out of one, or into a register."""
    return source


@family.define("pte::integer", internal=True)
def integer(function: str, a: int, b: int, low: int, high: int) -> Any:
    """One of the `SCALAR_FUNCTIONS`, with which a payload computes a size. One on floats gives `low` to `high`."""
    return _within_64_bits(SCALAR_FUNCTIONS[function](a, b))


@family.define("pte::truth", internal=True)
def truth(condition: Any) -> bool:
    """Whether a jump's condition holds."""
    if isinstance(condition, np.ndarray) and condition.dtype == np.bool_:
        return bool(condition.all())
    if not isinstance(condition, bool):
        raise InvalidProgram("a jump's condition is neither a bool nor a bool tensor")
    return condition


@family.define("pte::check", has_effect=True, internal=True)
def check(condition: int, message: str, details: list[Any]) -> None:
    if not condition:
        raise InvalidArgument(message.format(*details))


@family.define("executorch_prim::sym_ite.Scalar")
def sym_ite(b: bool, t: float, f: float) -> float:
    return t if b else f


def _define_unary(name: str, function: Callable[[Any], Any]) -> None:
    @family.define(f"executorch_prim::{name}")
    def kernel(a: float) -> Any:
        try:
            return _within_64_bits(function(a))
        except (OverflowError, ValueError):
            raise InvalidArgument(f"{a} has no integer value") from None


def _define_binary(name: str, function: Callable[[Any, Any], Any]) -> None:
    @family.define(f"executorch_prim::{name}")
    def kernel(a: float, b: float) -> Any:
        try:
            return _within_64_bits(function(a, b))
        except ZeroDivisionError:
            raise InvalidArgument("division by zero") from None


def _within_64_bits(number: Any) -> Any:
    """Python's integers have no end, so a loop that squares one would soon fill the memory."""
    if isinstance(number, int) and not -(2**63) <= number < 2**63:
        raise InvalidArgument("the result does not fit in 64 bits")
    return number


def _truncated_quotient(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def _extreme(choose: Callable[[float, float], float]) -> Callable[[float, float], float]:
    return lambda a, b: float(choose(a, b)) if isinstance(a + b, float) else choose(a, b)


# The exporter writes these for Python's own operators, so they keep Python's rules.
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "eq", "lt", "le", "gt", "ge"):
    _define_binary(f"{_name}.Scalar", getattr(operator, _name))
_define_binary("sym_max.Scalar", _extreme(max))
_define_binary("sym_min.Scalar", _extreme(min))
_define_unary("neg.Scalar", operator.neg)
_define_unary("sym_not.Scalar", operator.not_)
_define_unary("sym_float.Scalar", float)
_define_unary("sym_int.Scalar", int)
_define_unary("ceil.Scalar", math.ceil)
_define_unary("trunc.Scalar", math.trunc)
_define_unary("round.Scalar", round)

# These exist only in ExecuTorch's runtime, and have C's rules.
_define_binary("floordiv.int", _truncated_quotient)
_define_binary("mod.int", lambda a, b: a - b * _truncated_quotient(a, b))
