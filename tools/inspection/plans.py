"""Memory plans as rectangles: the file's own, and the one that a compiled method runs with."""

from collections.abc import Iterator
from itertools import accumulate, groupby

from pte.compiler.placement import Placement
from pte.compiler.schedule import Schedule
from pte.core.record import record
from pte.format.records import DelegateCall, KernelCall, MethodRecord, TensorRecord
from pte.graph.buffers import Buffer
from pte.graph.calls import slots_in
from pte.graph.ir import Value, leaves


@record(frozen=True)
class Tenancy:
    """A tensor's bytes, from one moment to another, counted in steps. `role` is input, output, state or inner."""

    name: str
    role: str
    area: str
    offset: int
    size: int
    start: float
    end: float


def file_plan(method: MethodRecord) -> Iterator[Tenancy]:
    """Time counts instructions."""
    end = max(len(method.instructions) - 1, 0)
    seen: dict[int, tuple[str, int, int]] = {}
    for position, call in enumerate(method.instructions):
        if isinstance(call, KernelCall | DelegateCall):
            name = f"{position}:{call.operator if isinstance(call, KernelCall) else call.delegate.backend}"
            for slot in slots_in(method, call.args):
                seen[slot] = (*seen.get(slot, (name, position))[:2], position)
    for slot, value in enumerate(method.values):
        if not (isinstance(value, TensorRecord) and value.allocation and value.nbytes):
            continue
        name, first, last = seen.get(slot, ("view", 0, 0))
        role = "inner"
        if slot in method.inputs:
            name, role, first = f"input {method.inputs.index(slot)}", "input", 0
        elif value.name or value.data:
            name, role, first, last = value.name or "state", "state", 0, end
        elif slot in method.outputs:
            name, role, last = f"output {method.outputs.index(slot)}", "output", end
        elif slot not in seen:
            continue
        name = f"{name}, {value.scalar_type} {list(value.sizes)}"
        yield Tenancy(
            name, role, f"arena {value.allocation.arena}", value.allocation.offset, value.nbytes, first, last + 1
        )


def running_plan(schedule: Schedule, placement: Placement) -> Iterator[Tenancy]:
    """Time counts the steps that `explain` lists."""
    graph, moments = schedule.graph, _moments(schedule)
    held = {view.buffer: value for step in schedule.steps for value, view in reversed(step.results)}
    held |= {buffer: value for value, buffer in schedule.assignment.buffers.items()}
    roles: dict[Buffer, tuple[str, str]] = {}
    for role, values in (("output", leaves(graph.outputs)), ("state", graph.state), ("input", graph.inputs)):
        tensors = ((index, value) for index, value in enumerate(values) if isinstance(value, Value))
        roles |= {schedule.assignment.buffer(value): (f"{role} {index}", role) for index, value in tensors}
    for buffer, (arena, offset) in placement.places.items():
        first, last = placement.spans[buffer]
        start, end = moments[first][0], moments[last][1]
        value = held.get(buffer)
        name, role = roles.get(buffer) or (graph.names.get(value, f"made for step {int(start)}"), "inner")
        name += f", {value.scalar_type} {list(value.bound)}" if value else ""
        if buffer.size:
            yield Tenancy(name, role, "method" if arena is None else f"arena {arena}", offset, buffer.size, start, end)


def _moments(schedule: Schedule) -> list[tuple[float, float]]:
    """When each of the planner's steps starts and ends. A listed step's time is shared with those that prepare it."""
    ends = set(schedule.listed)
    listed = [False, *(step in ends for step in schedule.steps), False]
    counts = accumulate(listed, initial=0)
    steps = [min(count, max(len(schedule.rows) - 1, 0)) for count, _ in zip(counts, listed)]
    parts = [(step, len(list(group))) for step, group in groupby(steps)]
    return [(step + part / count, step + (part + 1) / count) for step, count in parts for part in range(count)]
