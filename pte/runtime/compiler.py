"""A method's way from instructions to sized steps: lift, rewrite, partition, compile and plan."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pte.core.errors import Error
from pte.core.watch import Watch
from pte.format.records import MethodRecord, TensorRecord
from pte.graph import symbolic
from pte.graph.backend import BoundWork, Buffer, CompiledRegion, Frame, Homes, Region, Work
from pte.graph.cost import multiply_adds
from pte.graph.inference import infer_shapes
from pte.graph.ir import Graph, Unliftable, Value
from pte.graph.lifting import lift
from pte.graph.partition import Fallback, partition
from pte.graph.rewrites import rewrite
from pte.graph.storage import State
from pte.graph.symbolic import Shape
from pte.runtime.backends import Choice
from pte.runtime.executable import Memory, Prepared, Step
from pte.runtime.executor import Executor
from pte.runtime.interpreter import Instructions
from pte.runtime.listing import Listing
from pte.runtime.placement import Placement, place
from pte.runtime.provision import provided
from pte.runtime.weights import WeightStore

if TYPE_CHECKING:
    from pte.runtime.observation import Observer


def prepare(listing: Listing, choice: Choice | None, named: bool = False) -> Prepared:
    """With no choice of backends, or no graph that can express the method, its instructions run as they stand."""
    if choice is None:
        return Instructions(listing)
    try:
        graph = lift(listing.record, listing.instructions, listing.state, named)
        infer_shapes(graph)
        rewrite(graph)
        return Schedule(graph, choice, listing)
    except Unliftable as obstacle:
        return Instructions(listing, str(obstacle))
    except Error as error:
        raise error.within(listing.record.name) from error.__cause__


class Schedule:
    """A graph as steps, with a place for every buffer. Without a listing, it has no arenas and no state."""

    def __init__(self, graph: Graph, choice: Choice, listing: Listing | None = None) -> None:
        self.graph, self._choice = graph, choice
        self.homes = Homes()
        self.steps: list[Step] = []
        self.blocks: list[list[CompiledRegion | Fallback]] = []
        self.temp_bytes = 0
        for value in _unplanned_inputs(listing.record, graph) if listing else graph.inputs:
            self.homes.buffer(value).symbol = symbolic.symbol().atom
        self.work: list[list[Work]] = []
        for parts in partition(graph, choice.backends_for(graph), choice.shortfall):
            self.blocks.append([])
            self.work.append([item for part in parts for item in self._compile(part)])
        state = listing.state if listing else ()
        fixed = {self.homes.buffer(value): entry.record.allocation for entry, value in zip(state, graph.state)}
        arena_sizes = _own_arena_sizes(listing.record, state) if listing else ()
        self.placement: Placement = place(graph, self.homes, self.work, arena_sizes, fixed)
        self.method_bytes = self.placement.overflow
        self.weights = self.placement.constants

    def input_shape(self, index: int) -> Shape:
        shape: Shape = self.graph.inputs[index].shape
        return shape

    def bind(self, memory: Memory, observer: "Observer | None" = None) -> Executor:
        wrap = None
        if observer:
            from pte.runtime.observation import observed_work

            numbered = enumerate(list(self.steps))

            def wrap(work: BoundWork, frame: Frame) -> Callable[[], None]:
                return observed_work(observer, *next(numbered), work, frame, self.graph.names)

        return Executor(self.graph, self.blocks, self.homes, self.placement.resolver(memory), memory, wrap)

    def _compile(self, part: Region | Fallback) -> Sequence[Work]:
        if isinstance(part, Fallback):
            node = part.node
            operators = node.origins or (node.operator.name,)
            self.blocks[-1].append(part)
            self.steps.append(Step(operators, "reference", part.reason, multiply_adds(node)))
            values = (value for value in (*node.reads(), *node.outputs) if isinstance(value, Value))
            buffers: tuple[Buffer, ...] = tuple(map(self.homes.buffer, values))
            return [Work(operators, buffers, (node,))]
        compiled = part.backend.compile(part, self.homes)
        self.steps += [_step(work, part) for work in compiled.work if work.operators]
        if part.backend.name in self._choice.delegates and not self._choice.named:
            from pte.runtime.rescue import Rescued

            compiled = Rescued(compiled, partial(_load_on_cpu, self._choice, self.steps, self.steps[-1]))
        self.blocks[-1].append(compiled)
        self.temp_bytes = max(self.temp_bytes, compiled.scratch_bytes)
        return compiled.work


def _step(work: Work, region: Region) -> Step:
    reasons = dict.fromkeys(filter(None, map(region.declined.get, work.nodes)))
    return Step(work.operators, region.backend.name, "; ".join(reasons) or None, sum(map(multiply_adds, work.nodes)))


def _load_on_cpu(
    choice: Choice, steps: list[Step], delegated: Step, graph: Graph, watch: Watch, failure: str
) -> Executor:
    """A region whose device has failed. Its new steps take the place of `delegated`."""
    schedule = Schedule(graph, Choice(choice.cpu, choice.shortfall))
    with provided(None, schedule, None, WeightStore(None), watch) as memory:
        executor = schedule.bind(memory)
    at = [step is delegated for step in steps].index(True)
    steps[at : at + 1] = [
        replace(step, reason="; ".join(filter(None, (failure, step.reason)))) for step in schedule.steps
    ]
    return executor


def _unplanned_inputs(method: MethodRecord, graph: Graph) -> list[Value]:
    records = map(method.values.__getitem__, method.inputs)
    return [
        value for value, given in zip(graph.inputs, records) if isinstance(given, TensorRecord) and not given.allocation
    ]


def _own_arena_sizes(method: MethodRecord, state: Sequence[State]) -> list[int]:
    """An arena where the file puts nothing but state may hold other methods' state too, so none of it is free."""
    places = {value.allocation for value in method.values if isinstance(value, TensorRecord)}
    working = {place.arena for place in places - {entry.record.allocation for entry in state} if place}
    return [size if arena in working or arena == 0 else 0 for arena, size in enumerate(method.arena_sizes)]
