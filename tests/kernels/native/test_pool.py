"""The thread pool: sharing work, several callers, `fork`, and sleep."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pte
from tests.accel.tracing import Net, needs_engine

pytestmark = needs_engine

TASKS = Path("/proc/self/task")
# Only so that a deadlock fails the test.
PATIENCE_SECONDS = 60

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="threads are counted through /proc")
starts_threads_in_a_child = pytest.mark.skipif(
    "PTE_TEST_QEMU" in os.environ, reason="qemu-user 7.2 aborts when the child of a threaded process starts a thread"
)
forks_with_threads = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Layer:
    """A product that is worth sharing. Its numbers are small integers, so any order of sums is exact."""

    def __init__(self, threads):
        net = Net()
        weight = net.elements([128, 96], "int32", within=(-4, 5))
        program = net.program(net.call("mm", net.input([64, 128]), net.constant(weight.astype(np.float32))))
        self.model = pte.load(program, backend="native", threads=threads)
        self.input = net.elements([64, 128], "int32", within=(-4, 5))
        self.product = self.input @ weight

    def check(self, calls=1):
        for factor in range(1, calls + 1):
            (result,) = self.model((self.input * factor).astype(np.float32))
            assert np.array_equal(result, self.product * factor)


def in_child(function):
    child = multiprocessing.get_context("fork").Process(target=function, daemon=True)
    child.start()
    child.join(PATIENCE_SECONDS)
    child.kill()
    assert child.exitcode == 0


def threads_started_by(function):
    """An emulator has threads of its own, so even a forked child may start with several."""
    before = set(TASKS.iterdir())
    function()
    return set(TASKS.iterdir()) - before


@pytest.mark.parametrize("threads", [1, 2, 5, 9])
def test_any_number_of_threads_gives_the_same_result(threads):
    Layer(threads).check(calls=30)


def test_callers_on_several_threads_share_the_pool():
    shared = Layer(3)
    layers = [Layer(2), Layer(4), Layer(1), shared, shared]
    with ThreadPoolExecutor(len(layers)) as callers:
        list(callers.map(lambda layer: layer.check(calls=100), layers, timeout=PATIENCE_SECONDS))


@needs_linux
@forks_with_threads
@pytest.mark.parametrize("threads", [1, pytest.param(3, marks=starts_threads_in_a_child)])
def test_a_child_starts_workers_of_its_own(threads):
    layer = Layer(threads)
    layer.check()

    def child():
        assert len(threads_started_by(lambda: layer.check(calls=5))) == threads - 1

    in_child(child)
    layer.check()


@needs_linux
@forks_with_threads
@starts_threads_in_a_child
def test_a_fork_during_another_threads_call_leaves_the_child_a_pool():
    busy, layer, stop = Layer(3), Layer(3), []

    def keep_calling():
        while not stop:
            busy.check()

    def child():
        assert len(threads_started_by(layer.check)) == 2

    with ThreadPoolExecutor(1) as callers:
        calling = callers.submit(keep_calling)
        try:
            for _ in range(5):
                in_child(child)
        finally:
            stop.append(True)
        calling.result()


@needs_linux
@forks_with_threads
@starts_threads_in_a_child
def test_idle_workers_fall_asleep():
    layer = Layer(3)

    def child():
        workers = threads_started_by(layer.check)
        assert len(workers) == 2
        for _ in range(2):
            while not all("State:\tS" in (task / "status").read_text() for task in workers):
                time.sleep(0.01)
            assert not threads_started_by(layer.check)

    in_child(child)


def test_no_scratch_is_set_aside_for_more_threads_than_the_pool_can_have():
    assert [step.backend for step in Layer(2**40).model.explain()] == ["native"]
