"""A builder for the formats that have state, branches, and sizes that they compute as they run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pte.core.errors import Error, InvalidProgram
from pte.core.limits import require_within
from pte.core.scalar_type import ScalarType
from pte.format.layout import checked_sizes
from pte.format.payload import PayloadNode
from pte.format.records import Extent, TensorRecord
from pte.format.storage import pick
from pte.graph.constant import Constant
from pte.graph.ir import Node, ScalarValue, Value, leaves, mapped
from pte.graph.payloads.builder import CAST, SubgraphBuilder, shapes_by_rule
from pte.graph.payloads.site import CallSite
from pte.graph.subgraph import Choice, Subgraph
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.emitter import result_types
from pte.kernels.operator import Operator
from pte.kernels.symbolic import Atom, Dim, Expr, Shape, atoms_of, minimum, symbol, terms_of, upper
from pte.kernels.table import operator_named
from pte.plan.interface import TensorBounds


class Composer(SubgraphBuilder):
    """An argument may be any expression over the sizes of the values so far. Nodes are added that compute it."""

    def __init__(self, site: CallSite) -> None:
        super().__init__(site.args)
        self.site = site
        self._state: list[tuple[Value, TensorRecord]] = []
        self._updates: dict[Value, Value] = {}
        # Where each free symbol is a size, and the number that stands for each atom that has been computed.
        self._sizes: dict[Atom, tuple[Value, int]] = {}
        self._numbers: dict[Atom, ScalarValue] = {}
        self._producers: dict[Value, Node] = {}
        self._weights: set[Value] = set()
        self._is_plain = True
        self._count = self._depth = 0

    def __call__(self, name: str, /, *args: Any, to: ScalarType | None = None, **named: Any) -> Value:
        """As `Emitter` has it."""
        return self.many(name, *args, to=to, **named)[0]

    def many(self, name: str, /, *args: Any, to: ScalarType | None = None, **named: Any) -> list[Value]:
        operator = operator_named(name)
        args = operator.bind(args, named)
        types = result_types(operator, args, ScalarType.FLOAT32, to)
        shapes = [(0,) if shape is None else _checked(shape) for shape in shapes_by_rule(operator, args)]
        return self._add(operator, args, list(map(_tensor, types + types[-1:] * len(shapes), shapes)))

    def emit_many(self, name: str, args: Sequence[Any], types: Sequence[ScalarType], many: bool = True) -> list[Value]:
        return self.many(name, *args, to=types[0])

    def declared(self, operator: Operator, args: Sequence[Any], results: Sequence[TensorBounds | None]) -> list[Any]:
        """A call whose results the payload describes. None stands for a number.

        If no rule covers the call, only its kernel can tell whether it is sound.
        """
        shapes: Sequence[Shape | None] = [None] * len(results)
        if operator.infers_shapes and all(results) and ScalarValue not in map(type, leaves(args)):
            shapes = _covered(operator, args, results) or shapes
        self._is_plain &= None not in shapes
        outputs = [
            ScalarValue() if result is None else _tensor(result.scalar_type, _within(shape, result))
            for shape, result in zip(shapes, results)
        ]
        return self._add(operator, args, outputs)

    def described(self, value: Any, bounds: TensorBounds | None) -> Any:
        """A result that other nodes gave, with the type and the sizes that the payload has for it."""
        if bounds is None or not isinstance(value, Value):
            return value
        shape = _within(value.shape, bounds)
        return self.converted(
            self.with_sizes(value, [s if isinstance(s, int) else None for s in shape]), bounds.scalar_type
        )

    def constant(self, elements: Any, scalar_type: ScalarType) -> Value:
        with np.errstate(all="ignore"):
            return Value.of(Constant.of(elements, scalar_type))

    def converted(self, value: Value, to: ScalarType) -> Value:
        """Unlike `cast`, it is a node even for a constant, which rewrites can then keep in its own type."""
        return value if value.scalar_type is to else self(CAST, value, to=to)

    def with_sizes(self, value: Value, sizes: Sequence[int | None]) -> Value:
        """The value, with a check at run time for each of these sizes that it is not known to have."""
        if len(sizes) == value.rank and all(size in (None, own) for size, own in zip(sizes, value.shape)):
            return value
        return self("pte::with_sizes", value, [-1 if size is None else size for size in sizes])

    def producer(self, value: Value) -> Node | None:
        return self._producers.get(value)

    def is_weight(self, value: Value) -> bool:
        """Whether it is a constant, or is computed from constants alone."""
        return value.constant is not None or value in self._weights

    def input(self, position: int) -> Value:
        return self._noted(super().input(position))

    def number_input(self, position: int) -> Any:
        """The call gives a number as itself, or as a tensor of one element."""
        record = pick(self.args, position, "argument")
        if isinstance(record, TensorRecord):
            return self.element(self.input(position))
        if not isinstance(record, int | float):
            raise InvalidProgram(f"argument {position} is neither a tensor nor a number")
        self._is_plain = False
        number = self._inputs.setdefault(position, ScalarValue())
        return self._symbol_for(number) if type(record) is int else number

    def element(self, tensor: Value) -> Dim:
        """The first, of a tensor of integers."""
        (number,) = self.declared(operator_named("aten::_local_scalar_dense"), [tensor], [None])
        return self._symbol_for(number)

    def any_output(self, position: int, value: Any) -> None:
        record = pick(self.args, position, "argument")
        if isinstance(record, TensorRecord):
            if not isinstance(value, Value):
                value = self("full", list(record.sizes), value, to=record.scalar_type)
            self.output(position, value)
        elif isinstance(value, int | Expr | ScalarValue) and isinstance(record, int | float):
            self._outputs[position] = self._argument(value)
        else:
            raise InvalidProgram(f"argument {position} is not of the kind that the payload gives it")

    def state(self, scalar_type: ScalarType, sizes: tuple[int, ...], name: str, first: Extent | None) -> Value:
        """With no first value it begins as zeros."""
        value = Value(scalar_type, checked_sizes(sizes))
        self._state.append((value, TensorRecord(scalar_type, sizes, tuple(range(len(sizes))), data=first, name=name)))
        return value

    def is_lasting(self, value: Value) -> bool:
        """Whether it is state or an input, which alone may be written."""
        return any(value is own for own in (*self._inputs.values(), *(own for own, _ in self._state)))

    def update(self, target: Value, value: Value) -> None:
        """Write it after all else, so that until then every value has one definition."""
        self._require_writable(target, InvalidProgram)
        self._updates[target] = value

    def choose(self, condition: Any, *branches: Callable[[], list[Value]]) -> list[Value]:
        """The results of the first function if the condition holds at run time, and else those of the second."""
        if isinstance(condition, int):
            return branches[not condition]()
        if isinstance(condition, Value):
            condition = self.reshape(self.converted(condition, ScalarType.BOOL), [])
        elif isinstance(condition, Expr):
            (condition,) = self.declared(operator_named("executorch_prim::gt.Scalar"), [condition, 0], [None])
        bodies = list(map(self._branch, branches))
        captured: dict[Any, None] = {}
        for nodes, results in bodies:
            own = {output for node in nodes for output in node.outputs}
            reads = (value for read in (*map(Node.reads, nodes), results) for value in read)
            captured |= dict.fromkeys(v for v in reads if v not in own and not getattr(v, "constant", None))
        (_, first), (_, second) = bodies
        if [(value.scalar_type, value.rank) for value in first] != [(v.scalar_type, v.rank) for v in second]:
            raise Mismatch("its branches give results of different kinds")
        outputs = [_tensor(a.scalar_type, tuple(map(_either, a.shape, b.shape))) for a, b in zip(first, second)]
        choice = Choice(*(Subgraph(dict(enumerate(captured)), nodes, dict(enumerate(ends))) for nodes, ends in bodies))
        self._is_plain = False
        return self._add(choice, [condition, *captured], outputs)

    def lift_nodes(self, namespace: str, nodes: Sequence[PayloadNode], lift: Callable[[PayloadNode], None]) -> None:
        def guarded(node: PayloadNode) -> None:
            self._count_one()
            try:
                lift(node)
            except Error:
                raise
            # Rows index and divide by parameters that the file gives.
            except (ValueError, LookupError, ArithmeticError):
                raise Mismatch from None

        super().lift_nodes(namespace, nodes, guarded)

    def subgraph(self) -> Subgraph:
        def kept(value: Any) -> Any:
            return self("clone", value) if value in self._updates else value

        outputs = {position: kept(value) for position, value in self._outputs.items()}
        updates = {target: kept(value) for target, value in self._updates.items() if value is not target}
        for target, value in updates.items():
            try:
                self.many("aten::copy_", target, self.converted(value, target.scalar_type), False)
            except Mismatch as error:
                raise InvalidProgram(f"the new value of a buffer does not fit it: {error}") from None
        nodes = _without_unread(self._nodes, list(outputs.values()))
        return Subgraph(self._inputs, nodes, outputs, tuple(self._state), self._is_plain)

    def _branch(self, body: Callable[[], list[Value]]) -> tuple[list[Node], list[Value]]:
        outside = self._nodes, self._numbers
        self._nodes, self._numbers, self._depth = [], dict(self._numbers), self._depth + 1
        require_within("MAX_NESTING", self._depth, "levels of branches")
        results = body()
        nodes = _without_unread(self._nodes, results)
        (self._nodes, self._numbers), self._depth = outside, self._depth - 1
        return nodes, results

    def _add(self, operator: Operator, args: Sequence[Any], outputs: list[Any]) -> list[Any]:
        for position in operator.writes:
            self._require_writable(args[position], Mismatch)
        self._count_one()
        many = isinstance(operator, Choice) or len(outputs) > 1 or (not operator.custom and operator.gives_list)
        node = Node(operator, tuple(mapped(self._argument, args)), tuple(outputs), (), many)
        self._nodes.append(node)
        for output in outputs:
            if isinstance(output, Value):
                self._producers[self._noted(output)] = node
                if all(isinstance(value, Value) and self.is_weight(value) for value in node.reads()):
                    self._weights.add(output)
        return outputs

    def _require_writable(self, value: Value, error: type[Exception]) -> None:
        if self._depth or not self.is_lasting(value):
            raise error("it writes to a tensor that is neither state nor an input, or does so in a branch")

    def _count_one(self) -> None:
        self._count += 1
        require_within("MAX_INSTRUCTIONS", self._count, "nodes")

    def _noted(self, value: Value) -> Value:
        for axis, size in enumerate(value.shape):
            if isinstance(size, Expr):
                self._is_plain = False
                if size.atom is not None and not size.atom.function:
                    self._sizes.setdefault(size.atom, (value, axis))
        return value

    def _symbol_for(self, number: ScalarValue) -> Expr:
        result = symbol()
        assert result.atom is not None
        self._numbers[result.atom] = number
        return result

    def _argument(self, arg: Any) -> Any:
        """A number of the graph in place of an expression, whose own symbols mean nothing outside this builder."""
        if not isinstance(arg, Expr):
            return arg
        for atom in atoms_of(arg, self._numbers):
            if atom.function:
                operands = map(self._sum, atom.operands)
                self._numbers[atom] = self._integer(atom.function, *operands, low=atom.lower, high=atom.upper)
            elif atom in self._sizes:
                (self._numbers[atom],) = self.declared(operator_named("sym_size.int"), self._sizes[atom], [None])
            else:
                raise Mismatch("it needs a size that no tensor has")
        return self._sum(arg)

    def _sum(self, dim: Dim) -> Any:
        total: Any = 0
        for monomial, coefficient in terms_of(dim).items():
            term: Any = coefficient
            for factor in map(self._numbers.__getitem__, monomial):
                term = factor if term == 1 else self._integer("multiply", term, factor)
            total = term if total == 0 else self._integer("add", total, term)
        return total

    def _integer(self, function: str, *operands: Any, low: int = 0, high: int = 0) -> ScalarValue:
        low, high = max(low, -(2**63)), min(high, 2**63 - 1)
        number: ScalarValue = self.declared(operator_named("pte::integer"), [function, *operands, low, high], [None])[0]
        return number


def _covered(operator: Operator, args: Sequence[Any], results: Sequence[Any]) -> list[Shape | None] | None:
    try:
        shapes = shapes_by_rule(operator, args, results[0].scalar_type if results else ScalarType.FLOAT32)
    except Mismatch:
        return None
    if len(shapes) != len(results):
        raise Mismatch(f"it has {len(shapes)} results, not {len(results)}")
    return shapes


def _within(shape: Shape | None, bounds: TensorBounds) -> Shape:
    """The shape that a rule gave, or else one with a symbol for each size that may vary."""
    most = [int(min(size, 2**62)) for size in bounds.sizes]
    if shape is None:
        return _checked([size if fixed or not size else symbol(0, size) for size, fixed in zip(most, bounds.fixed)])
    fits = (
        isinstance(size, Expr) or size == bound or (size < bound and not fixed)
        for size, bound, fixed in zip(shape, most, bounds.fixed)
    )
    if len(shape) != len(most) or not all(fits):
        raise Mismatch(f"it gives sizes {list(shape)}, where the payload has {most}")
    return _checked([bound if fixed else minimum(size, bound) for size, bound, fixed in zip(shape, most, bounds.fixed)])


def _checked(shape: Sequence[Dim]) -> Shape:
    checked_sizes(tuple(max(size.upper, 0) if isinstance(size, Expr) else size for size in shape))
    return Checks().plannable(shape) if Expr in map(type, shape) else tuple(shape)


def _tensor(scalar_type: ScalarType, shape: Shape) -> Value:
    value = Value(scalar_type, shape)
    value.declared, value.static = value.bound, not value.is_dynamic
    return value


def _either(a: Dim, b: Dim) -> Dim:
    return a if a == b and isinstance(a, int) else symbol(0, max(upper(a), upper(b)))


def _without_unread(nodes: list[Node], results: list[Any]) -> list[Node]:
    read, kept = set(results), []
    for node in reversed(nodes):
        if node.operator.writes or node.operator.custom or not read.isdisjoint(node.outputs):
            read.update(node.reads())
            kept.append(node)
    return kept[::-1]
