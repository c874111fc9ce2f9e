"""The new process that starting.py times: RUNTIME FILE THREADS INPUT.npy... It prints one line.

That has the seconds since NumPy and the inputs were ready, the peak of resident bytes, and the first output in hex.
"""

import sys
import time

import numpy as np
import runtimes

name, path, threads, *input_paths = sys.argv[1:]
inputs = list(map(np.load, input_paths))
start = time.perf_counter()
runtime = getattr(runtimes, name)(int(threads))
runtime.load(path)
output = runtime.run(inputs)[0]
seconds = time.perf_counter() - start
with open("/proc/self/status") as status:
    peak = next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))
print(seconds, peak, output.tobytes().hex(), flush=True)
