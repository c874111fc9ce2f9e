"""A schedule and its placement as a plan: steps get their positions, and buffers a base and an offset."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from collections import Counter
from itertools import accumulate
from typing import TYPE_CHECKING

from pte.compiler.placement import Placement
from pte.compiler.schedule import Schedule
from pte.core.record import record, replace
from pte.core.scalar_type import ScalarType
from pte.graph.assembly import UnlinkedStep, int64
from pte.graph.buffers import Buffer
from pte.graph.constant import Constant
from pte.graph.ir import Value, leaves
from pte.graph.resolved import ResolvedMethod
from pte.kernels.symbolic import Expr
from pte.plan.code import HEADER_WORDS
from pte.plan.interface import MethodInterface, TensorBounds, TensorInput
from pte.plan.plan import Plan, PlanTensor

if TYPE_CHECKING:
    from pte.accel.delegation.offer import DeviceRegion

# Copying fewer bytes costs less than finding an array's address.
_LEAST_MOVED_BYTES = 64 * 1024
_NO_INDICES = (ScalarType.FLOAT32, ScalarType.FLOAT16, ScalarType.UINT8, ScalarType.INT8)


@record(frozen=True, eq=False)
class Compiled:
    """A plan, with the recipes for its weights and the regions that its delegates are to compile."""

    plan: Plan
    weights: list[Constant]
    regions: list[DeviceRegion]


def link(method: ResolvedMethod, schedule: Schedule, placement: Placement) -> Compiled:
    return Linker(method, schedule, placement).compiled()


class Linker:
    def __init__(self, method: ResolvedMethod, schedule: Schedule, placement: Placement) -> None:
        self._method, self._schedule, self._placement = method, schedule, placement
        self._positions = dict(zip(schedule.steps, accumulate(map(_length, schedule.steps), initial=0)))
        self._first_bases = list(accumulate((len(arena.pieces) for arena in placement.arenas), initial=0))
        self._weights = method.first_values
        self._weight_numbers: dict[Constant, int] = {}

    def compiled(self) -> Compiled:
        method, schedule, placement = self._method, self._schedule, self._placement
        tensors = tuple(map(self._tensor, schedule.tensors))
        movable = {value: schedule.assignment.register(("movable", value)) for value in _movable(schedule)}
        # The interpreter takes over from a misaligned arena, unless each has room to be aligned in.
        can_shift = all(arena.size < arena.file_size or not arena.file_size for arena in placement.arenas)
        plan = Plan(
            interface=_interface(method, schedule),
            # After the tensors, which may still name a register.
            code=self._code({schedule.assignment.buffer(value): register for value, register in movable.items()}),
            registers=schedule.assignment.register_count,
            presets=tuple(schedule.presets.items()),
            arenas=placement.arenas,
            method_bytes=max(placement.overflow, 0 if can_shift else sum(method.unplanned.values())),
            scratch_per_thread=max(step.scratch for step in schedule.steps),
            tensors=tensors,
            scalars=tuple(scalar.initial for scalar in schedule.scalars),
            inputs=tuple(schedule.inputs),
            outputs=schedule.outputs,
            state=tuple(schedule.state),
            movable=tuple((schedule.tensors[value], register) for value, register in movable.items()),
            row_limit=schedule.row_limit,
            refresh=schedule.refresh,
            failures={self.end(step): step.failure for step in schedule.steps if step.failure},
            host_calls=tuple(make(self) for make in schedule.host_calls),
            rows=tuple(schedule.rows),
        )
        return Compiled(plan, self._weights, schedule.regions)

    def position(self, step: UnlinkedStep) -> int:
        return self._positions[step]

    def end(self, step: UnlinkedStep) -> int:
        return self._positions[step] + _length(step)

    def location(self, buffer: Buffer) -> tuple[int | None, int]:
        method_base = self._first_bases[-1]
        if buffer.address_register is not None:
            return None, buffer.address_register
        if buffer.constant is not None:
            if self._weight_numbers.setdefault(buffer.constant, len(self._weights)) == len(self._weights):
                self._weights.append(buffer.constant)
            return method_base + 1 + self._weight_numbers[buffer.constant], 0
        arena, offset = self._placement.places[buffer]
        if arena is None or not buffer.size:
            return method_base, offset if buffer.size else 0
        pieces = self._placement.arenas[arena].pieces
        piece = bisect_right(pieces, offset, key=lambda piece: piece[0]) - 1
        return self._first_bases[arena] + piece, offset - pieces[piece][0]

    def _tensor(self, value: Value) -> PlanTensor:
        schedule = self._schedule
        base, offset = self.location(schedule.assignment.buffer(value))
        sizes = schedule.sizes.get(value, ()) if value.is_dynamic else None
        return PlanTensor(value.scalar_type, value.bound, value.order, base, offset, sizes, schedule.symbols(value))

    def _code(self, movable: dict[Buffer, int]) -> bytes:
        words: list[int] = []
        first_base = self._schedule.assignment.register_count
        for step in self._schedule.steps:
            if step.opcode is None:
                continue
            words += (step.opcode, len(step.fields), len(step.additions) + len(step.addresses))
            start = len(words)
            words += step.fields
            if step.target:
                words[-1] = self._positions[step.target]
            for addition in step.additions:
                words += addition
            for field, buffer in step.addresses:
                base, offset = (None, movable[buffer]) if buffer in movable else self.location(buffer)
                if base is not None:
                    words[start + field] = int64(words[start + field] + offset)
                words += (field, offset if base is None else first_base + base)
        return array("q", words).tobytes()


def _movable(schedule: Schedule) -> list[Value]:
    """Large inputs and outputs that only the engine touches, and that have one role and one shape.

    An input that may hold indices stays, as another thread could change one between its check and its use.
    """
    graph, assignment = schedule.graph, schedule.assignment
    if schedule.host_calls or schedule.borrows_state:
        return []
    edges = [value for value in leaves([*graph.inputs, *graph.outputs]) if isinstance(value, Value)]
    roles = Counter(map(assignment.buffer, edges))
    large = [value for value in edges if assignment.buffer(value).size >= _LEAST_MOVED_BYTES]
    used = {buffer for step in schedule.steps for _, buffer in step.addresses} if large else set()
    return [
        value
        for value in large
        if (buffer := assignment.buffer(value)) in used
        and roles[buffer] == 1
        and not (value.variable or value.constant or value.is_dynamic or buffer.address_register)
        and (value.scalar_type in _NO_INDICES or value not in graph.inputs)
    ]


def _length(step: UnlinkedStep) -> int:
    return (
        0 if step.opcode is None else HEADER_WORDS + len(step.fields) + 2 * (len(step.additions) + len(step.addresses))
    )


def _interface(method: ResolvedMethod, schedule: Schedule) -> MethodInterface:
    """Inference knows more than the file about which of an input's sizes can vary."""
    interface = method.interface()
    inputs = (
        TensorInput(_bounds(value), given.is_planned, value.variable) if isinstance(given, TensorInput) else given
        for given, value in zip(interface.inputs, schedule.graph.inputs)
    )
    return replace(interface, inputs=tuple(inputs))


def _bounds(value: Value) -> TensorBounds:
    return TensorBounds(value.scalar_type, value.bound, tuple(not isinstance(size, Expr) for size in value.shape))
