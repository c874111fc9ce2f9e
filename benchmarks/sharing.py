"""The section on calls side by side: how their speed adds up, and how many copies of the weights they take."""

import multiprocessing
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from checkout import pte, read_case
from report import Table, ratio
from runtimes import cache_beside

_SECONDS = 1.0
_COPIES = 4


def _calls_a_second(model, case, callers):
    def keep_calling(_):
        calls, start = 0, time.perf_counter()
        while time.perf_counter() - start < _SECONDS:
            outputs, calls = model(*case.calls[0].inputs), calls + 1
        rate = calls / (time.perf_counter() - start)
        case.check(outputs, case.calls[0])
        return rate

    with ThreadPoolExecutor(callers) as pool:
        return sum(pool.map(keep_calling, range(callers)))


def _own_share():
    """Resident bytes, with a page that several processes map divided among them."""
    return 1024 * int(re.search(r"Pss:\s*(\d+)", Path("/proc/self/smaps_rollup").read_text())[1])


def _hold(path, options, clones, barrier, shares):
    """Puts what the models add to this process, once all processes have run theirs."""
    case, load = read_case(path), pte.load
    barrier.wait()
    before = _own_share()
    barrier.wait()
    models = [model := load(path, threads=1, **options), *(model.clone() for _ in range(clones))]
    for each in models:
        case.run(each)
    barrier.wait()
    shares.put(_own_share() - before)
    barrier.wait()


def _megabytes(path, processes, clones=0, **options):
    context = multiprocessing.get_context("spawn")
    barrier, shares = context.Barrier(processes, timeout=300), context.Queue()
    workers = [context.Process(target=_hold, args=(path, options, clones, barrier, shares)) for _ in range(processes)]
    for worker in workers:
        worker.start()
    total = sum(shares.get(timeout=300) for _ in workers)
    for worker in workers:
        worker.join()
    return total / 1e6


def sharing(bench):
    speeds, sizes = [], []
    for name in (name for name in ("keyword", "mobilenet_v2", "minilm") if name in bench.models):
        path = bench.file(name, "xnnpack")
        case, cache = read_case(path), cache_beside(path)
        with pte.load(path, threads=1, concurrency=2, cache=cache) as model:
            turns = {f"{n} (calls/s)": partial(_calls_a_second, model, case, n) for n in (1, 2)}
            rates = bench.alternate(f"callers of {name}", turns)
        one, two = rates.values()
        speeds.append({"Model": name, "One caller": median(one), "Two callers": median(two), "Ratio": ratio(two, one)})
        if name == "minilm":
            cells = {
                "One (MB)": _megabytes(path, 1, cache=cache),
                "Four clones (MB)": _megabytes(path, 1, _COPIES - 1, cache=cache),
                "Four processes (MB)": _megabytes(path, _COPIES, cache=cache),
                "Four processes, no cache (MB)": _megabytes(path, _COPIES),
            }
            sizes.append({"Model": name, **cells})
    yield Table("Callers side by side", "Calls a second on one `Module`, with `concurrency=2, threads=1`.", speeds)
    yield Table("Sharing weights", "What loading and running adds, with each shared page counted once.", sizes)
