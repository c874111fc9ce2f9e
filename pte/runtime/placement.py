"""Planning memory again for a rewritten graph, with the file's arenas as the first bins."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pte.core.record import record
from pte.format.records import Allocation
from pte.graph.backend import Buffer, Homes, Work
from pte.graph.constant import Constant
from pte.graph.ir import Graph, Value, leaves
from pte.memory.planner import Lifetime, plan
from pte.runtime.alignment import ALIGNMENT, FILE_ALIGNMENT
from pte.runtime.executable import Memory

# Tensors under a few cache lines keep the file's alignment, so that tiny models fit their arenas.
_SMALL_BYTES = 256


@record(frozen=True)
class Placement:
    """Each planned buffer's arena and offset. The arena None is `overflow` bytes from the method allocator."""

    places: dict[Buffer, tuple[int | None, int]]
    overflow: int
    constants: list[Constant]
    spans: dict[Buffer, list[int]]

    def resolver(self, memory: Memory) -> Callable[[Buffer], memoryview]:
        places = self.places

        def bytes_of(buffer: Buffer) -> memoryview:
            if buffer.constant is not None:
                return memory.weights.bytes_of(buffer.constant)
            arena, start = places[buffer]
            return (memory.method if arena is None else memory.arenas[arena])[start : start + buffer.size]

        return bytes_of


def place(
    graph: Graph,
    homes: Homes,
    work: Sequence[Sequence[Work]],
    arena_sizes: Sequence[int],
    state: Mapping[Buffer, Allocation | None],
) -> Placement:
    """`work` has each block's steps. State keeps the address that the file gives it."""
    spans = _live_spans(graph, homes, work)
    fixed = {buffer: allocation for buffer, allocation in state.items() if allocation is not None}
    movable = [b for b in spans if b.constant is None and b.symbol is None and b not in fixed]
    bins = _free_ranges(arena_sizes, fixed)
    lifetimes = [Lifetime(b.size, ALIGNMENT if b.size >= _SMALL_BYTES else FILE_ALIGNMENT, *spans[b]) for b in movable]
    planned = plan(lifetimes, [usable for _, usable in bins])
    arenas = [*(arena for arena, _ in bins), None]
    places = {buffer: (arenas[index], offset) for buffer, (index, offset) in zip(movable, planned.places)}
    places |= {buffer: (allocation.arena, allocation.offset) for buffer, allocation in fixed.items()}
    return Placement(
        places, planned.overflow, [buffer.constant for buffer in spans if buffer.constant is not None], spans
    )


def _live_spans(graph: Graph, homes: Homes, work: Sequence[Sequence[Work]]) -> dict[Buffer, list[int]]:
    """The first and last step of each buffer. Inputs are set at step 0, and outputs are read at the last."""
    spans: dict[Buffer, list[int]] = {}
    step = 0

    def touch(buffers: Iterable[Buffer]) -> None:
        for buffer in buffers:
            spans.setdefault(buffer, [step, step])[1] = step

    def homes_of(values: Iterable[Any]) -> list[Buffer]:
        return [homes.buffer(value) for value in leaves(values) if isinstance(value, Value)]

    variables = homes_of([*graph.state, *(value for value in homes.buffers if value.variable)])
    touch([*homes_of(graph.inputs), *variables])
    starts, loops = [], []
    for index, (block, steps) in enumerate(zip(graph.blocks, work)):
        starts.append(step + 1)
        for buffers in [*(item.buffers for item in steps), homes_of([block.condition])]:
            step += 1
            touch(buffers)
        if block.condition is not True and block.target <= index:
            loops.append((starts[block.target], step))
    touch([*homes_of(graph.outputs), *variables])
    for start, end in loops:
        for span in spans.values():
            if span[0] < start <= span[1]:
                span[1] = max(span[1], end)
    return spans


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
