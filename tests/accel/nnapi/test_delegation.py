"""Whole models on NNAPI: which regions it gets, and what happens when it fails."""

import shutil

import numpy as np
import pytest

import pte
from pte.accel.delegation.offer import MIN_MULTIPLY_ADDS
from pte.accel.nnapi import Operation
from pte.kernels import native
from tests.accel.forking import forks, in_a_child
from tests.accel.nnapi.comparison import check
from tests.accel.tracing import Net, assert_close
from tests.cases import PROGRAMS, read_case

pytestmark = pytest.mark.usefixtures("fast_device")

PAYLOADS = PROGRAMS.parent / "payloads"
MODELS = [
    *(PROGRAMS / f"{name}.pte" for name in ("cnn", "cnn-xnnpack", "encoder", "channels-last", "unplanned")),
    *(
        PAYLOADS / f"{name}-{form}.pte"
        for name in ("classifier", "convolutions", "encoder")
        for form in ("xnnpack", "mps")
    ),
    *(
        PAYLOADS / f"{name}.pte"
        for name in ("classifier-int8", "convolutions-int8-channel", "convolutions-int8-tensor")
    ),
]
WIDTH = 256
ROWS = MIN_MULTIPLY_ADDS // WIDTH**2 + 1


def layer(rows=ROWS, stateful=False):
    """A program that is just large enough to delegate, an input, and the right result."""
    net = Net()
    weight, x = net.weight(WIDTH, WIDTH), net.input([rows, WIDTH])
    source = net.state(np.zeros((rows, WIDTH), np.float32)) if stateful else x
    if stateful:
        net.write("aten::copy_", source, x, False)
    y = net.call("_log_softmax", net.call("linear", source, weight, None), 1, False)
    return net.program(y), x.example, run_on_reference(net.program(y), x.example)


def run_on_reference(program, input):
    return pte.load(program, backend="reference")(input)[0]


def run_automatically(program, input, expected):
    """The backends that ran it, and their reasons."""
    with pte.load(program) as model:
        for _ in range(2):
            assert_close(model(input)[0], expected, 1e-5)
        steps = model.explain()
    return {step.backend for step in steps}, " ".join(step.reason or "" for step in steps)


@pytest.fixture(scope="module")
def large():
    return layer()


@pytest.fixture
def untested(stand_in, monkeypatch, tmp_path):
    """A library that the self-test has not seen."""
    monkeypatch.setenv("PTE_NNAPI_LIBRARY", str(shutil.copy(stand_in.path, tmp_path)))


@pytest.fixture
def trusted():
    assert "nnapi" in pte.available_backends()


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_exported_models_match_and_leave_nothing_behind(stand_in, path):
    case = read_case(path)
    with pte.load(path, backend="nnapi") as model:
        case.run(model)
        steps = model.explain()
        assert stand_in.live_objects
    assert stand_in.live_objects == 0
    delegated = [step for step in steps if step.backend == "nnapi"]
    assert delegated
    assert sum(step.multiply_adds for step in delegated) == sum(step.multiply_adds for step in steps)


@pytest.mark.parametrize("name", ["cond", "cond-nested", "map", "scan", "kv-cache", "state-shared", "dynamic-batch"])
def test_control_flow_and_state_work_around_the_device(name):
    case = read_case(name)
    with pte.load(case.path, backend="nnapi") as model:
        case.run(model)


@pytest.mark.usefixtures("trusted")
def test_a_device_without_transposes_keeps_no_region_that_needs_one(monkeypatch):
    monkeypatch.setenv("STAND_IN_UNSUPPORTED", str(Operation.TRANSPOSE.value))
    net = Net()
    x = net.call("neg", net.input([1, 3, 5, 5]))
    for _ in range(3):
        x = net.call("tanh", net.call("avg_pool2d", x, [2, 2], [1, 1], [0, 0], False, True, None))
    check(net, x, refusal="does not support this TRANSPOSE")


def test_auto_keeps_a_region_that_agrees_and_is_faster(large, stand_in):
    program, input, _ = large
    with pte.load(program) as model:
        assert [step.reason for step in model.explain()] == ["nnapi: the first call will try it"] * 2
        model(input)
        stand_in.take_runs()
        assert_close(model(2 * input)[0], run_on_reference(program, 2 * input), 1e-5)
        assert stand_in.take_runs()["FULLY_CONNECTED"] == 1
        (step,) = model.explain()
    assert step.backend == "nnapi"
    assert step.reason == "nnapi: it agrees with the CPU, and is faster: 1 ms against the CPU's 2"


@pytest.mark.parametrize("milliseconds", [1.9, 50])
def test_auto_drops_a_device_that_is_not_clearly_faster(large, stand_in, fast_device, milliseconds):
    fast_device["device"] = milliseconds / 1e3
    program, input, expected = large
    with pte.load(program) as model:
        assert_close(model(input)[0], expected, 1e-5)
        assert stand_in.take_runs() and not stand_in.live_objects
        assert_close(model(input)[0], expected, 1e-5)
        assert not stand_in.take_runs()
        steps = model.explain()
    assert {step.backend for step in steps} == {"native" if native.status().available else "reference"}
    assert f"is not clearly faster: {milliseconds} ms against the CPU's 2" in steps[0].reason


@pytest.mark.usefixtures("trusted")
def test_auto_drops_a_device_that_passed_its_self_test_and_is_wrong(monkeypatch, large):
    monkeypatch.setenv("STAND_IN_FAULT", "wrong-result")
    backends, reasons = run_automatically(*large)
    assert "nnapi" not in backends
    assert "its first result differs from the CPU's" in reasons


@pytest.mark.usefixtures("trusted")
def test_a_region_moves_to_the_cpu_when_its_device_dies_later(monkeypatch, large):
    program, input, _ = large
    with pte.load(program) as model:
        model(input)
        monkeypatch.setenv("STAND_IN_FAULT", "dead-device")
        assert_close(model(-input)[0], run_on_reference(program, -input), 1e-5)
        assert "DEAD_OBJECT" in model.explain()[0].reason


@pytest.mark.parametrize("milliseconds", [1, 50])
def test_a_tracer_sees_the_steps_that_explain_lists_and_not_the_trial(large, fast_device, milliseconds):
    fast_device["device"] = milliseconds / 1e3
    tracer = pte.EventTracer()
    with pte.load(large[0], event_tracer=tracer) as model:
        model(large[1])
        assert [(event.index, event.step) for event in tracer.events] == list(enumerate(model.explain()))


@forks
def test_a_region_on_the_device_moves_to_the_cpu_in_a_child_of_fork(large, stand_in):
    program, input, expected = large

    def check():
        stand_in.take_runs()
        assert_close(model(input)[0], expected, 1e-5)
        assert "fork" in model.explain()[0].reason and not stand_in.take_runs()

    with pte.load(program, threads=1) as model:
        model(input)
        assert model.explain()[0].backend == "nnapi"
        in_a_child(check)


def test_with_a_cache_auto_means_the_cpu_and_a_named_delegate_still_runs(large, stand_in, tmp_path):
    program, input, expected = large
    for backend, is_delegated in (("auto", False), ("nnapi", True)):
        with pte.load(program, backend=backend, cache=tmp_path) as model:
            assert_close(model(input)[0], expected, 1e-5)
        assert bool(stand_in.take_runs()) == is_delegated


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"rows": ROWS - 1}, "too little work"),
        ({"rows": Net.varying(ROWS)}, "only at run time"),
        ({"stateful": True}, "state"),
    ],
    ids=["small", "dynamic", "stateful"],
)
def test_auto_leaves_the_rest_on_the_cpu(options, reason):
    backends, reasons = run_automatically(*layer(**options))
    assert "nnapi" not in backends
    assert reason in reasons


@pytest.mark.usefixtures("untested")
def test_the_reference_device_runs_only_when_named(monkeypatch, large):
    monkeypatch.setenv("STAND_IN_FAULT", "reference-only")
    backends, reasons = run_automatically(*large)
    assert "nnapi" not in backends
    assert "no accelerator" in reasons
    net = Net()
    check(net, net.call("neg", net.input([3])))


def test_no_library(monkeypatch, tmp_path, large):
    monkeypatch.setenv("PTE_NNAPI_LIBRARY", str(tmp_path / "absent.so"))
    assert "nnapi" not in run_automatically(*large)[0]
    with pytest.raises(pte.NotSupported, match="library does not load"):
        pte.load(large[0], backend="nnapi")


@pytest.mark.usefixtures("untested")
@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("STAND_IN_LEVEL", "28", "older than feature level 3"),
        ("STAND_IN_FAULT", "failed-compilation", "Compilation_finish failed with OP_FAILED"),
        ("STAND_IN_FAULT", "dead-device", "DEAD_OBJECT"),
        ("STAND_IN_FAULT", "wrong-result", "wrong result"),
        ("STAND_IN_FAULT", "abort", "signal 6"),
    ],
)
def test_a_fault_that_the_self_test_meets(monkeypatch, tmp_path, large, variable, value, reason):
    monkeypatch.chdir(tmp_path)  # For a core dump.
    monkeypatch.setenv(variable, value)
    backends, reasons = run_automatically(*large)
    assert "nnapi" not in backends
    assert reason in reasons
    with pytest.raises(pte.NotSupported, match=reason):
        pte.load(large[0], backend="nnapi")


@pytest.mark.usefixtures("trusted")
@pytest.mark.parametrize(("fault", "reason"), [("failed-compilation", "OP_FAILED"), ("dead-device", "DEAD_OBJECT")])
def test_a_fault_after_the_self_test(monkeypatch, stand_in, large, fault, reason):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    backends, reasons = run_automatically(*large)
    assert "nnapi" not in backends
    assert reason in reasons
    with pytest.raises(pte.Error, match=f"nnapi: .*{reason}"), pte.load(large[0], backend="nnapi") as model:
        model(large[1])
    assert stand_in.live_objects == 0


@pytest.mark.usefixtures("trusted")
def test_a_device_keeps_what_its_level_has(monkeypatch):
    monkeypatch.setenv("STAND_IN_LEVEL", "31")
    case = read_case("encoder")
    with pte.load(case.path, backend="nnapi") as model:
        case.run(model)
        steps = model.explain()
    assert any(step.backend == "nnapi" and step.multiply_adds for step in steps)
    assert any("BATCH_MATMUL needs feature level 6" in (step.reason or "") for step in steps)
