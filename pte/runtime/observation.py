"""Watching a method run step by step. Nothing here is used, or costs anything, unless an observer is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter_ns
from typing import Any, Protocol

import numpy as np

from pte.core.dtypes import Array
from pte.core.record import record
from pte.graph.calls import Call
from pte.graph.ir import leaves
from pte.graph.names import inner_names, out_names
from pte.kernels.operator import Operator
from pte.runtime.slot import TensorSlot
from pte.runtime.steps import Step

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

        def see(operator: Operator, arguments: Sequence[Any], results: Mapping[Any, Any]) -> None:
            counts.append(operator.multiply_adds(arguments, list(results.values()), np.shape))
            tensors.update((self._inner_names[v], array) for v, array in results.items() if v in self._inner_names)

        input_shapes = _shapes_of(args)
        start = perf_counter_ns()
        perform(see)
        end = perf_counter_ns()
        counts.append(self._call.operator.multiply_adds(args, outs, lambda slot: getattr(slot, "shape", ())))
        if self._observer.wants_tensors:
            tensors |= {name: out.read() for name, out in zip(self._names, outs) if isinstance(out, TensorSlot)}
        shapes = input_shapes, _shapes_of(outs)
        self._observer.observe(Observation(self._index, self._step, start, end, *shapes, sum(counts), tensors))


def _shapes_of(args: Iterable[Any]) -> Shapes:
    return tuple(arg.shape for arg in leaves(args) if isinstance(arg, TensorSlot))
