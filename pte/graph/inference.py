"""Gives every value a shape, and adds the checks that cannot be settled at load."""

from itertools import repeat
from operator import le

from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.graph.integers import Integers, NotACounter
from pte.graph.ir import Block, Graph, Node, ScalarValue, Unliftable, Value, check_nodes, mapped
from pte.graph.vocabulary import COPY_INDEX
from pte.kernels import symbolic
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.emitter import result_shapes
from pte.kernels.symbolic import Atom, Dim, Expr, Shape, at_most, less, minimum, upper

# Each round fixes every size that it can, so real models settle in two or three.
_MAX_ROUNDS = 4


def infer_shapes(graph: Graph) -> None:
    try:
        _infer(graph, counters=True)
    except NotACounter:
        _infer(graph, counters=False)


def _infer(graph: Graph, counters: bool) -> None:
    """The file marks a whole tensor as dynamic. A size that a rule pins is made a constant, and all is redone."""
    pinned: dict[tuple[Value, int], int] = {}
    for _ in range(_MAX_ROUNDS):
        inference = _Inference(graph, dict(pinned), Integers(graph, counters))
        blocks = [inference.block(index, block) for index, block in enumerate(graph.blocks)]
        if not inference.found:
            break
        pinned |= inference.found
    graph.blocks, graph.outputs = blocks, mapped(inference.integers.at_end, graph.outputs)


class _Inference:
    def __init__(self, graph: Graph, pinned: dict[tuple[Value, int], int], integers: Integers) -> None:
        self.pinned, self.integers = pinned, integers
        self.found: dict[tuple[Value, int], int] = {}
        self.origins: dict[Atom, tuple[int, Value, int]] = {}
        self.index = 0
        variables = [value for node in graph.nodes() for value in (*node.outputs, *node.reads()) if value.variable]
        for value in dict.fromkeys([*graph.inputs, *graph.state, *variables]):
            if isinstance(value, Value):
                self._take_declared(value, is_input=not value.variable)

    def block(self, index: int, block: Block) -> Block:
        self.index = index
        result: list[Node] = []
        checked: set[Expr] = set()
        self.integers.begin_block(result)
        for original in block.nodes:
            if original.inferred:
                result.append(original)
                continue
            node = original.copy()
            node.substitute({arg: self.integers.known(arg) for arg in original.reads() if type(arg) is ScalarValue})
            node, checks = self.integers.with_float_in_register(node), Checks()
            try:
                is_integer = self.integers.absorbs(node, checks)
                if not (is_integer or node.inferred):
                    node.inferred = self._resizes(node, checks) if node.operator.resizes else self._shapes(node, checks)
            except Mismatch:
                is_integer, checks = False, Checks()
            if not (is_integer or node.inferred):
                self._leave_to_kernel(node)
            if checks.conditions or checks.measures:
                result += check_nodes(node.operator, checks, checked)
                self._pin(checks)
            if not is_integer:
                result.append(node)
            if checked and any(value.variable for value in node.resized):
                checked.clear()
        return replace(block, nodes=result, condition=self.integers.condition(block.condition))

    def _resizes(self, node: Node, checks: Checks) -> bool:
        """For a copy into a tensor that keeps symbols of its own, and must have room."""
        if node.name == COPY_INDEX:
            target, source, index = node.args
            checks.require(type(source) is Value and type(index) in (int, Expr) and target.rank == source.rank + 1)
            checks.require(at_most(0, index), "index {} is negative", index)
            rows = target.bound[0]
            checks.require(less(index, rows), "index {} is out of range for a dimension of size {}", index, rows)
            shape = (index + 1 if isinstance(target.shape[0], Expr) else rows, *source.shape)
        else:
            (source,), (target,) = node.args, node.outputs
            checks.require(type(source) is type(target) is Value)
            shape = source.shape
            if not target.variable:
                self._take_declared(target)
        checks.require(len(shape) == target.rank)
        for axis, (size, own) in enumerate(zip(shape, target.shape)):
            if isinstance(own, Expr):
                _require_within(checks, axis, size, own.upper)
            else:
                checks.equal(size, own)
        return True

    def _shapes(self, node: Node, checks: Checks) -> bool:
        outputs = node.outputs
        if not node.operator.infers_shapes or ScalarValue in map(type, outputs):
            return False
        result_type = outputs[0].scalar_type if outputs else ScalarType.FLOAT32
        shapes = result_shapes(node.operator, checks, node.args, result_type)
        checks.require(len(shapes) == len(outputs))
        # All are fitted before any is changed.
        for output, shape in zip(outputs, list(map(_fitted, repeat(checks), outputs, shapes))):
            output.shape = shape
        return True

    def _leave_to_kernel(self, node: Node) -> None:
        for output in node.outputs:
            if isinstance(output, Value) and not output.variable:
                self._take_declared(output)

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


def _fitted(checks: Checks, value: Value, shape: Shape | None) -> Shape:
    """The shape, held to what the file declares, so that each size's range is what memory is planned for."""
    if shape is None:
        return value.bound
    declared = value.declared
    if value.variable:
        checks.require(value.static)
    if value.static and declared is not None:
        return checks.same(shape, declared)
    if declared is not None:
        checks.require(len(declared) == len(shape))
        if not all(map(le, map(upper, shape), declared)):
            for axis, (size, bound) in enumerate(zip(shape, declared)):
                _require_within(checks, axis, size, bound)
            shape = tuple(map(minimum, shape, declared))
    return checks.plannable(shape)


def _require_within(checks: Checks, axis: int, size: Dim, bound: int) -> None:
    checks.require(at_most(size, bound), f"dimension {axis} is {{}}, past its bound of {{}}", size, bound)
