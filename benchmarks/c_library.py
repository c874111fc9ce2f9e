"""A model as a C library beside `pte`: the time of a call, and that of a new process to its first result.

    python benchmarks/c_library.py MODEL.pte [THREADS]

The model has one float32 input and output, and a case beside it. Needs `cc`, and for its last line ExecuTorch.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from catalog import ROOT
from checkout import pte, read_case
from timing import TURN_SECONDS, timed, turn

from pte.tools.main import main as command

ROUNDS = 9
# For each line of its input, prints the median seconds of a turn of calls.
TIMER = f"""
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include "m.h"
static unsigned char arena[M_ARENA_BYTES];
static float input[M_FORWARD_INPUT0_ELEMENTS], output[M_FORWARD_OUTPUT0_ELEMENTS];
static double seconds[1 << 20];
static double now(void) {{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}}
static int compare(const void *a, const void *b) {{
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}}
int main(void) {{
    m_model model;
    if (!fread(input, sizeof input, 1, fopen("input.bin", "rb")) || m_init(&model, arena, sizeof arena)) return 1;
    while (getchar() != EOF) {{
        int count = 0;
        for (double began = now(), start; (start = now()) < began + {TURN_SECONDS} && count < 1 << 20; count++) {{
            if (m_forward(&model, input, output)) return 1;
            seconds[count] = now() - start;
        }}
        qsort(seconds, count, sizeof *seconds, compare);
        printf("%.9f\\n", seconds[count / 2]);
        fflush(stdout);
    }}
    return !fwrite(output, sizeof output, 1, stdout);
}}
"""


def build(path, threads, folder):
    assert command(["compile", str(path), "--c", str(folder), "--name", "m", "--threads", str(threads)]) == 0
    (folder / "timer.c").write_text(TIMER)
    flags = ["cc", "-O3", "-fno-strict-aliasing", "-fno-math-errno", "-pthread"]
    seconds, _ = timed(
        lambda: subprocess.run([*flags, "-c", "m.c", "m_engine.c", "m_weights.c"], cwd=folder, check=True)
    )
    for name in ("main", "timer"):
        subprocess.run(
            [*flags, f"{name}.c", "m.o", "m_engine.o", "m_weights.o", "-lm", "-o", name], cwd=folder, check=True
        )
    print(f"Built in {seconds:.0f} s")


def time_calls(path, threads, folder, pixels):
    model, rounds = pte.load(path, threads=threads), []
    with subprocess.Popen(
        folder / "timer", cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as timer:
        for _ in range(ROUNDS):
            timer.stdin.write(b"\n")
            rounds.append((float(timer.stdout.readline()), turn(lambda: model(pixels))[0]))
        assert timer.communicate()[0] == model(pixels)[0].tobytes(), "the library's bytes differ"
    in_c, in_python = (statistics.median(times) * 1e3 for times in zip(*rounds))
    print(
        f"A call: C {in_c:.3f} ms, pte {in_python:.3f} ms; C's speed {statistics.median(b / a for a, b in rounds):.2f}"
    )


def time_processes(path, threads, folder):
    python = [sys.executable, Path(__file__).with_name("first_result.py")]
    processes = {
        "C": [folder / "main", "input.bin"],
        "Python with NumPy, and no model": [sys.executable, "-c", "import numpy"],
        "pte, from a cache": [*python, "PteCached", path, str(threads), "input.npy"],
        "ExecuTorch": [*python, "ExecuTorch", path, str(threads), "input.npy"],
    }
    options = {"cwd": folder, "check": True, "capture_output": True, "env": os.environ | {"PYTHONPATH": str(ROOT)}}
    for name, arguments in processes.items():
        # The first run fills the caches.
        times = [timed(lambda: subprocess.run(arguments, **options))[0] for _ in range(1 + ROUNDS)][1:]  # noqa: B023
        print(f"A whole process, {name}: {statistics.median(times) * 1e3:.1f} ms")


if __name__ == "__main__":
    model_path, thread_count = Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1
    (given,) = read_case(model_path).calls[0].inputs
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch)
        build(model_path, thread_count, library)
        given.tofile(library / "input.bin")
        np.save(library / "input.npy", given)
        time_calls(model_path, thread_count, library, given)
        time_processes(model_path, thread_count, library)
