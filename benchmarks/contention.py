"""The section on a busy machine: two threads on two cores, while another process keeps one of those cores busy."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from statistics import median

from checkout import pte, read_case
from report import Table, ratio

_SECONDS = 1.0
_MODELS = {"keyword": "xnnpack", "mobilenet_v2": "xnnpack", "resnet50": "int8", "minilm": "xnnpack", "lstm": "xnnpack"}


@contextmanager
def _two_cores_and_a_rival():
    """The rival and the pool's threads inherit the affinity."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
        try:
            yield
        finally:
            rival.kill()
            os.sched_setaffinity(0, cores)


def _calls_a_second(model, case):
    """A mean, since a median would leave out the few calls that wait for a thread which has lost its core."""
    calls, start = 0, time.perf_counter()
    while time.perf_counter() - start < _SECONDS:
        outputs, calls = model(*case.calls[0].inputs), calls + 1
    rate = calls / (time.perf_counter() - start)
    case.check(outputs, case.calls[0])
    return rate


def busy(bench):
    rows = []
    for name in (name for name in _MODELS if name in bench.models):
        path = bench.file(name, _MODELS[name])
        with _two_cores_and_a_rival(), pte.load(path, threads=1) as alone, pte.load(path, threads=2) as shared:
            models = {"one thread": alone, "two threads": shared}
            turns = {label: partial(_calls_a_second, model, read_case(path)) for label, model in models.items()}
            one, two = bench.alternate(f"{name} on a busy machine", turns).values()
        cells = {"One thread": median(one), "Two threads": median(two), "Ratio": ratio(two, one)}
        rows.append({"Model": f"{name} {_MODELS[name]}", **cells})
    yield Table("A busy machine", "Calls a second on two cores, while another process keeps one of them busy.", rows)
