"""The graph: values, nodes with declared effects, and basic blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, final

from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.symbolic import Expr, Shape, upper
from pte.graph.vocabulary import RESIZING
from pte.kernels.internal import INTERNAL
from pte.kernels.operator import Operator
from pte.kernels.table import find_operator


class Unliftable(Exception):
    """The graph cannot express this method, so its instructions must run as they stand."""


@final
@record(eq=False)
class Value:
    """A tensor that one node defines, unless it is an input, a constant or a variable.

    `declared` has the file's sizes, exact if `static` and else upper bounds; a payload's inner tensors have
    none. Inference sets `shape`. `dim_order` is the layout that the tensor has outside a backend's region.
    A `variable` may be written many times, so a read of one must keep its place among the nodes.
    """

    scalar_type: ScalarType
    shape: Shape = ()
    declared: tuple[int, ...] | None = None
    static: bool = False
    dim_order: tuple[int, ...] | None = None
    constant: Constant | None = None
    variable: bool = False

    @classmethod
    def of(cls, constant: Constant) -> Value:
        return cls(constant.scalar_type, constant.shape, constant.shape, True, constant.dim_order, constant)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def order(self) -> tuple[int, ...]:
        return self.dim_order or tuple(range(self.rank))

    @property
    def bound(self) -> tuple[int, ...]:
        return tuple(map(upper, self.shape))

    @property
    def is_dynamic(self) -> bool:
        return Expr in map(type, self.shape)


@record(eq=False)
class Scalar:
    """A number that is computed at run time. Nodes read an integer through its `symbol`, if it has one."""

    variable: bool = False
    initial: Any = None
    symbol: Expr | None = None


@record(eq=False)
class Node:
    """One operator call.

    An argument is a `Value`, a `Scalar`, an `Expr`, a literal or a list of those. An output that nobody
    reads may be None. With `many`, the kernel returns a sequence. `origins` names the file's operators that
    this stands for. `inferred` says that a shape rule has accepted the arguments and predicts the outputs.
    """

    operator: Operator
    args: tuple[Any, ...]
    outputs: tuple[Any, ...]
    origins: tuple[str, ...]
    many: bool = False
    inferred: bool = False
    _reads: tuple[tuple[Any, ...], list[Value | Scalar]] | None = None

    @property
    def name(self) -> str:
        """What patterns and backends match on. A user's kernel matches nothing, whatever it is called."""
        return "" if self.operator.custom else self.operator.name

    @property
    def output(self) -> Value:
        value: Value = self.outputs[0]
        return value

    @property
    def defines_symbols(self) -> bool:
        """Whether expressions elsewhere may read an integer, or a size, that running this node reveals."""
        return bool(self.resized) or any(isinstance(out, Scalar) and out.symbol is not None for out in self.outputs)

    @property
    def resized(self) -> list[Value]:
        """The tensors whose sizes are symbols that this node sets."""
        if self.inferred and self.operator.name not in RESIZING:
            return []
        written = leaves(self.args[position] for position in self.operator.writes)
        return [value for value in (*self.outputs, *written) if isinstance(value, Value) and value.is_dynamic]

    @property
    def has_effect(self) -> bool:
        operator = self.operator
        if operator.writes or operator.custom or operator.name == "pte::check" or self.defines_symbols:
            return True
        return any(output is not None and output.variable for output in self.outputs)

    def forget_outputs(self, is_read: Callable[[Any], object]) -> None:
        """Replace each unread output after the first with None."""
        if len(self.outputs) > 1 and not self.defines_symbols:
            self.outputs = (self.outputs[0], *(out if is_read(out) else None for out in self.outputs[1:]))

    def reads(self) -> Sequence[Value | Scalar]:
        """Every pass asks this, so the answer is kept for as long as `args` is the same tuple."""
        if self._reads is None or self._reads[0] is not self.args:
            self._reads = self.args, [arg for arg in leaves(self.args) if type(arg) in (Value, Scalar)]
        return self._reads[1]


@record(eq=False)
class Block:
    """Nodes that run in order. The next block follows, unless `condition` is false: then block `target` does.

    Once shapes are inferred, the condition is a bool or an `Expr` that is 0 or 1. `instructions` counts those of the
    file that it stands for.
    """

    nodes: list[Node]
    condition: Any = True
    target: int = 0
    instructions: int = 0


@record(eq=False)
class Graph:
    """A method. `state` has the variable for each of the method's state tensors, in their order.

    In a graph that is to be traced, `names` has the values that equal a tensor of the file.
    """

    inputs: list[Any]
    outputs: list[Any]
    blocks: list[Block]
    state: list[Value]
    names: dict[Any, str]

    def nodes(self) -> Iterator[Node]:
        return (node for block in self.blocks for node in block.nodes)

    def roots(self) -> list[Any]:
        """What is read from outside the nodes."""
        return leaves([self.outputs, [block.condition for block in self.blocks]])


def are_float32(*values: Value | None) -> bool:
    """Patterns ask this: in a narrower type, a fused operator would round less often than the file's own do."""
    return all(value is None or value.scalar_type is ScalarType.FLOAT32 for value in values)


def are_real(*values: Value | None) -> bool:
    """Parameters that are folded into weights must be, since NumPy only warns as it drops an imaginary part."""
    return all(value is None or "COMPLEX" not in value.scalar_type.name for value in values)


def operator_named(name: str) -> Operator:
    """An operator of the table, or one of the graph's own."""
    operator = INTERNAL.get(name) or find_operator(name)
    assert operator is not None, name
    return operator


def leaves(args: Iterable[Any]) -> list[Any]:
    flat = []
    for arg in args:
        if type(arg) is list:
            flat += leaves(arg)
        else:
            flat.append(arg)
    return flat


def mapped(function: Callable[[Any], Any], args: Iterable[Any]) -> list[Any]:
    """The arguments with `function` applied to each leaf."""
    return [mapped(function, arg) if isinstance(arg, list) else function(arg) for arg in args]
