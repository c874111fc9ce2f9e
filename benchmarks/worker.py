"""A process that holds one runtime, and runs jobs in it a step at a time.

A job is a generator function, called with the runtime and its own arguments. A step runs it to its next `yield`.
"""

import gc
import multiprocessing
import os
import sys
import time

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Failed(Exception):
    """A process ended, after printing why."""


def thread_limits(threads):
    """Math libraries read these once, as the process starts."""
    return dict.fromkeys(THREAD_VARIABLES, str(threads))


class Worker:
    def __init__(self, runtime_class, threads):
        os.environ.update(thread_limits(threads))
        context = multiprocessing.get_context("spawn")
        self._pipe, child_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(child_end, runtime_class, threads), daemon=True)
        self._process.start()
        child_end.close()

    def start(self, job, *arguments):
        """Drop the last job and its model, and give the first step of a new one."""
        return self._ask((job, arguments))

    def step(self):
        """When this returns, the runtime's threads are asleep."""
        return self._ask(None)

    def close(self):
        self._process.kill()
        self._process.join()

    def _ask(self, request):
        try:
            self._pipe.send(request)
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            raise Failed from None


def _serve(pipe, runtime_class, threads):
    # Standard output is for the tables.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    runtime = runtime_class(threads)
    while True:
        if request := pipe.recv():
            job, arguments = request
            steps = job(runtime, *arguments)
            runtime.unload()
            gc.collect()
        began, cpu_began = time.perf_counter(), time.process_time()
        result = next(steps)
        busy = (time.process_time() - cpu_began) / (time.perf_counter() - began)
        # A spinning thread's time may be booked late, so a short turn can seem to use more cores than there are.
        if threads + 0.5 < min(busy, os.cpu_count()):
            raise RuntimeError(f"{busy:.1f} threads were busy, but {threads} were asked for")
        _wait_until_idle()
        pipe.send(result)


def _wait_until_idle(window=0.02, attempts=150):
    """A pool spins for a while after its last job, which would slow the next runtime down."""
    for _ in range(attempts):
        before = time.process_time()
        time.sleep(window)
        if time.process_time() - before < window / 20:
            return
    raise RuntimeError(f"threads are still spinning {window * attempts:.0f} s after the last call")
