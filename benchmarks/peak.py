"""The section that holds a large matrix product against the processor's peak, as peak.c reaches it."""

import ctypes
import math
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench import Contestant, Entry
from catalog import PRODUCT_SIZES
from latency import PEERS
from report import FAILED, Table, ratio
from runtimes import Pte, Runtime
from timing import race_calls, turn

MULTIPLY_ADDS = math.prod(PRODUCT_SIZES)


class Loop(Runtime):
    def __init__(self, threads):
        with TemporaryDirectory() as folder:
            source, library = Path(__file__).with_suffix(".c"), Path(folder, "peak.so")
            options = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
            subprocess.run(["cc", *options, source, "-o", library], check=True)
            self._loop = ctypes.CDLL(str(library)).multiply_add
        self._loop.argtypes, self._loop.restype = [ctypes.c_longlong, ctypes.c_float], ctypes.c_float
        self._threads, self._pool = threads, ThreadPoolExecutor(threads)

    def multiply_add(self):
        # The factor is small, so that the sums stay finite.
        return list(
            self._pool.map(self._loop, [MULTIPLY_ADDS // self._threads] * self._threads, [1e-9] * self._threads)
        )


def time_loop(loop):
    yield
    while True:
        yield turn(loop.multiply_add)[0]


def product(bench):
    contestants, loop = [Contestant("pte", Pte, "portable"), *PEERS], Entry(Contestant("Peak", Loop, ""), time_loop, ())
    rows = []
    for model, threads in bench.each(["product"]):
        seconds = race_calls(bench, model, contestants, threads, [loop])
        share = ratio(seconds["Peak"], seconds["pte"])
        rates = {
            f"{name} (GFLOP/s)": 2e-9 * MULTIPLY_ADDS / median(rounds) if rounds else FAILED
            for name, rounds in seconds.items()
        }
        rows.append({"Threads": threads, **rates, "pte's share of peak": share})
    note = "A float32 linear layer, {0} x {1} by {1} x {2}, as a whole call. The peak is a C loop in registers."
    yield Table("A large matrix product", note.format(*PRODUCT_SIZES), rows)
