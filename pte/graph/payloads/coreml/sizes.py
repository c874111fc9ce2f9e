"""MIL computes sizes and positions as small tensors. These are followed back to expressions, for the shape rules."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.scalar_type import ScalarType
from pte.graph.ir import Node, ScalarValue, Value, leaves, mapped
from pte.graph.payloads.builder import shapes_by_rule
from pte.graph.payloads.composer import Composer
from pte.graph.payloads.site import CallSite
from pte.kernels import symbolic
from pte.kernels.checks import Mismatch
from pte.kernels.invoke import invoke
from pte.kernels.shapes import FLOAT_TYPES
from pte.kernels.symbolic import Dim, Expr, upper
from pte.kernels.symbolic_floats import Float, as_integer, combined
from pte.kernels.table import full_name, operator_named
from pte.plan.interface import TensorBounds

# A tensor with more is data, whatever it is used for.
_MOST_ELEMENTS, _MOST_STEPS = 64, 100
_LARGEST_SIZE = 2**31
# These rearrange the elements of their first argument.
_REARRANGING = set(
    map(
        full_name,
        [
            "view_copy",
            "permute_copy",
            "expand_copy",
            "squeeze_copy.dims_out",
            "unsqueeze_copy",
            "cat",
            "stack",
            "split_with_sizes_copy",
            "flip",
            "repeat",
            "slice_copy.Tensor_out",
            "narrow_copy",
            "select_copy.int_out",
            "index.Tensor_out",
            "gather",
        ],
    )
)


class _Unknown(Exception):
    """No expression gives these elements."""


class MilComposer(Composer):
    def __init__(self, site: CallSite) -> None:
        super().__init__(site)
        # As arrays of objects: integers, expressions, and floats that are constant or that a register holds.
        self._known: dict[Value, Array] = {}
        self._longest_axis = 1

    def tensor_of(self, sizes: Sequence[Dim]) -> Value:
        if Expr not in map(type, sizes):
            return self.constant(np.array(sizes, np.int64), ScalarType.INT64)
        tensor = self("stack", [self("scalar_tensor", size, to=ScalarType.INT64) for size in sizes], 0)
        self._known[tensor] = np.array(sizes, object)
        return tensor

    def numbers(self, tensor: Value) -> list[Any]:
        """Its elements. Those that no expression gives are read from it at run time."""
        try:
            return list(self._elements(tensor, _MOST_STEPS).flat)
        except _Unknown:
            raise Mismatch("a size or a position is not a whole number, or is one of too many") from None

    def bounded(self, name: str, *args: Any, to: ScalarType) -> Value:
        """For a result whose size may come from elements, for which MIL has no bound.

        Such a size counts things along some axis, so it is given room for the longest so far, and checked as it runs.
        """
        operator = operator_named(name)
        args = operator.bind(args, {})
        (shape,) = shapes_by_rule(operator, args)
        most = [size if size < _LARGEST_SIZE else self._longest_axis for size in map(upper, shape)]
        result: Value = self.declared(operator, args, [TensorBounds(to, tuple(most), (False,) * len(most))])[0]
        return result

    def choose(self, condition: Any, *branches: Callable[[], list[Value]]) -> list[Value]:
        def scoped(branch: Callable[[], list[Value]]) -> list[Value]:
            outside = dict(self._known)
            results = branch()
            self._known = outside
            return results

        return super().choose(condition, *(partial(scoped, branch) for branch in branches))

    def _noted(self, value: Value) -> Value:
        self._longest_axis = max((self._longest_axis, *value.bound))
        return super()._noted(value)

    def _elements(self, tensor: Value, steps: int) -> Array:
        if tensor.is_dynamic or math.prod(tensor.bound) > _MOST_ELEMENTS:
            raise _Unknown
        if tensor not in self._known:
            try:
                elements = self._followed(tensor, steps)
            except _Unknown:
                if tensor.scalar_type in FLOAT_TYPES:
                    raise
                flat = self.reshape(self.converted(tensor, ScalarType.INT64), [-1])
                count = math.prod(tensor.bound)
                elements = [self.element(self("select_copy.int_out", flat, 0, index)) for index in range(count)]
            self._known[tensor] = np.array(elements, object).reshape(tensor.bound)
        return self._known[tensor]

    def _followed(self, tensor: Value, steps: int) -> Any:
        if tensor.constant:
            return [int(x) if float(x).is_integer() else x for x in tensor.constant.array().ravel().tolist()]
        node = self.producer(tensor)
        if node is None or not steps or ScalarValue in map(type, leaves(node.args)):
            raise _Unknown
        name = _CONVERSIONS.get(tensor.scalar_type, "floats") if node.operator.copies else node.name
        if name not in (*_REARRANGING, *_ARITHMETIC, *_REDUCTIONS):
            raise _Unknown
        args = mapped(lambda arg: self._elements(arg, steps - 1) if isinstance(arg, Value) else arg, node.args)
        if name in _REARRANGING:
            return _rearranged(node, args, node.outputs.index(tensor))
        if name in _REDUCTIONS and math.prod(tensor.bound) == 1:
            return reduce(_ARITHMETIC[_REDUCTIONS[name]], args[0].flat)
        if name in _REDUCTIONS:
            raise _Unknown
        operands = [np.asarray(arg, object) for arg in (args[:1] if node.operator.copies else args)]
        return np.frompyfunc(_ARITHMETIC[name], len(operands), 1)(*operands)


def _rearranged(node: Node, args: list[Any], result: int) -> list[Any]:
    """The kernel moves the elements' numbers in a list of them all."""
    pool: list[Any] = []

    def numbered(elements: Array) -> Array:
        pool.extend(elements.flat)
        return np.arange(len(pool) - elements.size, len(pool)).reshape(elements.shape)

    def known(arg: Any) -> Any:
        if isinstance(arg, np.ndarray) and not all(type(item) is int for item in arg.flat):
            raise _Unknown
        return arg.astype(np.int64) if isinstance(arg, np.ndarray) else arg

    args = [*mapped(numbered, args[:1]), *mapped(known, args[1:])]
    try:
        places = invoke(node.operator, args, np.dtype(np.int64), node.outputs, node.many)[result]
    except ValueError:
        raise Mismatch("it picks a size that a shape does not have") from None
    return [pool[place] for place in np.ravel(places)]


def _whole(function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*operands: Any) -> Any:
        if not all(isinstance(operand, int | Expr) for operand in operands):
            raise _Unknown
        return function(*operands)

    return checked


def _real(function: Callable[[Any, Any], Any], on_floats: str) -> Callable[..., Any]:
    def apply(a: Any, b: Any, alpha: float = 1) -> Any:
        kinds = {type(a), type(b)}
        if alpha != 1:
            raise _Unknown
        # The converter expands a tensor by tiling it, as often as the new sizes over its own.
        if function is operator.truediv and kinds == {Expr} and a == b:
            return 1
        if kinds <= {int, float} or (kinds <= {int, Expr} and function is not operator.truediv):
            return function(a, b)
        return combined(on_floats, a, b)

    return apply


def _rounded(rounding: str) -> Callable[[Any], Dim]:
    def apply(number: Any) -> Dim:
        if isinstance(number, Float):
            if rounding == "floor" and number.lower < 0:
                raise _Unknown
            return as_integer("ceil" if rounding == "ceil" else "truncate", number)
        return number if isinstance(number, Expr) else int(getattr(math, rounding)(number))

    return apply


_CONVERSIONS = {ScalarType.INT64: "integers", ScalarType.BOOL: "truths"}
_CONVERSIONS |= dict.fromkeys((ScalarType.INT8, ScalarType.UINT8), "bytes")
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "floats": lambda a: a,
    "integers": _rounded("trunc"),
    "truths": _whole(lambda a: 1 - symbolic.equal(a, 0)),
    "aten::floor.out": _rounded("floor"),
    "aten::ceil.out": _rounded("ceil"),
    "aten::add.out": _real(operator.add, "float_add"),
    "aten::sub.out": _real(operator.sub, "float_subtract"),
    "aten::mul.out": _real(operator.mul, "float_multiply"),
    "aten::div.out": _real(operator.truediv, "float_divide"),
    "aten::floor_divide.out": _whole(operator.floordiv),
    "aten::remainder.Tensor_out": _whole(lambda a, b: a - a // b * b),
    "aten::minimum.out": _whole(symbolic.minimum),
    "aten::maximum.out": _whole(symbolic.maximum),
    "aten::eq.Tensor_out": _whole(symbolic.equal),
    "aten::ne.Tensor_out": _whole(lambda a, b: 1 - symbolic.equal(a, b)),
    "aten::lt.Tensor_out": _whole(symbolic.less),
    "aten::le.Tensor_out": _whole(symbolic.at_most),
    "aten::gt.Tensor_out": _whole(lambda a, b: symbolic.less(b, a)),
    "aten::ge.Tensor_out": _whole(lambda a, b: symbolic.at_most(b, a)),
    "aten::logical_and.out": _whole(operator.mul),
    "aten::logical_or.out": _whole(symbolic.either),
    "aten::logical_not.out": _whole(lambda a: 1 - a),
    "aten::where.self_out": _whole(lambda holds, a, b: b + holds * (a - b)),
}
_REDUCTIONS = {
    "aten::sum.IntList_out": "aten::add.out",
    "aten::prod.int_out": "aten::mul.out",
    "aten::amin.out": "aten::minimum.out",
    "aten::amax.out": "aten::maximum.out",
}
