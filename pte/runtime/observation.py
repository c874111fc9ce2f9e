"""Watching a method run step by step. Nothing here is used, or costs anything, unless an observer is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter_ns
from typing import Any, Protocol

import numpy as np

from pte.core.dtypes import Array, decode
from pte.core.record import record
from pte.graph.backend import BoundWork, Frame
from pte.graph.calls import Call
from pte.graph.cost import count_for
from pte.graph.ir import Value, leaves
from pte.graph.names import inner_names, out_names
from pte.runtime.cell import Cell
from pte.runtime.executable import Step

Shapes = tuple[tuple[int, ...], ...]


@record(frozen=True)
class Observation:
    """One run of a step. `tensors` has views of its named results, which the next step may overwrite."""

    index: int
    step: Step
    start_ns: int
    end_ns: int
    input_shapes: Shapes
    output_shapes: Shapes
    multiply_adds: int
    tensors: Mapping[str, Array]


class Observer(Protocol):
    wants_tensors: bool

    def observe(self, observation: Observation) -> None: ...


def observed_work(
    observer: Observer, index: int, step: Step, work: BoundWork, frame: Frame, names: Mapping[Any, str]
) -> Callable[[], None]:
    """A step of a compiled graph."""
    own = {out for node in work.nodes for out in node.outputs}
    read = dict.fromkeys(value for node in work.nodes for value in node.reads() if isinstance(value, Value))
    inputs = [value for value in read if value not in own]

    def shape(value: Value) -> tuple[int, ...]:
        return tuple(map(frame.value_of, value.shape))

    def run() -> None:
        start = perf_counter_ns()
        work.run()
        end = perf_counter_ns()
        count = sum(count_for(node.name, node.args, node.outputs, shape) for node in work.nodes if node.inferred)
        shapes = tuple(map(shape, inputs)), tuple(map(shape, work.results))
        tensors = {names[v]: decode(array(), v.scalar_type) for v, array in work.results.items() if v in names}
        observer.observe(Observation(index, step, start, end, *shapes, count, tensors))

    return run


class ObservedCall:
    """An instruction of the interpreter. It looks inside a payload too."""

    def __init__(self, observer: Observer, index: int, step: Step, position: int, call: Call) -> None:
        self._observer, self._index, self._step, self._call = observer, index, step, call
        self._names = out_names(position, call)
        self._inner_names = dict(inner_names(position, call)) if observer.wants_tensors else {}

    def run(self, perform: Callable[[Callable[..., None]], None], args: Sequence[Any], outs: Sequence[Any]) -> None:
        """`perform` does the instruction, and shows each node of a payload to the function that it is given."""
        tensors: dict[str, Array] = {}
        counts = []

        def see(name: str, arguments: Sequence[Any], results: Mapping[Any, Any]) -> None:
            counts.append(count_for(name, arguments, list(results.values()), np.shape))
            tensors.update((self._inner_names[v], array) for v, array in results.items() if v in self._inner_names)

        input_shapes = _shapes_of(args)
        start = perf_counter_ns()
        perform(see)
        end = perf_counter_ns()
        if not self._call.operator.custom:
            counts.append(count_for(self._call.operator.name, args, outs, lambda cell: getattr(cell, "shape", ())))
        if self._observer.wants_tensors:
            tensors |= {name: out.read() for name, out in zip(self._names, outs) if isinstance(out, Cell)}
        shapes = input_shapes, _shapes_of(outs)
        self._observer.observe(Observation(self._index, self._step, start, end, *shapes, sum(counts), tensors))


def _shapes_of(args: Iterable[Any]) -> Shapes:
    return tuple(arg.shape for arg in leaves(args) if isinstance(arg, Cell))
