"""A child of `fork` gets right answers, whatever its parent's threads were doing."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pte
from tests.runtime.lines import failures_of_forks, named, passes_in_a_child
from tests.runtime.programs import loaded
from tests.runtime.scenarios import SCENARIOS, Load, is_worth_stopping

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def in_a_new_process(function, *arguments):
    """Its forks are several times cheaper than those of a process that has run many tests."""
    script = f"import sys, {__name__} as tests; tests.{function.__name__}(*sys.argv[1:])"
    command = [sys.executable, "-W", "ignore", "-c", script, *map(str, arguments)]
    subprocess.run(command, cwd=Path(pte.__file__).parents[1], check=True)


@pytest.mark.parametrize("name", ["cnn", "state-named"])
def test_a_forked_child_runs_on_its_own_copy(name, backend):
    # qemu-user 7.2 aborts when the child of a threaded process starts a thread.
    model, case = loaded(name, backend, threads=1 if "PTE_TEST_QEMU" in os.environ else 2)
    case.run(model)
    model.reset()
    assert passes_in_a_child(lambda: case.run(model))
    case.run(model)


def fork_at_each_line(path, backend):
    total = 0
    for scenario in (scenario for scenario, its_backend in SCENARIOS if its_backend == backend):
        scenario(path, backend).act()
        case = scenario(path, backend)

        def chosen(frame, scenario=scenario):
            return is_worth_stopping(scenario, backend, named((frame.f_code, frame.f_lineno)))

        forks, failed = failures_of_forks(case.act, case.check_all, chosen)
        assert not failed, (scenario.__name__, failed)
        total += forks
    assert total > 100


@pytest.mark.parametrize("backend", ["reference", "native"], indirect=True)
def test_a_fork_at_each_line(backend, scenario_file):
    in_a_new_process(fork_at_each_line, scenario_file, backend)


def fork_in_what_a_process_does_once(path):
    def does_once(frame):
        if frame.f_code in seen or frame.f_back.f_code.co_name not in ("_call_with_frames_removed", "__get__"):
            return False
        seen.add(frame.f_code)
        return os.environ.get("PTE_TEST_EVERY_LINE") or len(seen) % 8 == 1

    seen, case = set(), Load(path, "auto")
    forks, failed = failures_of_forks(case.act, case.check_all, does_once)
    assert forks > 10 and not failed, (forks, failed)


def test_a_fork_in_each_import_and_each_cached_property_of_the_first_load(scenario_file):
    in_a_new_process(fork_in_what_a_process_does_once, scenario_file)


def test_processes_that_share_a_file_loader_each_read_their_own_bytes(tmp_path):
    words = np.arange(1 << 16, dtype=np.uint32)
    (tmp_path / "words").write_bytes(words.tobytes())
    loader = pte.FileDataLoader(tmp_path / "words")

    def read(seed):
        for start in np.random.default_rng(seed).integers(0, len(words) - 4, 20_000).tolist():
            assert loader.load(4 * start, 16) == words[start : start + 4].tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda seed: passes_in_a_child(lambda: read(seed)), range(4)))
