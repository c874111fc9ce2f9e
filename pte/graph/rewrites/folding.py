"""Nodes whose arguments are all constant, as lazy constants."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import numpy_dtype
from pte.core.errors import InvalidProgram
from pte.core.limits import MAX_RECIPE_DEPTH
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value, leaves, mapped
from pte.kernels.invoke import invoke
from pte.kernels.operator import Operator
from pte.kernels.symbolic import Expr

# A result may outgrow its arguments up to this size: enough for masks and position tables, while
# an expanded or widened weight stays as small as the file has it.
SMALL_BYTES = 1 << 20
# A recipe is a tree, so one that shares its parts would otherwise take exponential time.
_MAX_RECIPE_SIZE = 256
# What is left of a recipe's depth for packing the weight.
_SPARE_DEPTH = 32
# A kernel may loop over an empty tensor's other sizes, and at load no timeout would stop it.
_SMALL_EXTENT = 1 << 14


def folded(node: Node) -> Constant | None:
    for value in node.reads():
        if not (isinstance(value, Value) and value.constant):
            return None
    output, args = node.output, leaves(node.args)
    if not node.operator.foldable or output.is_dynamic or Expr in map(type, args):
        return None
    constants = [arg.constant for arg in args if isinstance(arg, Value) and arg.constant]
    if not may_combine(constants):
        return None
    if any(0 in constant.shape and math.prod(filter(None, constant.shape)) > _SMALL_EXTENT for constant in constants):
        return None
    nbytes = math.prod(output.bound) * output.scalar_type.itemsize
    is_float_weight = node.operator.dequantizes  # No integer layer took it, so a float one needs it packed.
    if nbytes > max(SMALL_BYTES, sum(constant.nbytes for constant in constants)) and not is_float_weight:
        return None
    recipe = mapped(lambda arg: arg.constant if isinstance(arg, Value) else arg, node.args)
    call = (node.operator, output.scalar_type, output.bound, len(node.outputs), node.many)
    return Constant.computed(output.scalar_type, output.bound, _first_result, *call, *recipe)


def may_combine(constants: Sequence[Constant]) -> bool:
    """Whether a recipe over these is small and shallow enough."""
    is_shallow = max([constant.depth for constant in constants], default=0) < MAX_RECIPE_DEPTH - _SPARE_DEPTH
    return is_shallow and sum([constant.recipe_size for constant in constants]) < _MAX_RECIPE_SIZE


def _first_result(
    operator: Operator, scalar_type: ScalarType, shape: tuple[int, ...], outs: int, many: bool, *args: Any
) -> Any:
    result = invoke(operator, args, numpy_dtype(scalar_type), [Value(scalar_type, shape)] * outs, many)[0]
    if result is None:
        return np.zeros(shape)
    if not isinstance(result, np.ndarray | np.generic | int | float):
        raise InvalidProgram(f"{operator.name} gives {type(result).__name__}, where the program has a tensor")
    if np.shape(result) != shape:
        raise InvalidProgram(
            f"{operator.name} gives shape {list(np.shape(result))}, where the program has {list(shape)}"
        )
    return result
