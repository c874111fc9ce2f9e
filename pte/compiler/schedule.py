"""A rewritten graph as one list of steps, with its jumps and its host calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from pte.compiler.regions import CpuRegion, Partition, Region
from pte.core.call_limits import TOO_MANY_INSTRUCTIONS
from pte.format.records import MethodRecord, TensorRecord
from pte.graph.assembly import Assembler, Strided, UnlinkedStep
from pte.graph.buffers import Assignment
from pte.graph.ir import Block, Graph, Node, ScalarValue, Value, leaves, mapped
from pte.kernels.symbolic import Expr
from pte.plan.code import CHECK, HOST, INSTRUCTION_LIMIT, JUMP, ZERO, Operand
from pte.plan.plan import Failure, Reference, Row
from pte.plan.targets import CompileOptions

if TYPE_CHECKING:
    from pte.accel.delegation.offer import DeviceRegion
    from pte.compiler.places import Places
    from pte.plan.host_calls import HostCall

_PAST_THE_LIMIT = Failure(TOO_MANY_INSTRUCTIONS, ((INSTRUCTION_LIMIT, -1),), is_limit=True)


class Schedule:
    """`tensors` and `scalars` number what Python sees, and `sizes` says where a dynamic tensor's sizes are.

    A host call is a function that the linker asks for its record, once steps and buffers have their places.
    `listed` has the step that ends each of the `rows`.
    """

    def __init__(self, graph: Graph, method: MethodRecord, options: CompileOptions, observed: bool) -> None:
        self.graph, self.assignment = graph, Assignment()
        self.steps: list[UnlinkedStep] = []
        self.rows: list[Row] = []
        self.listed: list[UnlinkedStep] = []
        self.host_calls: list[Callable[[Places], HostCall]] = []
        self.regions: list[DeviceRegion] = []
        self.presets: dict[int, int] = {}
        self.tensors: dict[Value, int] = {}
        self.sizes: dict[Value, tuple[Operand, ...]] = {}
        self.scalars: dict[ScalarValue, int] = {}
        self._observed = observed
        # The first value to have a name is the file's own.
        self._file_types = {name: v.scalar_type for v, name in reversed(graph.names.items()) if isinstance(v, Value)}

        for value, slot in zip(graph.inputs, method.inputs):
            given = method.values[slot]
            if isinstance(given, TensorRecord) and not given.allocation:
                self.assignment.buffer(value).address_register = self.assignment.register(value)
        self.standalone, self.borrows_state = options.standalone, bool(graph.refresh or options.standalone)
        for value in graph.state if self.borrows_state else ():
            self.assignment.buffer(value).address_register = self.assignment.register(value)
        self.row_limit, self.refresh = (
            self.assignment.register(symbol.atom) if symbol else None for symbol in (graph.row_limit, graph.refresh)
        )
        self.inputs = [self._tensor(value) if isinstance(value, Value) else None for value in graph.inputs]
        self.state = [reference.index for reference in self._references(graph.state)]
        self._start()
        self._partition = Partition(graph, options, self.assignment)
        labels = [UnlinkedStep() for _ in range(len(graph.blocks) + 1)]
        for label, block, regions in zip(labels, graph.blocks, self._partition.blocks):
            self.steps.append(label)
            self._block(block, regions, labels[block.target])
        self.steps.append(labels[-1])
        self.outputs = self._references(graph.outputs)

    def _assembler(self) -> Assembler:
        return Assembler(self.assignment, self.steps)

    def _start(self) -> None:
        """A variable has its largest shape at first. Counters begin afresh, as a failed call can leave them halfway."""
        assembler = self._assembler()
        assembler.scalar("add", self.assignment.register(_PAST_THE_LIMIT), (INSTRUCTION_LIMIT, 0))
        items = (item for node in self.graph.nodes() for item in (*node.outputs, *node.reads()))
        for variable in dict.fromkeys([*self.graph.state, *(item for item in items if item and item.variable)]):
            if isinstance(variable, Value):
                self.presets |= {register: variable.bound[axis] for axis, register in self.symbols(variable)}
            elif variable.symbol is not None:
                assembler.set_symbol(variable.symbol, variable.initial)

    def symbols(self, value: Value) -> tuple[tuple[int, int], ...]:
        """Each axis whose size is a free symbol, with that symbol's register."""
        atoms = ((axis, size.atom) for axis, size in enumerate(value.shape) if isinstance(size, Expr))
        return tuple((axis, self.assignment.register(atom)) for axis, atom in atoms if atom and not atom.function)

    def _block(self, block: Block, regions: Sequence[Region], target: UnlinkedStep) -> None:
        if block.instructions:
            assembler, left = self._assembler(), self.assignment.register(_PAST_THE_LIMIT)
            assembler.scalar("maximum", left, (left, -block.instructions))
            assembler.control(CHECK, (left, 0)).failure = _PAST_THE_LIMIT
        for region in regions:
            if region.on_device:
                self._on_device(region.on_device, region.on_cpu)
            else:
                self._on_cpu(region.on_cpu)
        if block.condition is not True:
            self._jump(self._assembler().operand(block.condition), target)

    def _jump(self, unless: Operand, target: UnlinkedStep) -> None:
        self._assembler().control(JUMP, unless, (ZERO, 0)).target = target

    def _on_cpu(self, regions: Sequence[CpuRegion]) -> None:
        for region in regions:
            if region.refusal:
                self._kernel_call(region.nodes[0], region.refusal)
            else:
                self._engine_steps(region.steps)

    def _engine_steps(self, steps: Sequence[UnlinkedStep]) -> None:
        """A step that stands for none of the file's operators, as most parts of one do, is in the next one's row."""
        nodes: list[Node] = []
        traced: list[tuple[Value, Strided]] = []
        self._begin_row()
        for step in steps:
            self.steps.append(step)
            nodes += step.nodes
            if operators := tuple(name for node in step.nodes for name in node.origins):
                self._end_row(operators, "native", nodes, [*traced, *step.results])
                self._begin_row()
                nodes, traced = [], []
            else:
                traced += [(value, view) for value, view in step.results if value in self.graph.names]

    def _kernel_call(self, node: Node, refusal: str) -> None:
        from pte.plan.host_calls import KernelCall

        # The step loop does these itself, with an engine or with none.
        if node.name == "pte::check":
            self._assembler().check(*node.args)
            return
        if node.name == "pte::set_integer":
            self._assembler().set_symbol(node.outputs[0].symbol, node.arg("source"))
            return
        operator, arguments = node.operator, self._references(node.args)
        outs = tuple(out and self._reference(out) for out in node.outputs)
        resized = tuple(self.tensors[value] for value in node.resized)
        call = KernelCall(operator.name, operator.custom, operator.writes, arguments, outs, node.many, resized)
        values = [value for value in (*node.reads(), *node.outputs) if isinstance(value, Value)]
        self._begin_row()
        self._host_call(lambda _: call, values)
        self._end_row(node.origins or (operator.name,), "reference", [node], self._homes(node.outputs), refusal)

    def _on_device(self, region: DeviceRegion, on_cpu: Sequence[CpuRegion]) -> None:
        """With an alternative: unless the switch is off, the device, and then a jump over the CPU's steps."""
        from pte.plan.host_calls import CpuAlternative, DeviceCall

        piece, number, row = region.piece, len(self.regions), len(self.rows)
        edges = [*piece.inputs, *piece.outputs]
        inputs, outputs = (tuple(map(self._tensor, side)) for side in (piece.inputs, piece.outputs))
        switch, start, end = self.assignment.register(region), UnlinkedStep(), UnlinkedStep()
        self.regions.append(region)

        def call(places: Places) -> DeviceCall:
            alternative = CpuAlternative(
                switch, places.position(start), places.position(end), tuple(range(row + 1, last_row))
            )
            return DeviceCall(number, inputs, outputs, row, alternative if on_cpu else None)

        if on_cpu:
            self.presets[switch] = 1
            self._jump((switch, 0), start)
        self._begin_row()
        self._host_call(call, edges)
        operators = tuple(name for node in region.nodes for name in node.origins or (node.operator.name,))
        self._end_row(operators, region.backend, region.nodes, self._homes(piece.outputs))
        self._jump((ZERO, 0), end)
        self.steps.append(start)
        self._on_cpu(on_cpu)
        # The trial runs both ways several times, so the inputs must outlast either.
        end.touches = list(map(self.assignment.buffer, edges))
        self.steps.append(end)
        last_row = len(self.rows)

    def _host_call(self, make: Callable[[Places], HostCall], values: Sequence[Value] = ()) -> None:
        self._assembler().control(HOST, (ZERO, len(self.host_calls))).touches = list(
            map(self.assignment.buffer, values)
        )
        self.host_calls.append(make)

    def _begin_row(self) -> None:
        if self._observed:
            from pte.plan.host_calls import StepStart

            self._host_call(lambda _: StepStart())

    def _end_row(
        self,
        operators: tuple[str, ...],
        backend: str,
        nodes: Sequence[Node],
        results: Sequence[tuple[Value, Strided]],
        *refusals: str,
    ) -> None:
        self.listed.append(self.steps[-1])
        reason = "; ".join(dict.fromkeys([*self._partition.reasons(nodes), *refusals])) or None
        self.rows.append((operators, backend, reason, sum([node.multiply_adds for node in nodes])))
        if self._observed:
            from pte.compiler.probes import step_end

            row, names = len(self.rows) - 1, self.graph.names
            self._host_call(step_end(self._assembler(), row, nodes, results, names, self._file_types))
            self.steps[-1].touches = [view.buffer for _, view in results]

    def _homes(self, values: Sequence[Any]) -> list[tuple[Value, Strided]]:
        if not self._observed:
            return []
        from pte.accel.cpu.view import View

        tensors = (value for value in values if isinstance(value, Value))
        return [(v, View.dense(self.assignment.buffer(v), v.scalar_type, v.shape, v.order)) for v in tensors]

    def _references(self, args: Sequence[Any]) -> list[Any]:
        """With the steps that compute the sizes and integers among them."""
        assembler = self._assembler()
        for value in leaves(args):
            if isinstance(value, Value) and value.is_dynamic:
                self.sizes[value] = assembler.operands(value.shape)
        return mapped(
            lambda a: Reference("register", *assembler.operand(a)) if type(a) is Expr else self._reference(a), args
        )

    def _reference(self, arg: Any) -> Any:
        if isinstance(arg, Value):
            return Reference("tensor", self._tensor(arg))
        if not isinstance(arg, ScalarValue):
            return arg
        if arg.symbol is not None:
            return Reference("register", self.assignment.register(arg.symbol.atom))
        return Reference("scalar", self.scalars.setdefault(arg, len(self.scalars)))

    def _tensor(self, value: Value) -> int:
        return self.tensors.setdefault(value, len(self.tensors))
