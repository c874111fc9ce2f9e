"""Finds the steps that must fail at any call, without making one.

A shape rule vouches for most nodes. Only its kernel can judge each of the rest, so that is tried on made-up operands.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pte.core.call_limits import CallLimits, MemoryBudget
from pte.core.dtypes import Array, cast, numpy_dtype
from pte.core.errors import Error, InvalidArgument, TimedOut
from pte.core.scalar_type import ScalarType
from pte.graph.inference import infer_shapes
from pte.graph.ir import Graph, Node, ScalarValue, Value, leaves, mapped
from pte.kernels import symbolic
from pte.kernels.invoke import invoke
from pte.kernels.symbolic import Atom, Expr

Fill = Callable[[tuple[int, ...]], Array]

# A check stays quick and small, whatever a file asks for.
_MOST_ELEMENTS, _MOST_BYTES, _MOST_SECONDS = 2**24, 2**28, 5


class _WrongRank(InvalidArgument):
    """A result's rank is not the program's, which no other elements would mend."""


def rehearse(graph: Graph) -> int:
    """Raises the error that any call would, or gives the number of steps that are still in doubt."""
    infer_shapes(graph)
    doubtful = [node for node in graph.nodes() if not node.inferred and _tensors_of(node)]
    # Those that a rule has turned down are the likeliest to fail, so they go before time can run out.
    doubtful.sort(key=lambda node: not node.operator.infers_shapes)
    limits = CallLimits(MemoryBudget(_MOST_BYTES), timeout=_MOST_SECONDS)
    keys = [(node.operator.name, repr(mapped(_signature, [*node.args, *node.outputs]))) for node in doubtful]
    works = {key: _works(node, limits) for key, node in dict(zip(keys, doubtful)).items()}
    return sum(not works[key] for key in keys)


def _works(node: Node, limits: CallLimits) -> bool:
    """False if that cannot be told."""
    if sum(math.prod(max(size, 1) for size in tensor.bound) for tensor in _tensors_of(node)) > _MOST_ELEMENTS:
        return False
    failures = []
    try:
        for fill in (_zeros, _ones, _identities, _counting):
            if (failure := _failure(node, fill, _MOST_ELEMENTS, limits)) is None:
                return True
            failures.append(failure)
        certain = _certain_failure(node, failures, limits)
    except (TimedOut, MemoryError):
        return False
    if certain:
        raise certain
    return False


def _certain_failure(node: Node, failures: Sequence[Error], limits: CallLimits) -> Error | None:
    """The one of these that does not come from the elements or the sizes that were made up."""
    args = leaves(node.args)
    if any(map(_comes_from_elements, args)):
        return None
    if wrong_ranks := [failure for failure in failures if isinstance(failure, _WrongRank)]:
        return InvalidArgument(str(wrong_ranks[0]))
    if len(set(map(str, failures))) > 1 or (not node.operator.infers_shapes and any(map(_may_be_packed, args))):
        return None
    # Dynamic sizes need not all reach their bounds in one call.
    is_dynamic = Expr in map(type, args) or any(tensor.is_dynamic for tensor in _tensors_of(node))
    if is_dynamic and not all(_failure(node, fill, size, limits) for size in (1, 2) for fill in (_zeros, _ones)):
        return None
    return failures[0]


def _failure(node: Node, fill: Fill, largest_size: int, limits: CallLimits) -> Error | None:
    def value_of(atom: Atom) -> int:
        return 0 if atom.upper > _MOST_ELEMENTS else min(atom.upper, largest_size)

    def operand(arg: Any) -> Any:
        if isinstance(arg, Expr):
            return symbolic.evaluate(arg, value_of)
        if not isinstance(arg, Value):
            return arg.initial if isinstance(arg, ScalarValue) else arg
        if arg.constant is not None:
            return arg.constant.array()
        return cast(fill(tuple(max(operand(size), 0) for size in arg.shape)), numpy_dtype(arg.scalar_type))

    limits.check()
    out_dtype = next((numpy_dtype(out.scalar_type) for out in node.outputs[:1] if isinstance(out, Value)), None)
    try:
        with np.errstate(all="ignore"):
            results = invoke(node.operator, mapped(operand, node.args), out_dtype, node.outputs, node.many, limits)
    except (TimedOut, MemoryError):
        raise
    except Error as error:
        return error
    misfit = next(filter(None, map(_misfit, node.outputs, results)), None)
    return misfit and misfit.within(node.operator.name)


def _misfit(output: Any, result: Any) -> Error | None:
    if output is None or result is None:
        return None
    if isinstance(result, list | tuple) or (isinstance(output, ScalarValue) and isinstance(result, np.ndarray)):
        wanted = "a number" if isinstance(output, ScalarValue) else "a tensor"
        return InvalidArgument(f"it gives {type(result).__name__}, where the program has {wanted}")
    shape = np.shape(result)
    if isinstance(output, ScalarValue) or (shape == output.bound if output.static else len(shape) == output.rank):
        return None
    kind = InvalidArgument if len(shape) == output.rank else _WrongRank
    return kind(f"a result has shape {list(shape)}, where the program has {list(output.bound)}")


def _zeros(shape: tuple[int, ...]) -> Array:
    return np.zeros(shape, np.uint8)


def _ones(shape: tuple[int, ...]) -> Array:
    return np.ones(shape, np.uint8)


def _identities(shape: tuple[int, ...]) -> Array:
    """Matrices that every decomposition takes."""
    return _zeros(shape) + np.eye(*shape[-2:], dtype=np.uint8) if len(shape) > 1 else _ones(shape)


def _counting(shape: tuple[int, ...]) -> Array:
    return np.resize(np.arange(128, dtype=np.uint8), shape)


def _tensors_of(node: Node) -> list[Value]:
    return [value for value in (*node.reads(), *node.outputs) if isinstance(value, Value)]


def _may_be_packed(arg: Any) -> bool:
    """Made-up bytes are in no format."""
    return isinstance(arg, Value) and arg.scalar_type is ScalarType.UINT8 and arg.constant is None


def _comes_from_elements(arg: Any) -> bool:
    """Of a number or a tensor's sizes. Those that come from the inputs' sizes have bounds."""
    if isinstance(arg, Value):
        return any(map(_comes_from_elements, arg.shape))
    if not isinstance(arg, Expr):
        return isinstance(arg, ScalarValue)
    atoms: set[Atom] = set()
    for atom in symbolic.atoms_of(arg, atoms):
        atoms.add(atom)
    return any(atom.upper > _MOST_ELEMENTS for atom in atoms)


def _signature(arg: Any) -> Any:
    return (arg.scalar_type, arg.shape, arg.static, id(arg.constant)) if isinstance(arg, Value) else arg
