"""Steps as the integers that the engine walks, with the scalar steps that compute their run-time fields."""

import struct
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from pte.accel.cpu.target import Target, enumeration, limit, step_layouts
from pte.accel.cpu.view import View
from pte.core.dtypes import Array
from pte.core.errors import Error, InvalidArgument
from pte.core.layout import round_up
from pte.core.record import record
from pte.graph.backend import BoundWork, Buffer, Frame, Homes, Work
from pte.graph.ir import Node, Unliftable, Value
from pte.graph.symbolic import INT64_MAX, INT64_MIN, Atom, Dim, Expr, Monomial, atoms_of
from pte.kernels import native
from pte.memory.buffers import address_of

_CHECK_FAILED, _INDEX_OUT_OF_RANGE = 1, 2


@record(frozen=True)
class Failure:
    """The message for a step that fails. A check's `details` fill it in; a bad index and its limit do for a lookup."""

    message: str
    details: Sequence[Dim] = ()


@record()
class _Step:
    """`code` has a (register, offset) pair for each field. `addresses` says which offsets lie in which buffers."""

    code: list[int]
    addresses: list[tuple[int, Buffer]]
    nodes: tuple[Node, ...] = ()
    failure: Failure | None = None
    results: Sequence[tuple[Value, View]] = ()


class Assembler:
    """One region's steps. It is that region's `CompiledRegion` too."""

    def __init__(self, target: Target, homes: Homes) -> None:
        self._target, self._homes = target, homes
        self._steps: list[_Step] = []
        self._computed: dict[Any, int] = {}
        self._scratch_per_thread = 0
        # Buffers that turned out to be a value's home.
        self.merged: dict[Buffer, Buffer] = {}

    def emit(self, name: str, fields: dict[str, Any], scratch: int = 0, failure: Failure | None = None) -> None:
        """A field is an integer, a float, a view (its address), None (zero), or lists of those."""
        layout = step_layouts()[name]
        assert fields.keys() == layout.fields.keys(), fields.keys() ^ layout.fields.keys()
        step = _Step([layout.opcode, layout.size, *[0] * (2 * layout.size)], [], failure=failure)
        for key, (position, dimensions) in layout.fields.items():
            self._set(step, position, dimensions, fields[key])
        self._steps.append(step)
        self._scratch_per_thread = max(self._scratch_per_thread, round_up(scratch, limit("CACHE_LINE")))

    def credit(self, nodes: tuple[Node, ...], results: Sequence[tuple[Value, View]] = ()) -> None:
        """Say that the last step does these nodes, and completes these values."""
        self._steps[-1].nodes += nodes
        self._steps[-1].results = (*self._steps[-1].results, *results)

    def __len__(self) -> int:
        return len(self._steps)

    @property
    def work(self) -> list[Work]:
        return [
            Work(
                tuple(name for node in step.nodes for name in node.origins),
                tuple(self.merged.get(buffer, buffer) for _, buffer in step.addresses),
                step.nodes,
                tuple((value, view.buffer) for value, view in step.results),
            )
            for step in self._steps
        ]

    @property
    def scratch_bytes(self) -> int:
        return self._scratch_per_thread * self._target.threads

    def bind(self, frame: Frame) -> Callable[[], None]:
        return self._bound(self._steps, frame)

    def bind_steps(self, frame: Frame) -> list[BoundWork]:
        ends = [index + 1 for index, work in enumerate(self.work) if work.operators]
        parts = []
        for start, end in pairwise([0, *ends]):
            steps = self._steps[start:end]
            results = {value: partial(self._array_of, view, frame) for value, view in steps[-1].results}
            parts.append(BoundWork(self._bound(steps, frame), steps[-1].nodes, results))
        return [*parts, BoundWork(self._bound(self._steps[max(ends, default=0) :], frame), (), {})]

    def _array_of(self, view: View, frame: Frame) -> Array:
        buffer = self.merged.get(view.buffer, view.buffer)
        return frame.array_of(buffer, view.scalar_type, view.shape, view.strides, view.offset)

    def _bound(self, steps: Sequence[_Step], frame: Frame) -> Callable[[], None]:
        memory: dict[Buffer, memoryview] = {}
        code: list[int] = []
        for step in steps:
            start = len(code)
            code += step.code
            for position, buffer in step.addresses:
                if buffer.symbol is None:
                    memory[buffer] = frame.memory(self.merged.get(buffer, buffer))
                    code[start + position] += address_of(memory[buffer])
        failures = [step.failure for step in steps]
        run: Callable[[], None] = native.engine().Steps(
            self._target.isa,
            np.array(code, np.int64),
            frame.registers,
            address_of(frame.scratch),
            self._scratch_per_thread,
            self._target.threads,
            (list(memory.values()), frame.scratch),
            lambda status, index, *bad_index: _error(failures[index], frame, status, *bad_index),
            frame.watch,
        )
        return run

    def _set(self, step: _Step, position: int, dimensions: tuple[int, ...], value: Any) -> None:
        if dimensions:
            assert len(value) <= dimensions[0]
            width = dimensions[1] if dimensions[1:] else 1
            for index, item in enumerate(value):
                self._set(step, position + index * width, dimensions[1:], item)
            return
        at = 2 + 2 * position
        if type(value) is int:
            step.code[at + 1] = _int64(value)
            return
        if isinstance(value, View):
            step.addresses.append((at + 1, value.buffer))
            base = value.buffer.symbol
            value = value.offset * value.scalar_type.itemsize + (0 if base is None else Expr({(base,): 1}))
        elif isinstance(value, float):
            (value,) = struct.unpack("q", struct.pack("d", value))
        step.code[at : at + 2] = self._operand(value or 0)

    def _operand(self, dim: Dim) -> tuple[int, int]:
        """A register and a constant, whose sum is `dim`."""
        if not isinstance(dim, Expr):
            return 0, _int64(dim)
        for atom in atoms_of(dim, self._computed):
            self._compute(atom)
        register = 0
        for monomial, coefficient in dim.terms.items():
            if monomial:
                term = self._term(monomial, coefficient)
                register = self._scalar("add", (register, 0), (term, 0)) if register else term
        return register, _int64(dim.terms.get((), 0))

    def _compute(self, atom: Atom) -> None:
        if atom.function:
            self._computed[atom] = self._scalar(atom.function, *map(self._operand, atom.operands))
        else:
            self._computed[atom] = self._homes.register(atom)

    def _term(self, monomial: Monomial, coefficient: int) -> int:
        register = self._computed[monomial[0]]
        for atom in monomial[1:]:
            register = self._scalar("multiply", (register, 0), (self._computed[atom], 0))
        return register if coefficient == 1 else self._scalar("multiply", (register, 0), (0, _int64(coefficient)))

    def _scalar(self, function: str, a: tuple[int, int], b: tuple[int, int]) -> int:
        key = (function, a, b)
        if key not in self._computed:
            target = self._computed[key] = self._homes.new_register()
            layout = step_layouts()["scalar"]
            self._steps.append(
                _Step([layout.opcode, layout.size, 0, enumeration("scalar")[function], 0, target, *a, *b], [])
            )
        return self._computed[key]


def _int64(number: int) -> int:
    if not INT64_MIN <= number <= INT64_MAX:
        raise Unliftable("an integer does not fit in 64 bits")
    return int(number)


def _error(failure: Failure | None, frame: Frame, status: int, bad_index: int, limit: int) -> Error:
    if status == _CHECK_FAILED and failure is not None:
        return InvalidArgument(failure.message.format(*map(frame.value_of, failure.details)))
    if status == _INDEX_OUT_OF_RANGE and failure is not None:
        return InvalidArgument(failure.message.format(bad_index, limit))
    return InvalidArgument("arithmetic on sizes overflows 64 bits, or divides by zero")
