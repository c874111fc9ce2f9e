"""Nodes whose arguments are all constant, as lazy constants."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array, numpy_dtype
from pte.core.errors import InvalidProgram
from pte.core.limits import MAX_RECIPE_DEPTH
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value, leaves, mapped
from pte.graph.vocabulary import PERMUTE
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
    is_view = node.operator.copies or node.operator.reshapes or node.name == PERMUTE
    # A weight in 16 bits stays one, for the layer that packs it.
    if is_view and output.scalar_type is ScalarType.FLOAT32 and (source := narrow_source(recipe[0])):
        return widened(_result_of(node, source.scalar_type, [source, *recipe[1:]]))
    return _result_of(node, output.scalar_type, recipe)


def widened(constant: Constant) -> Constant:
    """One in 16 bits as float32."""
    return Constant.computed(ScalarType.FLOAT32, constant.shape, _widened, constant)


def narrow_source(constant: object) -> Constant | None:
    """What `widened` made this from, if it did."""
    if not (isinstance(constant, Constant) and constant.function is _widened):
        return None
    (source,) = constant.args
    assert isinstance(source, Constant)
    return source


def may_combine(constants: Sequence[Constant]) -> bool:
    """Whether a recipe over these is small and shallow enough."""
    is_shallow = max([constant.depth for constant in constants], default=0) < MAX_RECIPE_DEPTH - _SPARE_DEPTH
    return is_shallow and sum([constant.recipe_size for constant in constants]) < _MAX_RECIPE_SIZE


def _result_of(node: Node, scalar_type: ScalarType, recipe: list[Any]) -> Constant:
    shape, source = node.output.bound, next(iter(recipe), None)
    # The exporter transposes a linear layer's weight and a rewrite turns it back, which in bfloat16 are two copies.
    if node.name == PERMUTE and isinstance(source, Constant) and source.function is _first_result:
        operator, *_, original, dims = source.args
        is_undone = operator is node.operator and dims == recipe[1] == [1, 0] and source.scalar_type is scalar_type
        if (
            is_undone
            and isinstance(original, Constant)
            and (original.scalar_type, original.shape) == (scalar_type, shape)
        ):
            return original
    call = (node.operator, scalar_type, shape, len(node.outputs), node.many)
    return Constant.computed(scalar_type, shape, _first_result, *call, *recipe)


def _widened(elements: Array) -> Array:
    return elements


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
