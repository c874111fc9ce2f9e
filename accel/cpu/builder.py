"""What a lowering works with: the views of a region's values, new buffers, copies, and the nodes that follow."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from pte.accel.cpu.assembler import EngineAssembler
from pte.accel.cpu.lowering import find_lowering
from pte.accel.cpu.target import Target, conversion, limit
from pte.accel.cpu.view import View
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.assembly import UnlinkedStep
from pte.graph.buffers import Assignment, Buffer
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value
from pte.graph.refusal import Refusal
from pte.graph.rewrites.folding import SMALL_BYTES, narrow_source
from pte.kernels.symbolic import Dim, upper
from pte.plan.plan import Failure

Result = TypeVar("Result")
Source = TypeVar("Source")


@record(frozen=True)
class Deferred:
    """A lowering's result that costs steps only once its view is asked for.

    A reader may take over its `source` instead: an elementwise step nests a `Formula`, a step that can read bytes takes
    the `Stored` ones behind a dequantization, and a depthwise convolution does the `Expansion` before it.
    """

    source: object
    make: Callable[[], View]


class Builder:
    def __init__(
        self,
        target: Target,
        assignment: Assignment,
        nodes: Sequence[Node],
        outputs: frozenset[Value],
        rehearsal: bool = False,
    ) -> None:
        """A rehearsal makes every decision, and encodes no step."""
        self.target, self.assignment = target, assignment
        self.assembler = EngineAssembler(assignment, target)
        self.node, self._results = nodes[0], nodes[0].outputs
        self._rehearsal = rehearsal
        self._nodes, self._outputs = nodes, outputs
        self._views: dict[Value, View] = {}
        self._deferred: dict[Value, Deferred] = {}
        self._shared: dict[tuple[Any, ...], Any] = {}
        self._own: set[Buffer] = set()
        # Buffers that turned out to be a value's home.
        self._merged: dict[Buffer, Buffer] = {}
        self._of_variables: set[Buffer] = set()
        self._absorbed: set[Node] = set()
        self._unattributed: tuple[Node, ...] = ()
        self._pending = {out for node in nodes for out in node.outputs}
        self._readers: dict[Any, list[Node]] = defaultdict(list)
        for node in nodes:
            for value in node.reads():
                self._readers[value].append(node)

    def build(self) -> list[UnlinkedStep]:
        """A lowering takes this builder and a node's arguments, and returns a view for each output, or for the one."""
        steps = self.assembler.steps
        for node in self._nodes:
            if node in self._absorbed:
                continue
            self.node, self._results = node, node.outputs
            self._unattributed += (node,)
            count = len(steps)
            lowering = find_lowering(node.operator)
            assert lowering is not None
            views = lowering.call(self, node.args)
            for value, view in zip(self._results, views if isinstance(views, list) else [views]):
                if isinstance(view, Deferred) and value not in self._outputs:
                    self._deferred[value] = view
                elif value is not None and view is not None:
                    self._define(value, view.make() if isinstance(view, Deferred) else view)
            # An operator that is only a view counts towards the next step.
            if (len(steps) > count and node.name != "pte::check") or self._completes_last_step(node):
                self.assembler.attribute(
                    self._unattributed, [(v, self._views[v]) for v in self._results if v in self._views]
                )
                self._unattributed = ()
        if self._unattributed and steps:
            self.assembler.attribute(self._unattributed)
        # These refer back to the builder, which would keep the whole graph until the next search for cycles.
        self._deferred.clear()
        self.assembler.rename(self._merged)
        return steps

    @property
    def output(self) -> Value:
        """The value that the lowering is to give: the node's, or that of the last node that it absorbed."""
        value: Value = self._results[0]
        return value

    def result_register(self) -> int:
        """For a node that gives an integer."""
        return self.assignment.register(self.node.outputs[0].symbol.atom)

    def view(self, value: Value) -> View:
        if value in self._deferred and value not in self._views:
            self._views[value] = self._deferred[value].make()
        if value in self._views:
            return self._views[value]
        require_walkable(value.rank)
        # A large weight stays in 16 bits, and is widened for the step that reads it.
        if value.constant and value.constant.nbytes > SMALL_BYTES and (source := narrow_source(value.constant)):
            return self.copy(self.allocate(value.shape, order=source.dim_order), self.constant(source))
        view = View.dense(self.assignment.buffer(value), value.scalar_type, value.shape, value.order)
        if value.variable:
            self._of_variables.add(view.buffer)
        return view

    def source_of(self, value: object, kind: type[Source]) -> Source | None:
        """What a deferred value would be made from, if that is of this kind."""
        deferred = self._deferred.get(value) if isinstance(value, Value) else None
        return deferred.source if deferred and isinstance(deferred.source, kind) else None

    def shared(self, make: Callable[..., Result], operand: Value | View, *options: Hashable) -> Result:
        """`make(builder, operand, *options)`, done once for all who ask, unless the operand can change."""
        key = (make, operand, *options)
        can_change = operand.variable if isinstance(operand, Value) else operand.buffer in self._of_variables
        if can_change or key not in self._shared:
            self._shared[key] = make(self, operand, *options)
        result: Result = self._shared[key]
        return result

    def constant(self, constant: Constant) -> View:
        return View.dense(Buffer.for_constant(constant), constant.scalar_type, constant.shape, constant.dim_order)

    def allocate(
        self, shape: Sequence[Dim], scalar_type: ScalarType = ScalarType.FLOAT32, order: Sequence[int] | None = None
    ) -> View:
        require_walkable(len(shape))
        buffer = Buffer(math.prod(map(upper, shape)) * scalar_type.itemsize)
        self._own.add(buffer)
        return View.dense(buffer, scalar_type, shape, order or range(len(shape)))

    def emit(self, name: str, /, *, failure: Failure | None = None, **fields: Any) -> None:
        if not self._rehearsal:
            self.assembler.emit(name, fields, failure)

    def copy(self, destination: View, source: View) -> View:
        """The two have one shape, and one type unless both are of `FLOAT_TYPES`."""
        itemsize = source.scalar_type.itemsize
        if itemsize > 8:
            for parts in zip(destination.parts(), source.parts()):
                self.copy(*parts)
            return destination
        out, into = destination.permuted(destination.order), source.permuted(destination.order)
        self.emit(
            "copy",
            out=out,
            input=into,
            itemsize=itemsize,
            conversion=conversion(source.scalar_type, destination.scalar_type),
            rank=out.rank,
            sizes=out.shape,
            out_strides=out.strides,
            in_strides=into.strides,
        )
        return destination

    def dense(self, view: View, order: Sequence[int] | None = None) -> View:
        """The view if it is dense in that order, row-major by default, and else a copy that is."""
        order = order or range(view.rank)
        return view if view.is_dense(order) else self.copy(self.allocate(view.shape, view.scalar_type, order), view)

    def reshaped(self, view: View, shape: Sequence[Dim]) -> View:
        result = view.reshaped(shape) or self.dense(view).reshaped(shape)
        assert result is not None
        return result

    def sole_reader(self, value: Value | None = None) -> Node | None:
        """The one node that reads a value, by default `output`, if nothing else does and the lowering may absorb it."""
        value = value or self.output
        readers = self._readers[value]
        if len(readers) != 1 or value in self._outputs or readers[0].has_effect:
            return None
        return readers[0]

    def is_result(self, value: Value) -> bool:
        """Whether the value is read outside the region, and so must end up in its own layout."""
        return value in self._outputs

    def is_ready(self, value: Value) -> bool:
        """Whether a later node's operand already holds what that node would read."""
        return not value.variable and (value in self._views or value not in self._pending)

    def absorb(self, node: Node) -> None:
        """The step in hand does this node's work too."""
        self._absorbed.add(node)
        self._unattributed += (node,)
        self._results = node.outputs

    def _completes_last_step(self, node: Node) -> bool:
        """Whether one of the file's operators ends in this view of what its other parts have computed."""
        steps = self.assembler.steps
        if not (node.origins and steps and self._results and self.output in self._views):
            return False
        is_its_result = any(view.buffer is self._views[self.output].buffer for _, view in steps[-1].results)
        return is_its_result and not any(earlier.origins for earlier in steps[-1].nodes)

    def _define(self, value: Value, view: View) -> None:
        require_walkable(view.rank)
        if value.variable:
            self.copy(self.view(value), view)
            return
        if view.buffer in self._of_variables:
            view = self.copy(self.allocate(view.shape, view.scalar_type, view.order), view)
        if value in self._outputs:
            self._bring_home(value, view)
        self._views[value] = view

    def _bring_home(self, value: Value, view: View) -> None:
        home = self.view(value)
        is_whole = view.offset == 0 and view.buffer.size == home.buffer.size and view.is_dense(value.order)
        if is_whole and view.buffer in self._own:
            self._own.remove(view.buffer)
            self._merged[view.buffer] = home.buffer
        else:
            self.copy(home, view)


def require_walkable(rank: int) -> None:
    if rank > (most := limit("MAX_RANK")):
        raise Refusal(f"a tensor has more than {most} dimensions")
