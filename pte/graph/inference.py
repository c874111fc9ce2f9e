"""Gives every value a shape, and turns integer arithmetic into expressions over run-time symbols."""

import math
import operator
from collections.abc import Callable
from typing import Any

from pte.core.limits import MAX_ELEMENTS, MAX_EMPTY_EXTENT
from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.graph import symbolic
from pte.graph.checks import Checks, Mismatch, axis_of
from pte.graph.ir import Graph, Node, Scalar, Unliftable, Value, mapped, operator_named
from pte.graph.shapes import RULES
from pte.graph.signatures import accepts
from pte.graph.symbolic import Atom, Dim, Expr, Shape, at_most, less, maximum, minimum
from pte.kernels.kinds import TENSOR

_INTEGER_OPERATORS: dict[str, Callable[..., Dim]] = {
    "executorch_prim::add.Scalar": operator.add,
    "executorch_prim::sub.Scalar": operator.sub,
    "executorch_prim::mul.Scalar": operator.mul,
    "executorch_prim::neg.Scalar": operator.neg,
    "executorch_prim::sym_max.Scalar": maximum,
    "executorch_prim::sym_min.Scalar": minimum,
}
_INTEGER_TYPES = (ScalarType.INT8, ScalarType.UINT8, ScalarType.INT16, ScalarType.INT32, ScalarType.INT64)
# Each round fixes every size that it can, so real models settle in two or three.
_MAX_ROUNDS = 4
# Past these, the work of expanding an expression or of finding its range could run away, so a kernel computes it.
_MAX_TERMS = 32
_MAX_RANGE = 2**2048


def infer_shapes(graph: Graph) -> None:
    """The file marks a whole tensor as dynamic. A size that a rule pins is made a constant, and all is redone."""
    pinned: dict[tuple[Value, int], int] = {}
    for _ in range(_MAX_ROUNDS):
        inference = _Inference(graph, dict(pinned))
        blocks = [inference.block(index, block.nodes) for index, block in enumerate(graph.blocks)]
        if not inference.found:
            break
        pinned |= inference.found
    for block, nodes in zip(graph.blocks, blocks):
        block.nodes, block.condition = nodes, inference.known(block.condition)
    graph.outputs = mapped(inference.known, graph.outputs)


class _Inference:
    def __init__(self, graph: Graph, pinned: dict[tuple[Value, int], int]) -> None:
        self.pinned = pinned
        self.found: dict[tuple[Value, int], int] = {}
        self.origins: dict[Atom, tuple[int, Value, int]] = {}
        self.integers: dict[Scalar, Dim] = {}
        self.index = 0
        variables = (value for node in graph.nodes() for value in (*node.outputs, *node.reads()) if value.variable)
        for value in dict.fromkeys([*graph.inputs, *graph.state, *variables]):
            if isinstance(value, Value):
                self._take_declared(value, is_input=not value.variable)

    def known(self, arg: Any) -> Any:
        return self.integers.get(arg, arg) if isinstance(arg, Scalar) else arg

    def block(self, index: int, nodes: list[Node]) -> list[Node]:
        self.index = index
        result: list[Node] = []
        checked: set[Expr] = set()
        for original in nodes:
            node = replace(original, args=tuple(mapped(self.known, original.args)))
            checks = Checks()
            try:
                is_integer = self._integer(node, checks)
                node.inferred = not is_integer and self._shapes(node, checks)
            except Mismatch:
                is_integer, checks = False, Checks()
            if not (is_integer or node.inferred):
                self._leave_to_kernel(node)
            for condition, message, details in checks.conditions:
                if condition not in checked:
                    checked.add(condition)
                    args = (condition, f"{node.operator.name}: {message}", details)
                    result.append(Node(operator_named("pte::check"), args, (), (), inferred=True))
            self._pin(checks)
            if not is_integer:
                result.append(node)
        return result

    def _integer(self, node: Node, checks: Checks) -> bool:
        """Whether the node is integer arithmetic, which then needs no step of its own."""
        if len(node.outputs) != 1 or not isinstance(node.outputs[0], Scalar):
            return False
        name, args = node.name, node.args
        integers = all(type(arg) in (int, Expr) for arg in args)
        if name == "aten::sym_size.int" and isinstance(args[0], Value) and type(args[1]) is int:
            result = args[0].shape[axis_of(args[1], args[0].rank)]
        elif name == "aten::sym_numel" and isinstance(args[0], Value):
            result = symbolic.product(args[0].shape)
        elif name in _INTEGER_OPERATORS and integers:
            result = _INTEGER_OPERATORS[name](*args)
        elif name.startswith(("executorch_prim::floordiv.", "executorch_prim::mod.")) and integers:
            result = _divided(checks, name, *args)
        else:
            return False
        terms = symbolic.terms_of(result)
        if len(terms) > _MAX_TERMS or any(len(factors) > _MAX_TERMS or abs(c) >= 2**63 for factors, c in terms.items()):
            raise Mismatch
        checks.require(symbolic.upper(result) - symbolic.lower(result) < _MAX_RANGE)
        self.integers[node.outputs[0]] = result
        return True

    def _shapes(self, node: Node, checks: Checks) -> bool:
        rule = RULES.get(node.name)
        if rule is None or not accepts(rule, node.args) or not all(isinstance(out, Value) for out in node.outputs):
            return False
        # Rewrites rely on this, even where the rule takes any arguments.
        checks.require(
            all(type(arg) is Value for arg, kinds in zip(node.args, node.operator.kinds) if kinds == {TENSOR})
        )
        shapes = rule(checks, *node.args)
        shapes = shapes if isinstance(shapes, list) else [shapes]
        checks.require(len(shapes) == len(node.outputs))
        fitted = [
            output.bound if shape is None else _fitted(checks, output, shape)
            for output, shape in zip(node.outputs, shapes)
        ]
        for output, shape in zip(node.outputs, fitted):
            output.shape = shape
        return True

    def _leave_to_kernel(self, node: Node) -> None:
        for output in node.outputs:
            if isinstance(output, Value) and not output.variable:
                self._take_declared(output)
        if node.name == "aten::_local_scalar_dense" and isinstance(node.outputs[0], Scalar):
            (source,), scalar = node.args, node.outputs[0]
            if isinstance(source, Value) and source.scalar_type in _INTEGER_TYPES:
                self.integers[scalar] = scalar.symbol = symbolic.symbol()
                node.inferred = all(symbolic.lower(size) > 0 for size in source.shape)

    def _take_declared(self, value: Value, is_input: bool = False) -> None:
        """The file's sizes, with a new symbol for each that may vary. The exporter never varies an input's 1."""
        if value.declared is None:
            raise Unliftable("a payload's node has no shape rule for its arguments")
        shape: list[Dim] = []
        for axis, bound in enumerate(value.declared):
            if value.static or bound == 0 or (is_input and bound == 1) or (value, axis) in self.pinned:
                shape.append(self.pinned.get((value, axis), bound))
                continue
            size = symbolic.symbol(0, bound)
            shape.append(size)
            if not value.variable and size.atom is not None:
                self.origins[size.atom] = (self.index, value, axis)
        value.shape = tuple(shape)

    def _pin(self, checks: Checks) -> None:
        for atom, size in filter(None, map(symbolic.solve, checks.zeros)):
            # A requirement in another block may never be reached.
            if atom in self.origins and self.origins[atom][0] == self.index:
                self.found.setdefault(self.origins[atom][1:], size)


def _divided(checks: Checks, name: str, a: Dim, b: Dim) -> Dim:
    """The overloads `Scalar` floor, as Python does, and `int` truncate, as C does."""
    checks.require(1 - symbolic.equal(b, 0), "division by zero")
    quotient = a // b
    if name.endswith(".int"):
        quotient += less(quotient, 0) * (1 - symbolic.equal(quotient * b, a))
    return quotient if "floordiv" in name else a - quotient * b


def _fitted(checks: Checks, value: Value, shape: Shape) -> Shape:
    """The shape, held to what the file declares, so that each size's range is what memory is planned for."""
    declared = value.declared
    if value.variable:
        checks.require(value.static)
    if value.static and declared is not None:
        return checks.same(shape, declared)
    checks.require(declared is None or len(declared) == len(shape))
    sizes = []
    for axis, size in enumerate(shape):
        checks.require(at_most(0, size), "a size of {} is negative", size)
        if declared is not None:
            checks.require(
                at_most(size, declared[axis]), f"dimension {axis} is {{}}, past its bound of {{}}", size, declared[axis]
            )
            size = minimum(size, declared[axis])
        sizes.append(maximum(size, 0))
    bound = list(map(symbolic.upper, sizes))
    checks.require(math.prod(filter(None, bound)) <= (MAX_EMPTY_EXTENT if 0 in bound else MAX_ELEMENTS))
    return tuple(sizes)
