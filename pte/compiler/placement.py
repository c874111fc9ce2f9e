"""Planning memory again for a schedule, with the file's arenas as the first bins."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pte.compiler.schedule import Schedule
from pte.core.record import record
from pte.format.records import Allocation, TensorRecord
from pte.graph.buffers import Buffer
from pte.graph.ir import Value, leaves
from pte.graph.resolved import ResolvedMethod
from pte.memory.buffers import ALIGNMENT, FILE_ALIGNMENT
from pte.memory.planner import Lifetime, plan
from pte.plan.plan import Arena

# Tensors under a few cache lines keep the file's alignment, so that tiny models fit their arenas.
_SMALL_BYTES = 256
# A narrower gap in an arena is not worth closing.
_LEAST_GAP = 4096


@record(frozen=True)
class Placement:
    """Each planned buffer's arena and offset, and its first and last step.

    The arena None is `overflow` bytes from the method allocator.
    """

    places: dict[Buffer, tuple[int | None, int]]
    arenas: tuple[Arena, ...]
    overflow: int
    spans: dict[Buffer, list[int]]


def place(schedule: Schedule, method: ResolvedMethod) -> Placement:
    """State keeps the address that the file gives it."""
    spans = _live_spans(schedule)
    state = zip(map(schedule.assignment.buffer, schedule.graph.state), method.state)
    fixed = {b: entry.record.allocation for b, entry in state if entry.record.allocation and b.address_register is None}
    movable = [b for b in spans if b.constant is None and b.address_register is None and b not in fixed]
    bins = _free_ranges([] if schedule.standalone else _own_arena_sizes(method), fixed)
    lifetimes = [Lifetime(b.size, ALIGNMENT if b.size >= _SMALL_BYTES else FILE_ALIGNMENT, *spans[b]) for b in movable]
    planned = plan(lifetimes, [usable for _, usable in bins])

    owners = [*(arena for arena, _ in bins), None]
    places = {buffer: (owners[index], offset) for buffer, (index, offset) in zip(movable, planned.places)}
    places |= {buffer: (allocation.arena, allocation.offset) for buffer, allocation in fixed.items()}
    if schedule.standalone:
        return Placement(places, (), planned.overflow, spans)
    tops = [*(usable.start for _, usable in bins), 0]
    for buffer, (index, offset) in zip(movable, planned.places):
        tops[index] = max(tops[index], offset + buffer.size)
    gaps: list[list[range]] = [[] for _ in method.record.arena_sizes]
    for (arena, usable), top in zip(bins, tops):
        gaps[arena].append(range(top, usable.stop))
    return Placement(places, tuple(map(_without, gaps, method.record.arena_sizes)), planned.overflow, spans)


def _without(gaps: Sequence[range], file_size: int) -> Arena:
    """Whole cache lines are taken out, so that what follows a gap keeps its alignment.

    One is put back as room to align the start, and so that arenas which lie one after another stay aligned.
    """
    pieces, start, closed = [], 0, 0
    for gap in gaps:
        if len(gap) >= _LEAST_GAP:
            pieces.append((start, start - closed, gap.start - start))
            start, closed = gap.stop, closed + len(gap) // ALIGNMENT * ALIGNMENT
    pieces.append((start, start - closed, file_size - start))
    return Arena(file_size, file_size - closed + ALIGNMENT if closed else file_size, tuple(pieces))


def _live_spans(schedule: Schedule) -> dict[Buffer, list[int]]:
    """Inputs are set before the first step, which is number 1, and outputs are read after the last."""
    graph, assignment = schedule.graph, schedule.assignment
    spans: dict[Buffer, list[int]] = {}

    def touch(buffers: Iterable[Buffer], step: int) -> None:
        for buffer in buffers:
            spans.setdefault(buffer, [step, step])[1] = step

    def buffers_of(values: Iterable[Any]) -> list[Buffer]:
        return [assignment.buffer(value) for value in leaves(values) if isinstance(value, Value)]

    variables = buffers_of([*graph.state, *graph.kept, *(value for value in assignment.buffers if value.variable)])
    touch([*buffers_of(graph.inputs), *variables], 0)
    numbers, loops = {}, []
    for number, step in enumerate(schedule.steps, 1):
        numbers[step] = number
        touch(step.buffers, number)
        if step.target in numbers:
            loops.append((numbers[step.target], number))
    touch([*buffers_of(graph.outputs), *variables], len(schedule.steps) + 1)
    for start, end in loops:
        for span in spans.values():
            if span[0] < start <= span[1]:
                span[1] = max(span[1], end)
    return spans


def _own_arena_sizes(method: ResolvedMethod) -> list[int]:
    """An arena where the file puts nothing but state may hold other methods' state too, so none of it is free."""
    places = [value.allocation for value in method.record.values if type(value) is TensorRecord and value.allocation]
    of_state = {entry.record.allocation for entry in method.state}
    working = {place.arena for place in places if place.arena and place not in of_state}
    return [size if arena in working or arena == 0 else 0 for arena, size in enumerate(method.record.arena_sizes)]


def _free_ranges(arena_sizes: Sequence[int], fixed: Mapping[Buffer, Allocation]) -> list[tuple[int, range]]:
    """The arenas around the state."""
    ranges = []
    for arena, size in enumerate(arena_sizes):
        taken = sorted((place.offset, place.offset + b.size) for b, place in fixed.items() if place.arena == arena)
        start = 0
        for begin, end in [*taken, (size, size)]:
            ranges.append((arena, range(start, max(min(begin, size), start))))
            start = max(start, end)
    return ranges
