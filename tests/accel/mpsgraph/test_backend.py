"""Exported models on the device, and what a caller sees when it fails."""

from functools import cache

import pytest

import pte
from pte.accel.delegation import offer
from tests.accel.tracing import Net
from tests.cases import PROGRAMS, read_case

PAYLOADS = PROGRAMS.parent / "payloads"
WHOLE = [f"{name}-{form}" for name in ("classifier", "encoder") for form in ("portable", "xnnpack", "mps")]
MIXED = [f"{name}-{form}" for name in ("convolutions", "elementwise", "pools", "shapes") for form in ("xnnpack", "mps")]


@cache
def case_of(name):
    return read_case(PAYLOADS / f"{name}.pte")


@pytest.fixture
def case(monkeypatch, fast_device):
    """A model that "auto" takes for large, on a device that is faster than the CPU."""
    monkeypatch.setattr(offer, "MIN_MULTIPLY_ADDS", 1)
    return case_of("classifier-portable")


@pytest.mark.parametrize("name", [*WHOLE, *MIXED, "channels-last", "classifier-half", "classifier-int8"])
def test_a_model_matches_its_case_and_leaks_nothing(standin, name):
    case, before = case_of(name), len(standin.live)
    model = pte.load(case.path, backend="mpsgraph")
    case.run(model)
    steps = model.explain()
    model.close()
    assert len(standin.live) == before
    assert "mpsgraph" in {step.backend for step in steps}
    if name in WHOLE:
        assert {step.backend for step in steps if step.multiply_adds} == {"mpsgraph"}


def assert_on_the_cpu(case, reason):
    with pte.load(case.path) as model:
        case.run(model)
        assert "mpsgraph" not in {step.backend for step in model.explain()}
        assert reason is None or any(reason in (step.reason or "") for step in model.explain()), model.explain()


def assert_an_error_when_named(case, reason):
    with pytest.raises(pte.Error, match=reason), pte.load(case.path, backend="mpsgraph") as model:
        case.run(model)


def test_auto_uses_the_device(case):
    with pte.load(case.path) as model:
        case.run(model)
        assert "mpsgraph" in {step.backend for step in model.explain()}


def test_without_the_library_nothing_changes(case, monkeypatch, tmp_path):
    monkeypatch.setenv("PTE_MPSGRAPH_LIBRARY", str(tmp_path / "absent.so"))
    assert_on_the_cpu(case, None)
    assert_an_error_when_named(case, "its library does not load")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("macos=12.3", "has no setWaitForCompilationCompletion:"),
        ("no-device", "no Metal device"),
        ("compile", "could not compile"),
        ("dead", "the device failed: the GPU was removed"),
        ("wrong", "its self-test gave a wrong result"),
        ("abort", "its self-test ended with signal 6"),
    ],
)
def test_a_fault_that_the_self_test_meets(case, library, monkeypatch, tmp_path, fault, reason):
    # A verdict is kept for each path.
    (tmp_path / library.name).symlink_to(library)
    monkeypatch.setenv("PTE_MPSGRAPH_LIBRARY", str(tmp_path / library.name))
    monkeypatch.setenv("PTE_STANDIN_FAULTS", fault)
    assert_on_the_cpu(case, reason)
    assert_an_error_when_named(case, reason)


@pytest.mark.parametrize(("fault", "reason"), [("compile", "could not compile"), ("dead", "the GPU was removed")])
def test_a_fault_after_the_self_test(case, standin, monkeypatch, fault, reason):
    assert "mpsgraph" in pte.available_backends()
    monkeypatch.setenv("PTE_STANDIN_FAULTS", fault)
    before = len(standin.live)
    assert_on_the_cpu(case, reason)
    assert_an_error_when_named(case, reason)
    assert len(standin.live) == before


def test_an_operation_that_the_system_lacks_stays_on_the_cpu(monkeypatch):
    assert "mpsgraph" in pte.available_backends()
    monkeypatch.setenv("PTE_STANDIN_FAULTS", "macos=13")
    net, unit = Net(), [1, 1, 1]
    volume = net.call(
        "convolution", net.input([1, 1, 2, 2, 2]), net.weight(*unit, 2, 2), None, unit, unit, unit, False, [0], 1
    )
    with pte.load(net.program(net.call("tanh", volume)), backend="mpsgraph") as model:
        first, last = model.explain()
    assert "no MPSGraphConvolution3DOpDescriptor" in first.reason
    assert last.backend == "mpsgraph"
