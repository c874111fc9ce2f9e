"""The graph: values, nodes with declared effects, and basic blocks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, final

from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.kernels.checks import Checks
from pte.kernels.operator import Operator
from pte.kernels.shapes import Shaped
from pte.kernels.symbolic import Expr, Shape
from pte.kernels.table import operator_named


class Unliftable(Exception):
    """The graph cannot express this method, so its instructions must run as they stand."""


@final
@record(eq=False)
class Value(Shaped):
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
    def order(self) -> tuple[int, ...]:
        return self.dim_order or tuple(range(self.rank))


@record(eq=False)
class ScalarValue:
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
    _reads: tuple[tuple[Any, ...], list[Value | ScalarValue]] | None = None

    @property
    def name(self) -> str:
        """What patterns and backends match on. A user's kernel matches nothing, whatever it is called."""
        return self.operator.canonical

    def arg(self, name: str) -> Any:
        return self.args[self.operator.positions[name]]

    @property
    def input(self) -> Any:
        return self.args[self.operator.positions["input"]]

    def args_with(self, **changes: Any) -> list[Any]:
        """All the arguments in order, with these in place of those of their names."""
        assert changes.keys() <= self.operator.positions.keys()
        return list(map(changes.get, self.operator.arguments, self.args))

    @property
    def output(self) -> Value:
        value: Value = self.outputs[0]
        return value

    @property
    def defines_symbols(self) -> bool:
        """Whether expressions elsewhere may read an integer, or a size, that running this node reveals."""
        return bool(self.resized) or any(
            isinstance(out, ScalarValue) and out.symbol is not None for out in self.outputs
        )

    @property
    def resized(self) -> list[Value]:
        """The tensors whose sizes are symbols that this node sets."""
        if self.inferred and not self.operator.resizes:
            return []
        written = leaves(self.args[position] for position in self.operator.writes)
        return [value for value in (*self.outputs, *written) if isinstance(value, Value) and value.is_dynamic]

    @property
    def has_effect(self) -> bool:
        operator = self.operator
        if operator.writes or operator.custom or operator.has_effect or self.defines_symbols:
            return True
        return any(output is not None and output.variable for output in self.outputs)

    @property
    def multiply_adds(self) -> int:
        """With dynamic sizes at their bounds."""
        count: int = self.operator.multiply_adds(self.args, self.outputs, lambda v: v.bound) if self.inferred else 0
        return count

    def forget_outputs(self, is_read: Callable[[Any], object]) -> None:
        """Replace each unread output after the first with None."""
        if len(self.outputs) > 1 and not self.defines_symbols:
            self.outputs = (self.outputs[0], *(out if is_read(out) else None for out in self.outputs[1:]))

    def reads(self) -> Sequence[Value | ScalarValue]:
        """Every pass asks this, so the answer is kept for as long as `args` is the same tuple."""
        if self._reads is None or self._reads[0] is not self.args:
            self._reads = self.args, [arg for arg in leaves(self.args) if type(arg) in (Value, ScalarValue)]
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

    In a graph that is to be traced, `names` has the values that equal a tensor of the file. One that is only a piece
    of a method has outputs that are `pinned`, which no other value may stand in for. No rewrite makes an operator that
    is `forbidden`.
    """

    inputs: list[Any]
    outputs: list[Any]
    blocks: list[Block]
    state: list[Value]
    names: dict[Any, str]
    pinned: Container[Value] = ()
    forbidden: Container[str] = ()

    def nodes(self) -> Iterator[Node]:
        return (node for block in self.blocks for node in block.nodes)

    def roots(self) -> list[Any]:
        """What is read from outside the nodes."""
        return leaves([self.outputs, [block.condition for block in self.blocks]])


def are_float32(*values: Value | None) -> bool:
    """Patterns ask this: in a narrower type, a fused operator would round less often than the file's own do."""
    return all(value is None or value.scalar_type is ScalarType.FLOAT32 for value in values)


def limits_of(clamp: Node) -> tuple[Any, Any] | None:
    """The least and the most that the node lets through, if it is a clamp. Either may be None, or a tensor."""
    if clamp.name == "aten::clamp.out":
        return clamp.arg("min"), clamp.arg("max")
    if clamp.name == "aten::hardtanh.out":
        return clamp.arg("min_val"), clamp.arg("max_val")
    return (0, None) if clamp.name == "aten::relu.out" else None


def check_nodes(operator: Operator, checks: Checks, checked: set[Expr]) -> list[Node]:
    """For the conditions that are not yet among those `checked`, to which they are added."""
    nodes = []
    for condition, message, details in checks.conditions:
        if condition not in checked:
            checked.add(condition)
            args = (condition, f"{operator.name}: {message}", details)
            nodes.append(Node(operator_named("pte::check"), args, (), (), inferred=True))
    return nodes


def count_reads(nodes: Iterable[Node], others: Iterable[Any] = ()) -> Counter[Any]:
    """How often these nodes read each value. Each of the `others` counts once more."""
    return Counter([*[value for node in nodes for value in node.reads()], *filter(None, others)])


def read_outside(nodes: Sequence[Node], reads: Counter[Any]) -> list[Any]:
    """The nodes' outputs that something else reads. `reads` counts theirs and all others."""
    inside = count_reads(nodes)
    return [out for node in nodes for out in node.outputs if reads.get(out, 0) > inside.get(out, 0)]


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
