"""Tries many damaged files: python -m tests.fuzz.campaign --files N --seed S

File i has the seed S + i, so `--files 1 --seed THAT` replays it. .ci/sanitize runs this under the sanitizers.
"""

import argparse
import gc
import multiprocessing
import os
import resource
import sys
import time
import traceback
from collections import Counter, defaultdict, deque
from multiprocessing.connection import wait

from tests.fuzz import sanitized  # isort: skip
from pte.kernels import native
from tests.fuzz.fixtures import FORMS, fixtures, sample
from tests.fuzz.trial import RESULT, RUNNING, STAGES, Outcome, attempt

FAULT = "fault"
# Most files take milliseconds and a call times out after a second, so this allows for a very busy machine.
HANG_SECONDS = 60
_LEAST_EXECUTED = 0.25
# An allocation that gets past the product's limits must fail, and not slow the machine. .ci/sanitize has its own cap.
_MAX_ADDRESS_SPACE = 2 << 30


class _Worker:
    """A process that reports an outcome for each of its seeds in turn."""

    def __init__(self, seeds, trial):
        self.seeds, self.heard_at = deque(seeds), time.monotonic()
        self.pipe, sending = multiprocessing.Pipe(duplex=False)
        self.process = multiprocessing.get_context("fork").Process(target=_work, args=(seeds, trial, sending))
        self.process.start()
        sending.close()

    def next_outcome(self, patience):
        """None if there is none yet. After a death or a hang, the process is gone."""
        if not self.pipe.poll():
            return self._ended("hang") if time.monotonic() - self.heard_at > patience else None
        self.heard_at = time.monotonic()
        try:
            return self.pipe.recv()
        except EOFError:
            self.process.join()
            return self._ended(f"death with status {self.process.exitcode}")

    def stop(self):
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def _ended(self, how):
        self.stop()
        return None, Outcome(FAULT, how)


def outcomes(seeds, trial, jobs=1, patience=HANG_SECONDS):
    """Yields each seed, with the form and outcome that `trial` gives for it in another process."""
    workers = [_Worker(seeds[job::jobs], trial) for job in range(min(jobs, len(seeds)))]
    try:
        while workers:
            wait([worker.pipe for worker in workers], min(patience, 1))
            for worker in list(workers):
                if report := worker.next_outcome(patience):
                    yield worker.seeds.popleft(), *report
                    if worker.pipe.closed or not worker.seeds:
                        worker.stop()
                        workers.remove(worker)
                        workers += [_Worker(list(worker.seeds), trial)] if worker.seeds else []
    finally:
        for worker in workers:
            worker.stop()


def try_seed(seed):
    form, _, files = sample(seed)
    isas = native.status().isas
    os.environ["PTE_ISA"] = isas[seed // 8 % len(isas)]
    return form, attempt(files, seed)


def _work(seeds, trial, pipe):
    if not sanitized.ENGINE:
        resource.setrlimit(resource.RLIMIT_AS, (_MAX_ADDRESS_SPACE, _MAX_ADDRESS_SPACE))
    gc.freeze()
    for seed in seeds:
        try:
            pipe.send(trial(seed))
        except Exception as error:
            pipe.send((None, Outcome(FAULT, "".join(traceback.format_exception(error, limit=-4)))))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition(":")[0])
    parser.add_argument("--files", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    engine = f"{'sanitized' if sanitized.ENGINE else 'plain'} engine ({', '.join(native.status().isas)})"
    print(f"{sum(map(len, fixtures().values())):,} fixtures, {engine}", flush=True)
    stages, kinds, faults = defaultdict(Counter), Counter(), 0
    for seed, form, outcome in outcomes(range(options.seed, options.seed + options.files), try_seed, options.jobs):
        if outcome.stage == FAULT:
            form, name, _ = sample(seed)
            faults += 1
            print(f"FAULT in {name}; replay it with --files 1 --seed {seed}\n{outcome.kind}", flush=True)
        stages[form][outcome.stage] += 1
        kinds[FAULT if outcome.stage == FAULT else outcome.kind] += 1
    stages["all"] = sum(stages.values(), Counter())
    print(f"{'ended in':16}" + "".join(f"{title:>9}" for title in ("files", *STAGES, FAULT)))
    for form in (*FORMS, "all"):
        counts = [stages[form][stage] for stage in (*STAGES, FAULT)]
        print(f"{form:16}" + "".join(f"{count:9,}" for count in (sum(counts), *counts)))
    print(", ".join(f"{kind} {count:,}" for kind, count in kinds.most_common()))
    executed = (stages["all"][RUNNING] + stages["all"][RESULT]) / options.files
    print(f"{options.files:,} files, {executed:.1%} executed, {faults} faults")
    return bool(faults) or (options.files >= 100 and executed < _LEAST_EXECUTED)


if __name__ == "__main__":
    sys.exit(main())
