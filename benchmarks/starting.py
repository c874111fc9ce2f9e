"""The sections on getting started: a new process's first result, how loading grows, and `pte check`."""

import gc
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from bench import Contestant, Entry
from catalog import LANGUAGE_MODEL, PROBES, ROOT, case_path
from checkout import read_case
from report import Table, ratio, time_cells
from runtimes import ExecuTorch, OnnxRuntime, Pte, PteCached, cache_beside
from timing import timed
from worker import Failed, thread_limits


def _first_line(arguments, threads=1):
    """Runs Python. Gives the seconds to its first line of output, that line, and the seconds to its end."""
    # An installed package has its bytecode, so the checkout must be allowed to keep its own.
    environment = os.environ | thread_limits(threads) | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], env=environment, stdout=subprocess.PIPE, text=True) as process:
        line = process.stdout.readline()
        answered = time.perf_counter() - start
    if process.returncode:
        raise Failed
    return answered, line, time.perf_counter() - start


def _after_warming(function):
    """`function`, with a call before its first that writes the bytecode and reads the files."""
    warm = False

    def turn():
        nonlocal warm
        if not warm:
            function()
            warm = True
        return function()

    return turn


def _first_result(contestant, path, threads):
    """The seconds that it adds to Python with NumPy, and its peak of memory."""
    if not path.exists():
        raise Failed
    case = read_case(case_path(path))
    inputs, expected = case.calls[0].inputs, case.calls[0].outputs[0]
    with TemporaryDirectory() as folder:
        input_paths = [Path(folder, f"{index}.npy") for index in range(len(inputs))]
        for input_path, array in zip(input_paths, inputs):
            np.save(input_path, array)
        script = Path(__file__).with_name("first_result.py")
        line = _first_line([script, contestant.runtime.__name__, path, str(threads), *input_paths], threads)[1]
    seconds, peak, digits = line.split()
    output = np.frombuffer(bytes.fromhex(digits), expected.dtype).reshape(expected.shape)
    if not np.allclose(output, expected, case.rtol, case.atol):
        print(f"{contestant.name} does not match the case of {path.name}", file=sys.stderr)
        raise Failed
    return float(seconds), int(peak)


def start(bench):
    contestants = [
        Contestant("pte, cached", PteCached, "xnnpack"),
        Contestant("pte", Pte, "xnnpack"),
        Contestant("ExecuTorch", ExecuTorch, "xnnpack"),
        Contestant("ONNX Runtime", OnnxRuntime, "onnx"),
    ]
    times, peaks = [], []
    for model, threads in bench.each(["keyword", "mobilenet_v2", "resnet50", "minilm"]):
        turns = {
            each.name: _after_warming(partial(_first_result, each, bench.file(model, each.form), threads))
            for each in contestants
        }
        results = bench.alternate(f"{model} in a new process, threads={threads}", turns)
        seconds, peak = ({name: each and [pair[i] for pair in each] for name, each in results.items()} for i in (0, 1))
        ratios = {
            "Cached, over ExecuTorch's time": ratio(seconds["pte, cached"], seconds["ExecuTorch"]),
            "Not cached, over ONNX Runtime's": ratio(seconds["pte"], seconds["ONNX Runtime"]),
        }
        times.append({"Model": model, "Threads": threads, **time_cells(seconds), **ratios})
        megabytes = {f"{name} (MB)": each and median(each) / 1e6 for name, each in peak.items()}
        peaks.append({"Model": model, "Threads": threads, **megabytes})
    note = "What the imports, the load and one call add to Python with NumPy. The files are in the page cache."
    yield Table("A new process to its first result", note, times)
    yield Table("That process's peak of resident memory", "Python and NumPy are included.", peaks)


def cached_load(bench):
    rows = []
    script = "import sys, time, pte; load, start = pte.load, time.perf_counter(); "
    script += "load(sys.argv[1], cache=sys.argv[2] or None); print(time.perf_counter() - start)"
    if LANGUAGE_MODEL in bench.models:
        path = bench.file(LANGUAGE_MODEL, "int4")
        turns = {
            name: _after_warming(lambda cache=cache: float(_first_line(["-c", script, path, cache])[1]))
            for name, cache in (("Not cached", ""), ("Cached", cache_beside(path)))
        }
        seconds = bench.alternate(f"loading {path.name}", turns)
        rows.append({"Model": "smollm2 int4", **time_cells(seconds), "Ratio": ratio(*seconds.values())})
    yield Table("Loading a language model", "`pte.load` in a new process.", rows)


def time_loads(runtime, path):
    case = read_case(path)
    while True:
        runtime.unload()
        gc.collect()
        seconds, _ = timed(runtime.load, path)
        case.check(runtime.run(case.calls[0].inputs), case.calls[0])
        yield seconds


def loading(bench):
    depths = {"30 layers": "layers30", "300 layers": "layers300"}
    rows = []
    for model, threads in bench.each(["layers300"]):
        for form in PROBES[model]:
            files = {name: bench.file(each, form) for name, each in depths.items()}
            entries = [Entry(Contestant(name, Pte, form), time_loads, (path,)) for name, path in files.items()]
            seconds = bench.race(f"loading {form}", entries, threads)
            growth = ratio(seconds["300 layers"], seconds["30 layers"])
            cells = {**time_cells(seconds), "Ratio": growth}
            rows.append({"Form": form, "Threads": threads, **cells})
    yield Table("Loading ten times the layers", "`pte.load` on a stack of narrow residual layers.", rows)


def _median_run(arguments, runs=5):
    return median(_first_line(arguments)[2] for _ in range(runs))


def check(bench):
    rows = []
    if (model := "resnet50") in bench.models:
        path = bench.file(model, "portable")
        commands = {"pte check": ["-m", "pte", "check", path], "python -c pass": ["-c", "pass"]}
        seconds = bench.alternate(model, {name: partial(_median_run, each) for name, each in commands.items()})
        extra = 1000 * median(a - b for a, b in zip(*seconds.values())) if all(seconds.values()) else None
        rows.append({"Model": model, **time_cells(seconds), "Difference (ms)": extra})
    yield Table("Checking a header", "A whole process, as `python -m pte check FILE`, which must succeed.", rows)
