"""Limits on memory, instructions and time, and stopping a call. What is stopped would otherwise run for hours."""

import _thread
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import pte
from tests.builder import MethodBuilder, program_bytes
from tests.runtime.programs import doubling, execute, floats, load, loaded

# A signal handler that ran inside the callback that Hypothesis gives the collector would lose its exception.
pytestmark = pytest.mark.usefixtures("no_collector")

X = floats(2, 3)
IMAGE = np.zeros((1, 1, 3000, 3000), np.float32)


def looping():
    """Doubles its input, again and again unless its second input is false."""
    b = doubling()
    again = b.input("bool", (1,))
    done = b.jump_false(again)
    b.jump(0)
    b.land(done)
    return b


def long_pool():
    """One native step of 10^13 additions."""
    b = MethodBuilder()
    x, out = b.input("float32", IMAGE.shape), b.tensor("float32", (1, 1, 1501, 1501))
    b.output(b.call("aten::avg_pool2d.out", x, [1500, 1500], [1, 1], [0, 0], False, True, None, out=out))
    return b


FOREVER, ONCE = (X, np.array([True])), (X, np.array([False]))


@contextmanager
def repeatedly(action):
    """From another thread, since a request that comes before the call has begun stops nothing."""
    done = threading.Event()

    def repeat():
        while not done.wait(0.02):
            action()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(repeat)
        try:
            yield
        finally:
            done.set()


def test_a_loop_stops_at_max_instructions_and_the_count_starts_again(backend):
    model = load(looping(), backend=backend, max_instructions=100)
    with pytest.raises(pte.Interrupted, match="forward: the call needs more than max_instructions=100"):
        model(*FOREVER)
    for _ in range(200):
        np.testing.assert_array_equal(model(*ONCE)[0], 2 * X)


def test_every_backend_counts_the_files_instructions(backend):
    np.testing.assert_array_equal(load(looping(), backend=backend, max_instructions=2)(*ONCE)[0], 2 * X)
    with pytest.raises(pte.Interrupted):
        load(looping(), backend=backend, max_instructions=1)(*ONCE)
    with pytest.raises(pte.Interrupted):
        load(doubling(), backend=backend, max_instructions=0)(X)


@pytest.mark.parametrize("where", ["load", "call"])
def test_a_loop_stops_at_its_timeout(backend, where):
    options = {"timeout": 0.01}
    model = load(looping(), backend=backend, **(options if where == "load" else {}))
    with pytest.raises(TimeoutError, match=r"forward: the call took longer than timeout=0\.01 seconds") as caught:
        model(*FOREVER, **(options if where == "call" else {}))
    assert isinstance(caught.value, pte.TimedOut)
    np.testing.assert_array_equal(model(*ONCE, timeout=600)[0], 2 * X)


def test_a_calls_timeout_does_not_outlast_it(backend):
    model = load(looping(), backend=backend)
    with pytest.raises(pte.TimedOut):
        model(*FOREVER, timeout=1e-9)
    np.testing.assert_array_equal(model(*ONCE)[0], 2 * X)


def test_cancel_stops_a_loop_and_not_the_next_call(backend):
    model = load(looping(), backend=backend)
    with repeatedly(model.cancel), pytest.raises(pte.Interrupted, match="cancelled"):
        model(*FOREVER)
    model.cancel()
    np.testing.assert_array_equal(model(*ONCE)[0], 2 * X)


def test_the_explicit_layer_has_the_same_means(backend):
    method = pte.Program.load(program_bytes(looping())).load_method(backend=backend)
    with repeatedly(method.cancel), pytest.raises(pte.Interrupted, match="cancelled"):
        execute(method, *FOREVER)
    execution = method.start_execution()
    for index, value in enumerate(FOREVER):
        execution.set_input(value, index)
    with pytest.raises(pte.TimedOut):
        execution.execute(timeout=0.01)
    np.testing.assert_array_equal(execute(method, *ONCE)[0], 2 * X)


@pytest.mark.parametrize("threads", [1, 3])
def test_one_long_native_step_can_be_stopped(engine, threads):
    model = load(long_pool(), backend="native", threads=threads)
    assert {step.backend for step in model.explain()} == {"native"}
    with pytest.raises(pte.TimedOut):
        model(IMAGE, timeout=0.05)
    with repeatedly(model.cancel), pytest.raises(pte.Interrupted, match="cancelled"):
        model(IMAGE)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, _thread.interrupt_main).start()
        model(IMAGE)


@pytest.mark.parametrize(
    ("action", "words"), [(lambda model: model(IMAGE), "signal handler"), (pte.Module.close, "cancelled")]
)
def test_a_signal_handler_that_uses_the_model_ends_the_call(engine, action, words):
    model = load(long_pool(), backend="native", threads=2)
    previous = signal.signal(signal.SIGINT, lambda *_: model._first.limits.is_inside_step and action(model))
    try:
        with repeatedly(_thread.interrupt_main), pytest.raises(pte.InvalidState, match=words):
            model(IMAGE)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_max_memory_admits_exactly_what_a_method_needs(backend):
    _, case = loaded("cnn-xnnpack", backend)
    needed = pte.Program.load(case.path).memory_requirements(backend=backend).total
    case.run(pte.load(case.path, backend=backend, max_memory=needed))
    with pytest.raises(pte.MemoryAllocationFailed, match=f"1 more than max_memory={needed - 1:,}"):
        pte.load(case.path, backend=backend, max_memory=needed - 1)


def test_max_memory_refuses_before_anything_is_allocated(backend):
    data = program_bytes(doubling(sizes=(1 << 14, 1 << 14)))
    tracemalloc.start()
    try:
        with pytest.raises(pte.MemoryAllocationFailed, match="max_memory=1,000,000"):
            pte.load(data, backend=backend, max_memory=10**6)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_max_memory_covers_all_of_a_modules_methods(backend):
    model = load(doubling(sizes=(1000,)), doubling(sizes=(1000,), name="second"), backend=backend, max_memory=13_000)
    with pytest.raises(pte.MemoryAllocationFailed, match=r"second: .* max_memory"):
        model.execute("second", floats(1000))


def test_max_memory_covers_a_tensor_with_no_bound(backend):
    b = doubling(sizes=(1,), planned=False, dynamic=2)
    model = load(b, backend=backend, max_memory=10_000)
    for size in (2000, 10, 2000):
        np.testing.assert_array_equal(model(floats(size))[0], 2 * floats(size))
    with pytest.raises(pte.MemoryAllocationFailed, match="max_memory"):
        model(floats(3000))


@pytest.mark.parametrize(
    "options",
    [{"timeout": 0}, {"timeout": float("nan")}, {"timeout": "1"}, {"max_memory": -1}, {"max_instructions": 1.5}],
)
def test_a_senseless_limit_is_named(options):
    with pytest.raises(pte.InvalidArgument, match=f"{next(iter(options))} must be"):
        load(doubling(), **options)
