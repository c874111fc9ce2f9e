"""A method's numbers and conditions as expressions over run-time symbols, so that no Python computes them."""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pte.core.scalar_type import ScalarType
from pte.graph.ir import Graph, Node, ScalarValue, Value
from pte.kernels import symbolic
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.symbolic import Dim, Expr, at_most, less, maximum, minimum
from pte.kernels.table import operator_named

if TYPE_CHECKING:
    from pte.kernels.symbolic_floats import Float

_ARITHMETIC: dict[str, Callable[..., Dim]] = {
    "executorch_prim::add.Scalar": operator.add,
    "executorch_prim::sub.Scalar": operator.sub,
    "executorch_prim::mul.Scalar": operator.mul,
    "executorch_prim::neg.Scalar": operator.neg,
    "executorch_prim::sym_max.Scalar": maximum,
    "executorch_prim::sym_min.Scalar": minimum,
}
# Whether each gives the quotient, and whether it truncates, as C does, where Python floors.
_DIVISIONS = {
    "executorch_prim::floordiv.Scalar": (True, False),
    "executorch_prim::floordiv.int": (True, True),
    "executorch_prim::mod.Scalar": (False, False),
    "executorch_prim::mod.int": (False, True),
}
_COMPARISONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "executorch_prim::eq.Scalar": symbolic.equal,
    "executorch_prim::lt.Scalar": less,
    "executorch_prim::le.Scalar": at_most,
    "executorch_prim::gt.Scalar": lambda a, b: less(b, a),
    "executorch_prim::ge.Scalar": lambda a, b: at_most(b, a),
}
_SIMPLIFYING: dict[str, Callable[[Dim, Dim], Dim]] = {
    "add": operator.add,
    "multiply": operator.mul,
    **{f.__name__: f for f in (minimum, maximum, less, symbolic.equal, symbolic.compatible, symbolic.broadcast)},
}
_FLOAT_ARITHMETIC = {
    "executorch_prim::add.Scalar": "float_add",
    "executorch_prim::sub.Scalar": "float_subtract",
    "executorch_prim::mul.Scalar": "float_multiply",
    "executorch_prim::truediv.Scalar": "float_divide",
}
_ROUNDINGS = {
    "executorch_prim::trunc.Scalar": "truncate",
    "executorch_prim::sym_int.Scalar": "truncate",
    "executorch_prim::ceil.Scalar": "ceil",
    "executorch_prim::round.Scalar": "round",
}
_TO_FLOAT = "executorch_prim::sym_float.Scalar"
_SIZE, _COUNT, _ELEMENT = "aten::sym_size.int", "aten::sym_numel", "aten::_local_scalar_dense"
# The operators whose results registers hold.
IN_REGISTERS = (_SIZE, _COUNT, *_ARITHMETIC, *_DIVISIONS, _TO_FLOAT, *_FLOAT_ARITHMETIC, *_ROUNDINGS)
_INTEGER_TYPES = (ScalarType.INT8, ScalarType.UINT8, ScalarType.INT16, ScalarType.INT32, ScalarType.INT64)
# Past these, the work of expanding an expression or of finding its range could run away, so a kernel computes it.
_MAX_TERMS = 32
_MAX_RANGE = 2**2048


class NotACounter(Exception):
    """A variable that begins as an integer is given something else."""


class Integers:
    """With `counters`, each variable that begins as an integer, as a loop's counter does, lives in a register."""

    def __init__(self, graph: Graph, counters: bool) -> None:
        self._values: dict[ScalarValue, Dim] = {}
        # Bools as 0 or 1. Only jumps use these, so a kernel still computes one that anything else reads.
        self._truths: dict[ScalarValue, Dim] = {}
        # Likewise, only roundings and `scalar_tensor` use these.
        self._floats: dict[ScalarValue, Float] = {}
        self._counter_values: dict[ScalarValue, Dim] = {}
        self._nodes: list[Node] = []
        for variable in (
            out for node in graph.nodes() for out in node.outputs if type(out) is ScalarValue and out.variable
        ):
            variable.symbol = symbolic.symbol() if counters and type(variable.initial) is int else None

    def begin_block(self, nodes: list[Node]) -> None:
        """The steps that set registers are added to `nodes`."""
        self._nodes, self._counter_values = nodes, {}

    def known(self, arg: Any) -> Any:
        """An argument as a node of this block sees it now."""
        if not isinstance(arg, ScalarValue):
            return arg
        if not (arg.variable and arg.symbol is not None):
            return self._values.get(arg, arg)
        if arg not in self._counter_values:
            # Expressions are computed where they are used, by when the counter may have moved on.
            self._counter_values[arg] = self._emit("pte::set_integer", arg.symbol, symbolic.symbol())
        return self._counter_values[arg]

    def at_end(self, output: Any) -> Any:
        return self._values.get(output, output) if isinstance(output, ScalarValue) else output

    def with_float_in_register(self, node: Node) -> Node:
        """The node, or one that takes the bits of the float that it makes a tensor of."""
        number = node.arg("s") if node.name == "aten::scalar_tensor.out" else None
        if not (isinstance(number, ScalarValue) and number in self._floats):
            return node
        return Node(operator_named("pte::float_tensor"), (self._floats[number].bits,), node.outputs, node.origins)

    def absorbs(self, node: Node, checks: Checks) -> bool:
        """Whether the node is integer arithmetic, which then needs no step of its own."""
        if len(node.outputs) != 1 or not isinstance(out := node.outputs[0], ScalarValue):
            return False
        name, args = node.name, node.args
        integers = all(type(arg) in (int, Expr) for arg in args)
        if out.variable:
            return out.symbol is not None and self._assign(out, node.arg("source"), integers)
        if name == _SIZE and isinstance(node.input, Value) and type(node.arg("dim")) is int:
            result = node.input.shape[checks.axis(node.arg("dim"), node.input.rank)]
        elif name == _COUNT and isinstance(node.input, Value):
            result = symbolic.product(node.input.shape)
        elif name in _ARITHMETIC and integers:
            result = _ARITHMETIC[name](*args)
        elif name == "pte::integer" and all(type(arg) in (int, Expr) for arg in args[1:]):
            result = _applied(checks, *args)
        elif name in _DIVISIONS and integers:
            result = _divided(checks, *_DIVISIONS[name], *args)
        elif name in _ROUNDINGS and isinstance(a := node.arg("a"), ScalarValue) and a in self._floats:
            from pte.kernels.symbolic_floats import as_integer

            result = as_integer(_ROUNDINGS[name], self._floats[a])
        else:
            self._note(node, out, integers)
            return False
        terms = symbolic.terms_of(result)
        if len(terms) > _MAX_TERMS or any(len(factors) > _MAX_TERMS or abs(c) >= 2**63 for factors, c in terms.items()):
            raise Mismatch
        checks.require(symbolic.upper(result) - symbolic.lower(result) < _MAX_RANGE)
        self._values[out] = result
        return True

    def condition(self, arg: Any) -> bool | Expr:
        """A jump's condition, at the end of the block."""
        if isinstance(arg, bool):
            return arg
        truth = self._truths[arg] if isinstance(arg, ScalarValue) and arg in self._truths else self._truth_of(arg)
        return truth if isinstance(truth, Expr) else bool(truth)

    def _note(self, node: Node, out: ScalarValue, has_integer_arguments: bool) -> None:
        """What is known of the result of a node that keeps its step."""
        name, args = node.name, node.args
        if name in _COMPARISONS and has_integer_arguments:
            self._truths[out] = _COMPARISONS[name](*args)
        elif (
            name == "executorch_prim::sym_not.Scalar"
            and isinstance(a := node.arg("a"), ScalarValue)
            and a in self._truths
        ):
            self._truths[out] = 1 - self._truths[a]
        elif name == _TO_FLOAT or name in _FLOAT_ARITHMETIC:
            self._note_float(node, out)
        elif name == _ELEMENT and _is_one_bool(node.input):
            self._truths[out] = self._truth_of(node.input)
        elif name == _ELEMENT and type(node.input) is Value and node.input.scalar_type in _INTEGER_TYPES:
            self._values[out] = out.symbol = symbolic.symbol()
            node.inferred = all(symbolic.lower(size) > 0 for size in node.input.shape)

    def _note_float(self, node: Node, out: ScalarValue) -> None:
        from pte.kernels.symbolic_floats import Float, as_float, combined

        args: list[Any] = [self._floats.get(arg) if isinstance(arg, ScalarValue) else arg for arg in node.args]
        if all(type(arg) in (int, float, Expr, Float) for arg in args):
            self._floats[out] = (
                as_float(*args) if node.name == _TO_FLOAT else combined(_FLOAT_ARITHMETIC[node.name], *args)
            )

    def _assign(self, counter: ScalarValue, value: Any, is_integer: bool) -> bool:
        if not is_integer:
            raise NotACounter
        self._nodes.append(Node(operator_named("pte::set_integer"), (value,), (counter,), (), inferred=True))
        self._counter_values[counter] = value
        return True

    def _truth_of(self, arg: Any) -> Expr:
        return self._emit("pte::truth", self.known(arg), symbolic.symbol(0, 1), inferred=_is_one_bool(arg))

    def _emit(self, name: str, arg: Any, symbol: Expr, inferred: bool = True) -> Expr:
        self._nodes.append(Node(operator_named(name), (arg,), (ScalarValue(symbol=symbol),), (), inferred=inferred))
        return symbol


def _is_one_bool(arg: Any) -> bool:
    return isinstance(arg, Value) and arg.scalar_type is ScalarType.BOOL and all(size == 1 for size in arg.shape)


def _applied(checks: Checks, function: str, a: Dim, b: Dim, low: int, high: int) -> Dim:
    if function == "floor_divide":
        return _divided(checks, True, False, a, b)
    return _SIMPLIFYING[function](a, b) if function in _SIMPLIFYING else symbolic.applied(function, a, b, low, high)


def _divided(checks: Checks, gives_quotient: bool, truncates: bool, a: Dim, b: Dim) -> Dim:
    checks.require(1 - symbolic.equal(b, 0), "division by zero")
    quotient = a // b
    if truncates:
        quotient += less(quotient, 0) * (1 - symbolic.equal(quotient * b, a))
    return quotient if gives_quotient else a - quotient * b
