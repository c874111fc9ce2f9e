"""Ctrl-C at every line of a load, a call and a close leaves the model right, or cleanly closed."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest

import pte
from pte.kernels.allowance import running
from tests.builder import program_bytes
from tests.runtime.lines import interrupted, lines_of, named
from tests.runtime.programs import doubling, floats
from tests.runtime.scenarios import SCENARIOS, is_worth_stopping

# An interrupt that lands in a generator as it is collected is reported, and not raised.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.mark.parametrize(("scenario", "backend"), SCENARIOS, indirect=["backend"])
def test_an_interrupt_at_each_line(scenario, backend, scenario_file):
    scenario(scenario_file, backend).act()
    counts = lines_of(scenario(scenario_file, backend).act)
    stops = [(line, 1) for line in counts if is_worth_stopping(scenario, backend, named(line))]
    stops += [(line, counts[line]) for line, _ in stops if counts[line] > 1 and named(line).startswith("runtime")]
    reached = 0
    # The check is another thread's, since a lock that this one has kept would not stop this one.
    other_thread = ThreadPoolExecutor(1)
    for line, visit in stops:
        case = scenario(scenario_file, backend)
        reached += interrupted(case.act, line, visit)
        try:
            other_thread.submit(case.check_all).result(60)
        except Exception as error:
            gc.enable()
            raise AssertionError(f"after an interrupt at {named(line)}, visit {visit}") from error
    other_thread.shutdown()
    assert len(counts) > 10 and reached >= 0.9 * len(stops)


def test_an_interrupted_kernel_does_not_leave_its_limits_to_later_loads():
    """A load folds constants under the limits of the kernel that is running, and these may since be cancelled."""
    model, x = pte.load(program_bytes(doubling()), backend="reference"), floats(2, 3)
    for line, count in lines_of(lambda: model(x)).items():
        if named(line).startswith("kernels/invoke.py"):
            for visit in range(1, count + 1):
                interrupted(lambda: model(x), line, visit)
                assert running.get()[2] is None, named(line)
