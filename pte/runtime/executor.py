"""Running a compiled graph: its blocks in turn, each a list of regions and reference steps."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.core.record import replace
from pte.graph.backend import BoundWork, Buffer, CompiledRegion, Frame, Homes
from pte.graph.ir import Graph, Node, Scalar, Value, leaves, mapped
from pte.graph.partition import Fallback
from pte.graph.symbolic import Atom, Dim, Expr
from pte.runtime.cell import Cell
from pte.runtime.executable import Memory
from pte.runtime.kernel_call import call_kernel, is_true


class Executor:
    def __init__(
        self,
        graph: Graph,
        blocks: Sequence[Sequence[CompiledRegion | Fallback]],
        homes: Homes,
        bytes_of: Callable[[Buffer], memoryview],
        memory: Memory,
        wrap: Callable[[BoundWork, Frame], Callable[[], None]] | None = None,
    ) -> None:
        """With `wrap`, each step that `explain` lists runs by itself, through the function that `wrap` gives for it."""
        watch = memory.watch
        # Without its nodes, which for a large model take megabytes.
        self._graph = replace(graph, blocks=[replace(block, nodes=[]) for block in graph.blocks])
        fallbacks = [part.node for parts in blocks for part in parts if isinstance(part, Fallback)]
        seen = [*graph.inputs, *graph.state, *graph.roots(), *(v for n in fallbacks for v in (*n.reads(), *n.outputs))]
        values = [value for value in dict.fromkeys(seen) if isinstance(value, Value)]
        # Where Python writes each size that it is the first to know.
        self._sizes = {value: [(axis, homes.register(a)) for axis, a in _free_sizes(value)] for value in values}
        for scalar in seen:
            if isinstance(scalar, Scalar) and scalar.symbol is not None and scalar.symbol.atom is not None:
                homes.register(scalar.symbol.atom)
        for buffer in homes.buffers.values():
            if buffer.symbol is not None:
                homes.register(buffer.symbol)
        self._frame = Frame(homes, bytes_of, np.zeros(homes.register_count, np.int64), memory.temp, ExitStack(), watch)
        # A memoryview reads and writes Python integers in half the time that an array does.
        self._registers = self._frame.registers.data
        self._shapes = {value: [self._reader(size) for size in value.shape] for value in values if value.is_dynamic}
        self._inputs = set(graph.inputs)
        self._cells = {value: self._cell(value) for value in values}
        self._initial = {scalar: scalar.initial for scalar in seen if isinstance(scalar, Scalar)}
        self._scalars = dict(self._initial)
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._blocks = [[step for part in parts for step in self._bound(part, wrap)] for parts in blocks]
            on_failure.pop_all()
        self.inputs: list[Any] = [self._cells[value] if isinstance(value, Value) else value for value in graph.inputs]
        self.state = [self._cells[value] for value in graph.state]
        self._straight = None
        if (
            all(block.condition is True for block in graph.blocks)
            and not self._initial
            and watch.max_instructions is None
        ):
            self._straight = [step for steps in self._blocks for step in steps]
        varying = any(isinstance(out, Scalar | Expr) or out in self._shapes for out in leaves(graph.outputs))
        self._fixed_outputs = None if varying else mapped(self._argument, graph.outputs)

    def set_input(self, index: int, stored: Array) -> None:
        cell, value = self.inputs[index], self._graph.inputs[index]
        homes = self._frame.homes
        address = homes.buffers[value].symbol
        if address is None:
            cell.fill(stored)
        else:
            cell.adopt(stored, will_write=value.variable)
            self._registers[homes.registers[address]] = cell.array.ctypes.data
        self._publish(value, cell.shape)

    def run(self) -> Sequence[Any]:
        if self._straight is None:
            self._follow_jumps()
        else:
            for step in self._straight:
                step()
        return self._fixed_outputs or mapped(self._argument, self._graph.outputs)

    def close(self) -> None:
        self._frame.cleanup.close()
        # The steps refer back to this object, and would otherwise wait for the cycle collector.
        vars(self).clear()

    def _bound(
        self, part: CompiledRegion | Fallback, wrap: Callable[[BoundWork, Frame], Callable[[], None]] | None
    ) -> list[Callable[[], None]]:
        frame = self._frame
        if not wrap:
            return [self._reference_step(part.node) if isinstance(part, Fallback) else part.bind(frame)]
        if not isinstance(part, Fallback):
            return [wrap(work, frame) if work.nodes else work.run for work in part.bind_steps(frame)]
        results = {out: partial(getattr, self._cells[out], "array") for out in part.node.outputs if out in self._cells}
        return [wrap(BoundWork(self._reference_step(part.node), [part.node], results), frame)]

    def _follow_jumps(self) -> None:
        self._scalars = dict(self._initial)
        blocks, position = self._graph.blocks, 0
        while position < len(blocks):
            block = blocks[position]
            self._frame.watch.check(block.instructions)
            for step in self._blocks[position]:
                step()
            goes_on = block.condition is True or is_true(self._argument(block.condition))
            position = position + 1 if goes_on else block.target

    def _reader(self, size: Dim) -> Callable[[], int]:
        """A function that gives the size as it is now. Most are a number or a register, which take no Python."""
        if not isinstance(size, Expr):
            return partial(int, size)
        if size.atom is None or size.atom.function:
            return partial(self._frame.value_of, size)
        return partial(self._registers.__getitem__, self._frame.homes.register(size.atom))

    def _cell(self, value: Value) -> Cell:
        cell = Cell(value.scalar_type, value.bound, value.order, not value.is_dynamic)
        buffer = self._frame.homes.buffer(value)
        if buffer.symbol is None:
            cell.place(self._frame.memory(buffer), value.bound)
        if value.variable or value in self._inputs:
            self._publish(value, value.bound)
        return cell

    def _argument(self, arg: Any) -> Any:
        if isinstance(arg, Value):
            cell = self._cells[arg]
            if not cell.static:
                cell.resize(tuple([read() for read in self._shapes[arg]]))
            return cell
        if isinstance(arg, Expr):
            return self._frame.value_of(arg)
        return self._scalars[arg] if isinstance(arg, Scalar) else arg

    def _reference_step(self, node: Node) -> Callable[[], None]:
        return partial(self._check if node.operator.name == "pte::check" else self._call, node)

    def _check(self, node: Node) -> None:
        """Not called as a kernel, since its message already names the operator that it guards."""
        node.operator.function(*mapped(self._argument, node.args))

    def _call(self, node: Node) -> None:
        self._frame.watch.check()
        outs = [self._cells.get(output, output) for output in node.outputs]
        with np.errstate(all="ignore"):
            results = call_kernel(node.operator, mapped(self._argument, node.args), outs, node.many, self._frame.watch)
        for output, result in zip(node.outputs, results):
            if isinstance(output, Scalar):
                self._scalars[output] = result
                if output.symbol is not None and output.symbol.atom is not None:
                    self._registers[self._frame.homes.registers[output.symbol.atom]] = int(result)
        if not node.inferred:
            for value in (*node.outputs, *leaves(node.args[position] for position in node.operator.writes)):
                if isinstance(value, Value) and value.is_dynamic:
                    self._require_pinned_sizes(node, value)
                    self._publish(value, self._cells[value].shape)

    def _require_pinned_sizes(self, node: Node, value: Value) -> None:
        shape = self._cells[value].shape
        if any(isinstance(size, int) and size != actual for size, actual in zip(value.shape, shape)):
            raise InvalidArgument(
                f"{node.operator.name}: a result has shape {list(shape)}, where what follows needs {list(value.shape)}"
            )

    def _publish(self, value: Value, shape: tuple[int, ...]) -> None:
        for axis, register in self._sizes[value]:
            self._registers[register] = shape[axis]


def _free_sizes(value: Value) -> list[tuple[int, Atom]]:
    atoms = ((axis, size.atom) for axis, size in enumerate(value.shape) if isinstance(size, Expr))
    return [(axis, atom) for axis, atom in atoms if atom is not None and not atom.function]
