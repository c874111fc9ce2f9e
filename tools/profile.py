"""`pte profile`: where a call's time goes, by step and by operator."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial

from pte.core.errors import counted
from pte.core.files import replacing
from pte.runtime.tracing import Event, EventTracer
from pte.tools.call import chosen_method, load_model, require_other_file
from pte.tools.inputs import gather_inputs
from pte.tools.parser import Parser, positive_integer
from pte.tools.progress import progress
from pte.tools.repeating import repeat
from pte.tools.terminal import columns, shape_text, show, show_json

_SECONDS, _MOST_RUNS = 1.0, 50


@dataclass(frozen=True)
class StepTime:
    """The fields are the keys of the JSON. `ms` is the median over the calls, and covers every turn of a loop."""

    index: int
    title: str
    operators: tuple[str, ...]
    backend: str
    reason: str | None
    input_shapes: tuple[tuple[int, ...], ...]
    output_shapes: tuple[tuple[int, ...], ...]
    ms: float
    multiply_adds: int


@dataclass(frozen=True)
class OperatorTime:
    """Steps that do the same operators on the same backend."""

    title: str
    backend: str
    steps: int
    ms: float
    multiply_adds: int


def main(argv: list[str]) -> int:
    parser = Parser(
        "profile",
        "Time each step of a method. Inputs that are not given are random.",
        "pte profile model.pte",
        "pte profile model.pte --shape 1,32 --trace trace.json",
    )
    parser.add_call_options()
    parser.add_argument(
        "--runs", type=positive_integer, metavar="N", help=f"default: about a second's worth, at most {_MOST_RUNS}"
    )
    parser.add_argument("--top", type=positive_integer, default=15, metavar="N", help="rows of each table; default: 15")
    parser.add_argument("--trace", metavar="OUT.json", help="also write a Chrome trace, which Perfetto opens")
    parser.add_json_option()
    options = parser.parse_intermixed_args(argv)

    if options.trace is not None:
        require_other_file(options.trace, options)
    method, tracer = chosen_method(options), EventTracer()
    inputs = gather_inputs(method, options, random=True)
    call = partial(load_model(options, event_tracer=tracer).execute, method.name, *inputs.values)
    with progress("profiling"), inputs.explaining_failure():
        call()
        tracer.events.clear()
        runs = len(repeat(call, options.runs, _SECONDS, _MOST_RUNS))
    steps = _step_times(tracer.events, runs)
    if options.trace is not None:
        with replacing(options.trace) as file:
            file.write(json.dumps(tracer.chrome_trace()).encode())
    total, operators = sum(step.ms for step in steps), _operator_times(steps)
    if options.json:
        tables = {"operators": list(map(asdict, operators)), "steps": list(map(asdict, steps))}
        show_json({"file": options.file, "method": method.name, "runs": runs, "total_ms": total, **tables})
    else:
        calls = f"the median of {counted(runs, 'call')} for each"
        show(f"{method.name}: {total:,.3f} ms in {counted(len(steps), 'step')}, {calls}", "")
        show(*_tables(steps, operators, total, options.top))
    return 0


def _step_times(events: Sequence[Event], runs: int) -> list[StepTime]:
    by_step = defaultdict(list)
    for event in events:
        by_step[event.index].append(event)
    steps = []
    for index, turns in sorted(by_step.items()):
        first, step, per_call = turns[0], turns[0].step, len(turns) / runs
        ms = statistics.median(turn.duration_ns for turn in turns) * per_call / 1e6
        work = sum(turn.multiply_adds for turn in turns) // runs
        shapes = first.input_shapes, first.output_shapes
        steps.append(StepTime(index, step.title, step.operators, step.backend, step.reason, *shapes, ms, work))
    return steps


def _operator_times(steps: Sequence[StepTime]) -> list[OperatorTime]:
    groups = defaultdict(list)
    for step in steps:
        groups[step.title, step.backend].append(step)
    times = [
        OperatorTime(*key, len(group), sum(step.ms for step in group), sum(step.multiply_adds for step in group))
        for key, group in groups.items()
    ]
    return sorted(times, key=lambda time: -time.ms)


def _tables(steps: Sequence[StepTime], operators: Sequence[OperatorTime], total: float, top: int) -> Iterator[str]:
    def cost(time: StepTime | OperatorTime) -> list[str]:
        speed = f"{2 * time.multiply_adds / time.ms / 1e6:,.1f}" if time.multiply_adds and time.ms else ""
        return [f"{time.ms:,.3f}", f"{time.ms / (total or 1):.1%}", speed]

    rows = [[*cost(time), str(time.steps), time.backend, time.title] for time in operators[:top]]
    yield from columns([["ms", "share", "GFLOP/s", "steps", "backend", "operators"], *rows], numeric=4)
    yield ""
    slowest = sorted(steps, key=lambda step: -step.ms)[:top]
    rows = [[*cost(step), str(step.index), step.backend, step.title, _shapes(step)] for step in slowest]
    yield from columns([["ms", "share", "GFLOP/s", "step", "backend", "operators", "shapes"], *rows], numeric=4)
    reasons = dict.fromkeys(f"  {step.title}: {step.reason}" for step in slowest if step.reason)
    yield from ("", "Why these fell back:", *reasons) if reasons else ()


def _shapes(step: StepTime) -> str:
    """The first two inputs say most: for a layer, its input and its weights."""
    inputs = [*map(shape_text, step.input_shapes[:2]), *["..."] * (len(step.input_shapes) > 2)]
    return f"{', '.join(inputs)} -> {', '.join(map(shape_text, step.output_shapes[:2]))}"
