"""The graph: values, nodes with declared effects, and basic blocks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from operator import attrgetter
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


_OPERANDS = {Value, ScalarValue}
_ONLY_FLOAT32 = {ScalarType.FLOAT32}
_is_variable = attrgetter("variable")


class Node:
    """One operator call.

    An argument is a `Value`, a `Scalar`, an `Expr`, a literal or a list of those. An output that nobody
    reads may be None. With `many`, the kernel returns a sequence. `origins` names the file's operators that
    this stands for. `inferred` says that a shape rule has accepted the arguments and predicts the outputs.

    Patterns and backends match on `name`. A user's kernel has none, whatever it is called.
    """

    __slots__ = ("_reads", "args", "inferred", "many", "name", "operator", "origins", "outputs")

    def __init__(
        self,
        operator: Operator,
        args: tuple[Any, ...],
        outputs: tuple[Any, ...],
        origins: tuple[str, ...],
        many: bool = False,
        inferred: bool = False,
    ) -> None:
        self.operator, self.name, self.args, self.outputs = operator, operator.canonical, args, outputs
        self.origins, self.many, self.inferred = origins, many, inferred
        self._reads: list[Value | ScalarValue] | None = None

    def copy(self) -> Node:
        twin = Node(self.operator, self.args, self.outputs, self.origins, self.many, self.inferred)
        twin._reads = self._reads
        return twin

    def substitute(self, replacements: Mapping[Any, Any]) -> None:
        """In place of each value that it reads, what that maps to. Nothing else may change `args`."""
        if not replacements.keys().isdisjoint(self.reads()):
            self.args, self._reads = tuple(substituted(replacements, self.args)), None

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
        for output in self.outputs:
            if type(output) is ScalarValue and output.symbol is not None:
                return True
        return bool(self.resized)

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
        if operator.writes or operator.custom or operator.has_effect:
            return True
        for output in self.outputs:
            if output is not None and (output.variable or (type(output) is ScalarValue and output.symbol is not None)):
                return True
        return (operator.resizes or not self.inferred) and bool(self.resized)

    @property
    def reads_variable(self) -> bool:
        return any(map(_is_variable, self.reads()))

    @property
    def multiply_adds(self) -> int:
        """With dynamic sizes at their bounds."""
        if not (self.inferred and self.operator.cost):
            return 0
        return int(self.operator.multiply_adds(self.args, self.outputs, attrgetter("bound")))

    def forget_outputs(self, is_read: Callable[[Any], object]) -> None:
        """Replace each unread output after the first with None."""
        if len(self.outputs) > 1 and not self.defines_symbols:
            self.outputs = (self.outputs[0], *(out if is_read(out) else None for out in self.outputs[1:]))

    def reads(self) -> Sequence[Value | ScalarValue]:
        """Every pass asks this, so the answer is kept."""
        if self._reads is None:
            self._reads = reads = []
            for arg in self.args:
                if type(arg) in _OPERANDS:
                    reads.append(arg)
                elif type(arg) is list and not _OPERANDS.isdisjoint(map(type, arg)):
                    reads += [item for item in arg if type(item) in _OPERANDS]
        return self._reads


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

    A call sets two symbols, if the graph has them: `row_limit`, the most rows of its result that it wants, and
    `refresh`, whether the values that are `kept` between calls must be computed again.
    """

    inputs: list[Any]
    outputs: list[Any]
    blocks: list[Block]
    state: list[Value]
    names: dict[Any, str]
    pinned: Container[Value] = ()
    forbidden: Container[str] = ()
    row_limit: Expr | None = None
    refresh: Expr | None = None
    kept: Sequence[Value] = ()

    def nodes(self) -> Iterator[Node]:
        return chain.from_iterable([block.nodes for block in self.blocks])

    def roots(self) -> list[Any]:
        """What is read from outside the nodes."""
        return leaves([self.outputs, [block.condition for block in self.blocks]])


def are_float32(*values: Value | None) -> bool:
    """Patterns ask this: in a narrower type, a fused operator would round less often than the file's own do."""
    return {value.scalar_type for value in values if value is not None} <= _ONLY_FLOAT32


def limits_of(clamp: Node) -> tuple[Any, Any] | None:
    """The least and the most that the node lets through, if it is a clamp. Either may be None, or a tensor."""
    if clamp.name == "aten::clamp.out":
        return clamp.arg("min"), clamp.arg("max")
    if clamp.name == "aten::hardtanh.out":
        return clamp.arg("min_val"), clamp.arg("max_val")
    return (0, None) if clamp.name == "aten::relu.out" else None


def check_nodes(operator: Operator, checks: Checks, checked: set[Expr]) -> list[Node]:
    """For the measures and then the conditions that are not yet among those `checked`, to which they are added."""
    nodes = []
    for name, tensor, size in checks.measures:
        if size not in checked:
            checked.add(size)
            nodes.append(Node(operator_named(name), (tensor,), (ScalarValue(symbol=size),), (), inferred=True))
    for condition, message, details in checks.conditions:
        if condition not in checked:
            checked.add(condition)
            args = (condition, f"{operator.name}: {message}", details)
            nodes.append(Node(operator_named("pte::check"), args, (), (), inferred=True))
    return nodes


def count_reads(nodes: Iterable[Node], others: Iterable[Any] = ()) -> Counter[Any]:
    """How often these nodes read each value. Each of the `others` counts once more."""
    return Counter(chain(*map(Node.reads, nodes), filter(None, others)))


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


def substituted(replacements: Mapping[Any, Any], args: Iterable[Any]) -> list[Any]:
    """The arguments, with what each value among them maps to in its place."""
    result = []
    for arg in args:
        if type(arg) in _OPERANDS:
            arg = replacements.get(arg, arg)
        elif type(arg) is list and not _OPERANDS.isdisjoint(map(type, arg)):
            arg = substituted(replacements, arg)
        result.append(arg)
    return result


def mapped(function: Callable[[Any], Any], args: Iterable[Any]) -> list[Any]:
    """The arguments with `function` applied to each leaf."""
    return [mapped(function, arg) if isinstance(arg, list) else function(arg) for arg in args]
