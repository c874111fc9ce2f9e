"""`pte bench`: how long a method takes to load and to run, and how much memory it needs."""

import math
import statistics
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from functools import partial
from time import perf_counter

from pte.kernels.native import default_threads
from pte.memory import MemoryRequirements
from pte.runtime.program import Program
from pte.tools.call import chosen_method, load_data, load_model
from pte.tools.inputs import gather_inputs
from pte.tools.parser import Parser, positive_integer
from pte.tools.progress import progress
from pte.tools.repeating import milliseconds, repeat
from pte.tools.terminal import byte_count, memory_text, show, show_json

_SECONDS = 2.0
_MOST_RUNS = 10_000


@dataclass(frozen=True)
class Latency:
    median: float
    min: float
    p90: float

    @classmethod
    def of(cls, times: list[float]) -> "Latency":
        ordered = sorted(times)
        return cls(statistics.median(ordered), ordered[0], ordered[math.ceil(len(ordered) * 9 / 10) - 1])


@dataclass(frozen=True)
class Measurements:
    """The fields are the keys of the JSON."""

    file: str
    method: str
    steps: dict[str, int]
    threads: int
    load_ms: float
    first_run_ms: float
    runs: int
    latency_ms: Latency
    memory_bytes: MemoryRequirements
    peak_rss_bytes: int | None


def main(argv: list[str]) -> int:
    parser = Parser(
        "bench",
        "Measure a method's load time, latency and memory. Inputs that are not given are random.",
        "pte bench model.pte --threads 1",
        "pte bench model.pte tokens.npy --runs 100 --json",
    )
    parser.add_call_options()
    parser.add_argument(
        "--runs", type=positive_integer, metavar="N", help=f"default: about {_SECONDS:g} seconds' worth"
    )
    parser.add_json_option()
    options = parser.parse_intermixed_args(argv)

    method = chosen_method(options)
    inputs = gather_inputs(method, options, random=True)
    start = perf_counter()
    model = load_model(options)
    steps = model.explain(method.name)  # Loads the method, if it is not the default one.
    load_ms = (perf_counter() - start) * 1000
    call = partial(model.execute, method.name, *inputs.values)
    with progress("measuring"), inputs.explaining_failure():
        first_run_ms = milliseconds(call)
        times = repeat(call, options.runs, _SECONDS, _MOST_RUNS)
    peak_rss = _peak_rss()
    memory = Program.load(options.file).memory_requirements(
        method.name, named_data_map=load_data(options.data), backend=options.backend, threads=options.threads
    )
    measured = Measurements(
        file=options.file,
        method=method.name,
        steps=dict(Counter(step.backend for step in steps)),
        threads=options.threads or default_threads(),
        load_ms=load_ms,
        first_run_ms=first_run_ms,
        runs=len(times),
        latency_ms=Latency.of(times),
        memory_bytes=memory,
        peak_rss_bytes=peak_rss,
    )
    if options.json:
        show_json(asdict(measured))
    else:
        _show(measured)
    return 0


def _peak_rss() -> int | None:
    try:
        import resource
    except ImportError:
        return None
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _show(measured: Measurements) -> None:
    latency, memory = measured.latency_ms, measured.memory_bytes
    show(
        f"method     {measured.method} of {measured.file}",
        f"steps      {', '.join(f'{count} {backend}' for backend, count in measured.steps.items()) or 'none'}",
        f"threads    {measured.threads}",
        f"load       {measured.load_ms:,.3f} ms",
        f"first run  {measured.first_run_ms:,.3f} ms",
        f"latency    median {latency.median:,.3f} ms, min {latency.min:,.3f} ms, p90 {latency.p90:,.3f} ms"
        f" ({measured.runs:,} runs)",
        f"memory     {memory_text(memory)}",
    )
    if measured.peak_rss_bytes is not None:
        show(f"peak RSS   {byte_count(measured.peak_rss_bytes)}")
