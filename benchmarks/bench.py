"""One run of the benchmarks: its settings, files and processes, and the races between those."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from catalog import model_path
from layers import LAYERS
from worker import Failed, Worker


@dataclass(frozen=True)
class Contestant:
    name: str
    runtime: type
    form: str


@dataclass(frozen=True)
class Entry:
    """A contestant in one race, with its job and the job's arguments; see worker.py."""

    contestant: Contestant
    job: Callable
    arguments: tuple


@dataclass(frozen=True)
class Bench:
    folder: Path
    models: list[str]
    thread_counts: list[int]
    rounds: int
    may_export: bool
    failures: list[str] = field(default_factory=list)
    # Workers outlive a race, because importing PyTorch takes longer than most races do.
    _workers: dict = field(default_factory=dict)

    def close(self):
        for worker in self._workers.values():
            worker.close()

    def each(self, models):
        """Those of `models` that were asked for, each with each thread count."""
        return [(model, threads) for model in models if model in self.models for threads in self.thread_counts]

    def file(self, model, form):
        path = model_path(self.folder, model, form)
        if self.may_export and not path.exists():
            # The exporter takes longer to import than a layer does to export.
            wanted = ["sweep"] if model in LAYERS else [model]
            command = [sys.executable, Path(__file__).with_name("export.py"), *wanted, "--models-dir", self.folder]
            if subprocess.run(command, stdout=sys.stderr).returncode:
                sys.exit(f"could not export {model}; is requirements.txt installed, and its environment active?")
        return path

    def fail(self, what):
        """A failure is noted, and the run goes on."""
        self.failures.append(what)
        print(f"failed: {what}", file=sys.stderr)

    @contextmanager
    def attempt(self, what):
        try:
            yield
        except Failed:
            self.fail(what)

    def alternate(self, label, turns):
        """What each named function gave in each round, or None for one that failed. The order reverses each round."""
        results = {name: [] for name in turns}
        for round_number in range(self.rounds):
            for name in list(turns)[:: -1 if round_number % 2 else 1]:
                if (earlier := results[name]) is not None:
                    results[name] = None
                    with self.attempt(f"{name} on {label}"):
                        results[name] = [*earlier, turns[name]()]
        return results

    def race(self, model, entries, threads):
        """As `alternate`, for the steps of jobs. A job's first step prepares it, and is left out."""
        label, workers = f"{model}, threads={threads}", {}
        keys = {entry.contestant.name: (entry.contestant.name, entry.contestant.runtime, threads) for entry in entries}
        for entry in entries:
            name = entry.contestant.name
            worker = self._workers.pop(keys[name], None) or Worker(entry.contestant.runtime, threads)
            with self.attempt(f"{name} on {label}"):
                worker.start(entry.job, *entry.arguments)
                workers[name] = worker
        results = self.alternate(label, {name: worker.step for name, worker in workers.items()})
        self._workers.update({keys[name]: workers[name] for name in workers if results[name]})
        return {name: results.get(name) for name in keys}
