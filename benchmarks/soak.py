"""Long runs that must leave a process as they found it, and many threads that must get right answers. Needs Linux."""

import argparse
import os
import random
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from checkout import pte, read_case

CYCLED = ("cnn", "cnn-xnnpack", "encoder", "external-weights-split", "kv-cache", "state-shared", "scan")
# The allocator's own slack. A leak of 11 bytes a call, or of a kilobyte a load, is past it.
FLAT_BYTES = 1 << 20
# Over its first loads Python's heap grows by about that much, once, although they leave no garbage.
WARM_UP = 1000


def footprint():
    status = Path("/proc/self/status").read_text()
    resident, threads = (int(re.search(rf"{field}:\s*(\d+)", status)[1]) for field in ("VmRSS", "Threads"))
    return np.array([resident * 1024, len(os.listdir("/proc/self/fd")), threads])


def stays_flat(title, count, action):
    for turn in range(WARM_UP):
        action(turn)
    before = footprint()
    for turn in range(count):
        action(turn)
    resident, descriptors, threads = footprint() - before
    print(f"{title}: {resident:+,} bytes resident, {descriptors:+} descriptors, {threads:+} threads", flush=True)
    return resident < FLAT_BYTES and descriptors <= 0 and threads <= 0


def changing_shapes(count, backend):
    """Every size between a case's smallest and its largest. Axes that are equal in all its calls stay equal."""
    generator, callers = random.Random(0), []
    for case in map(read_case, ("dynamic-batch", "dynamic-sequence", "dynamic-image")):
        inputs = [(arrays[0], list(zip(*map(np.shape, arrays)))) for arrays in zip(*(c.inputs for c in case.calls))]
        callers.append((pte.load(case.path, backend=backend, threads=2), inputs))

    def call(turn):
        model, inputs = callers[turn % len(callers)]
        sizes = {seen: generator.randint(min(seen), max(seen)) for _, axes in inputs for seen in axes}
        model(*(np.resize(array, [sizes[seen] for seen in axes]) for array, axes in inputs))

    return stays_flat(f"{backend}: {count:,} calls with changing shapes", count, call)


def load_and_close(count, backend):
    cases = list(map(read_case, CYCLED))

    def cycle(turn):
        case = cases[turn % len(cases)]
        with pte.load(case.path, data=case.data, backend=backend, threads=2) as model:
            case.run(model)

    return stays_flat(f"{backend}: {count:,} cycles of load, run and close", count, cycle)


def eight_threads(seconds):
    """Half share one module, and half load and close their own. All share a third, and its clones."""
    from tests.kernels.native.test_pool import Layer

    shared, case, end = Layer(3), read_case("cnn-xnnpack"), time.monotonic() + seconds
    side_by_side = pte.load(case.path, threads=2, concurrency=3)

    def keep_calling(number):
        rounds = 0
        while time.monotonic() < end:
            rounds += 1
            layer = shared if number % 2 else Layer(1 + number // 2)
            layer.check(calls=20)
            case.run(side_by_side)
            with side_by_side.clone() if rounds % 2 else pte.load(case.path, threads=2) as model:
                case.run(model)
        return rounds

    with ThreadPoolExecutor(8) as pool:
        calls = sum(pool.map(keep_calling, range(8))) * (20 + 2 * len(case.calls))
    print(f"eight threads: {calls:,} right answers in {seconds} s")
    return calls > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000, metavar="N", help="default: 100000")
    parser.add_argument("--cycles", type=int, default=1000, metavar="N", help="default: 1000")
    parser.add_argument("--seconds", type=int, default=60, metavar="N", help="of eight threads; default: 60")
    args = parser.parse_args()
    runs = [(changing_shapes, args.calls), (load_and_close, args.cycles)]
    passed = [run(count, backend) for run, count in runs if count for backend in ("native", "reference")]
    return 0 if all([*passed, eight_threads(args.seconds)]) else 1


if __name__ == "__main__":
    sys.exit(main())
