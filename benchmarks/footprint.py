"""The section on peak resident memory. It reads /proc, since `ru_maxrss` carries over from the parent process."""

import mmap
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import Contestant
from catalog import LANGUAGE_MODEL, case_path
from checkout import pte, read_case
from latency import OURS, PEERS
from report import FAILED, Table
from runtimes import ExecuTorchWithTorch, Pte, PteLowMemory, Runtime
from worker import Worker

LINEUPS = {
    "resnet50": [*OURS[:2], Contestant("pte low_memory", PteLowMemory, "portable"), *PEERS],
    LANGUAGE_MODEL: [
        Contestant("pte", Pte, "int4"),
        Contestant("pte low_memory", PteLowMemory, "int4"),
        Contestant("ExecuTorch", ExecuTorchWithTorch, "int4"),
    ],
}


@dataclass(frozen=True)
class Footprint:
    """Megabytes. `bare` is Python with NumPy and the case, and `imported` has the runtime too."""

    bare: float
    imported: float
    peak: float
    activations: float | None


class NoRuntime(Runtime):
    """The job imports the real one, after it has measured the process without."""

    def __init__(self, threads):
        self.threads = threads


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def measure(process, runtime_class, path):
    case = read_case(case_path(path))
    bare = megabytes("VmRSS")
    runtime = runtime_class(process.threads)
    imported = megabytes("VmRSS")
    runtime.load(path)
    outputs = [runtime.run(call.inputs) for call in case.calls]
    peak = megabytes("VmHWM")
    for got, call in zip(outputs, case.calls):
        case.check(got, call)
    runtime.unload()
    activations = resident_activations(case, process.threads) if isinstance(runtime, Pte) else None
    yield Footprint(bare, imported, peak, activations)


def resident_activations(case, threads):
    """The plan is for the largest shapes and has gaps, so this counts only those of its pages that the case touches."""
    program = pte.Program.load(case.path)
    needs = program.memory_requirements(threads=threads)
    buffers = [mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY) for size in (needs.method, *needs.planned)]
    manager = pte.MemoryManager(
        pte.BufferMemoryAllocator(buffers[0]),
        pte.HierarchicalAllocator(buffers[1:]),
        pte.BufferMemoryAllocator(bytearray(needs.temp)),
    )
    method = program.load_method("forward", manager, threads=threads)
    for call in case.calls:
        execution = method.start_execution()
        for index, array in enumerate(call.inputs):
            execution.set_input(array, index)
        execution.execute()
    before = megabytes("VmRSS")
    for buffer in buffers:
        buffer.madvise(mmap.MADV_DONTNEED)
    return before - megabytes("VmRSS")


def _measure_apart(bench, model, threads, contestant, path):
    with bench.attempt(f"{contestant.name} on {model}'s memory"), closing(Worker(NoRuntime, threads)) as worker:
        return worker.start(measure, contestant.runtime, path)


def memory(bench):
    rows = []
    for model, threads in bench.each(LINEUPS):
        paths = {each: bench.file(model, each.form) for each in LINEUPS[model]}
        # Nothing is timed here, so the processes may run side by side.
        with ThreadPoolExecutor() as pool:
            figures = dict(zip(paths, pool.map(partial(_measure_apart, bench, model, threads), paths, paths.values())))
        for each, path in paths.items():
            row = {"Model": model, "Threads": threads, "Runtime": each.name, "Peak (MB)": FAILED}
            if found := figures[each]:
                row |= {"Peak (MB)": found.peak, "Beyond its imports (MB)": found.peak - found.imported}
                if issubclass(each.runtime, Pte):
                    row |= _against_weights(path, found)
            rows.append(row)
    yield Table(
        "Peak resident memory",
        "A new process loads the model and runs its case; SmolLM2 is int4, and for that, ExecuTorch imports PyTorch. "
        "The ratio is the peak, less Python with NumPy and the resident activations and state, over the file's size.",
        rows,
    )


def _against_weights(path, footprint):
    weights = path.stat().st_size / 1e6
    share = (footprint.peak - footprint.bare - footprint.activations) / weights
    return {"Activations (MB)": footprint.activations, "Weights (MB)": weights, "Ratio": share}
