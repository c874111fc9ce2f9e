"""Calls side by side on one module, and clones."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pte
from tests.builder import MethodBuilder, program_bytes
from tests.cases import read_case
from tests.runtime.programs import doubling, floats, load, loaded
from tests.runtime.test_limits import FOREVER, looping, repeatedly
from tests.runtime.test_memory import layers

X = floats(2, 3)


class Meeting:
    """An addition that waits until so many calls are inside it, and counts the most that ever were."""

    def __init__(self, size):
        self.barrier, self.lock, self.inside, self.most = threading.Barrier(size), threading.Lock(), 0, 0

    def __call__(self, x, y, alpha):
        with self.lock:
            self.inside += 1
            self.most = max(self.most, self.inside)
        self.barrier.wait(60)
        with self.lock:
            self.inside -= 1
        return x + y


def test_exactly_as_many_calls_run_at_once_as_were_asked_for(backend):
    meeting = Meeting(3)
    model = load(doubling(), backend=backend, concurrency=3, operators={"aten::add.out": meeting})
    inputs = [floats(2, 3, seed=seed) for seed in range(3)]
    with ThreadPoolExecutor(8) as pool:
        for (got,), x in zip(pool.map(model, inputs * 8), inputs * 8):
            np.testing.assert_array_equal(got, 2 * x)
    assert meeting.most == 3


def test_a_long_call_holds_up_no_other(backend):
    entered, opened = threading.Event(), threading.Event()

    def add(x, y, alpha):
        if not x.any():
            entered.set()
            opened.wait(120)
        return x + y

    model = load(doubling(), backend=backend, concurrency=2, operators={"aten::add.out": add})
    with ThreadPoolExecutor(5) as pool:
        pool.submit(model, 0 * X)
        entered.wait(60)
        try:
            assert len(list(pool.map(model, [X] * 100, timeout=60))) == 100
        finally:
            opened.set()


@pytest.mark.parametrize("name", ["dynamic-sequence", "several-methods", "unplanned", "map"])
def test_each_caller_gets_its_own_results(name, backend):
    model, case = loaded(name, backend, concurrency=3, threads=2)
    with ThreadPoolExecutor(5) as pool:
        results = pool.map(lambda call: model.execute(call.method, *call.inputs), case.calls * 20)
        for outputs, call in zip(results, case.calls * 20):
            case.check(outputs, call)


def test_a_method_with_state_still_takes_turns(backend):
    model, _ = loaded("state-named", backend, concurrency=4)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model, np.ones((200, 3), np.float32)))
    assert model.state["total"].tolist() == [201, 202, 203]


def test_cancel_stops_every_call_and_a_timeout_only_its_own(backend):
    model = load(looping(), backend=backend, concurrency=2)
    with ThreadPoolExecutor(2) as pool:
        endless = [pool.submit(model, *FOREVER)]
        with pytest.raises(pte.TimedOut):
            model(*FOREVER, timeout=0.02)
        assert not endless[0].done()
        endless.append(pool.submit(model, *FOREVER))
        with repeatedly(model.cancel):
            assert all("cancelled" in str(call.exception(60)) for call in endless)


def test_each_lane_takes_memory_and_the_weights_are_counted_once(backend):
    data = program_bytes(layers(2))
    needs = pte.Program.load(data).memory_requirements(backend=backend)
    total = needs.total + 2 * (needs.total - needs.weights)
    pte.load(data, backend=backend, concurrency=3, max_memory=total)
    with pytest.raises(pte.MemoryAllocationFailed, match="1 more than max_memory"):
        pte.load(data, backend=backend, concurrency=3, max_memory=total - 1)


@pytest.mark.parametrize("value", [0, -1, 1.5, None, True, 10**9])
def test_a_senseless_concurrency_is_named(value):
    with pytest.raises(pte.InvalidArgument, match=r"concurrency must be (a positive integer|at most 1,024)"):
        load(doubling(), concurrency=value)


def test_a_pickle_keeps_the_concurrency():
    copy = pickle.loads(pickle.dumps(load(doubling(), concurrency=3)))
    assert len(copy._lanes) == 3


@pytest.mark.parametrize("name", ["state-named", "state-unnamed", "state-shared", "state-shared-unnamed", "kv-cache"])
def test_a_clone_goes_on_from_the_same_state_by_itself(name, backend):
    model, case = loaded(name, backend)
    first, *rest = case.calls
    model.execute(first.method, *first.inputs)
    clone = model.clone()
    for each in (clone, model):
        for call in rest:
            case.check(each.execute(call.method, *call.inputs), call)
    clone.reset()
    case.run(clone)


def test_a_clone_compiles_and_packs_nothing(backend, monkeypatch):
    model, x = load(layers(2), layers(1, "other"), backend=backend), floats(5, 256)
    expected = model(x)[0], model.execute("other", x)[0]
    for name in ("pte.compiler.compile_method", "pte.graph.constant.Constant.elements"):
        monkeypatch.setattr(name, None)
    clone = model.clone()
    np.testing.assert_array_equal((clone(x)[0], clone.execute("other", x)[0]), expected)


@pytest.mark.parametrize("closed", [0, 1])
def test_a_clone_and_its_original_close_by_themselves(closed, backend):
    case = read_case("several-methods")
    models = [model := pte.load(case.path, backend=backend), model.clone()]
    models.pop(closed).close()
    case.run(models[0])
    models[0].close()
    with pytest.raises(pte.InvalidState, match="is closed"):
        model.clone()


def test_a_clone_has_state_of_the_size_that_the_original_had_come_to(backend):
    b = MethodBuilder()
    x, last = b.input("float32", (4,), dynamic=True), b.state(np.ones(4, np.float32), name="last", dynamic=True)
    b.output(b.call("aten::neg.out", last, out=b.tensor("float32", (4,), dynamic=True)))
    b.move(x, last)
    model = load(b, backend=backend)
    model(np.float32([5, 6]))
    assert model.clone().state_dict()["last"].tolist() == [5, 6]
    model.reset()
    assert model(np.float32([7]))[0].tolist() == [-1] * 4
