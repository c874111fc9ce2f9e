"""What users see of a run: an event for each step, or the tensors between the steps."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.runtime.observation import Observation
from pte.runtime.steps import Step


@dataclass(frozen=True)
class Event:
    """One run of the step that is number `index` in `explain`. Times are those of `time.perf_counter_ns`."""

    method: str
    index: int
    step: Step
    start_ns: int
    duration_ns: int
    input_shapes: tuple[tuple[int, ...], ...]
    output_shapes: tuple[tuple[int, ...], ...]
    multiply_adds: int


class EventTracer:
    """Keeps an `Event` for each step that its methods run. A subclass may override `record` to do otherwise."""

    def __init__(self) -> None:
        self.events: list[Event] = []

    def record(self, event: Event) -> None:
        self.events.append(event)

    def chrome_trace(self) -> dict[str, Any]:
        """The events as a document that `json.dump` can write, and that Perfetto opens."""
        origin = min((event.start_ns for event in self.events), default=0)
        return {"traceEvents": [_slice(event, origin) for event in self.events], "displayTimeUnit": "ms"}


class EventSource:
    """The observer that feeds one method's steps to a tracer."""

    wants_tensors = False

    def __init__(self, tracer: EventTracer, method: str) -> None:
        self._tracer, self._method = tracer, method

    def observe(self, observation: Observation) -> None:
        seen = observation
        times = seen.start_ns, seen.end_ns - seen.start_ns
        self._tracer.record(
            Event(
                self._method, seen.index, seen.step, *times, seen.input_shapes, seen.output_shapes, seen.multiply_adds
            )
        )


class TensorLog:
    """The observer that copies every named result. `makers` has the step that gave each, and its number."""

    wants_tensors = True

    def __init__(self) -> None:
        self.tensors: dict[str, Array] = {}
        self.makers: dict[str, tuple[int, Step]] = {}
        self._turns: Counter[str] = Counter()

    def observe(self, observation: Observation) -> None:
        for name, array in observation.tensors.items():
            self._turns[name] += 1
            key = f"{name}#{self._turns[name]}" if self._turns[name] > 1 else name
            self.tensors[key] = np.array(array, array.dtype.str, order="C")
            self.makers[key] = observation.index, observation.step


def _slice(event: Event, origin: int) -> dict[str, Any]:
    details = {"method": event.method, "step": event.index, "operators": event.step.operators}
    details |= {"inputs": event.input_shapes, "outputs": event.output_shapes, "multiply_adds": event.multiply_adds}
    place = {"ph": "X", "pid": 1, "tid": 1, "ts": (event.start_ns - origin) / 1e3, "dur": event.duration_ns / 1e3}
    return {"name": event.step.title, "cat": event.step.backend, **place, "args": details}
