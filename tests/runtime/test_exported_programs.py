"""Every exported program gives what PyTorch gave."""

import numpy as np
import pytest

import pte
from tests.cases import PROGRAMS, case_names, read_case
from tests.runtime.programs import loaded

# Those that need an element type, an operator or a loop counter that the engine may leave to NumPy.
MAY_FALL_BACK = {
    *("bfloat16", "half", "custom-operator", "custom-mutating-operator", "data-dependent-shape"),
    *("cond-dynamic", "map", "scan", "mutated-input", "delta-rule-1-6", "experts-1-6"),
}


def steps_of(model):
    return [step for name in model.method_names for step in model.explain(name)]


@pytest.mark.parametrize("name", case_names())
def test_a_program_matches_pytorch_and_does_so_again_after_a_reset(name, backend):
    model, case = loaded(name, backend)
    case.run(model)
    model.reset()
    case.run(model)


@pytest.mark.parametrize("name", case_names())
def test_no_program_drops_whole_to_the_interpreter(name, no_engine):
    model, _ = loaded(name, "auto")
    assert {step.reason for step in steps_of(model)} == {"there is no native engine: the test took it away"}


@pytest.mark.parametrize("name", sorted(set(case_names()) - MAY_FALL_BACK))
def test_a_float_program_runs_wholly_on_the_engine(name, engine):
    model, _ = loaded(name, "auto")
    assert {(step.backend, step.reason) for step in steps_of(model)} == {("native", None)}


def test_a_step_that_falls_back_says_why_and_the_others_stay_native(engine):
    model, _ = loaded("custom-operator", "auto")
    assert [step.backend for step in model.explain()] == ["native", "reference", "native"]
    assert model.explain()[1].operators == ("example::scaled_add.out",)
    assert "custom operator" in model.explain()[1].reason


def test_the_reference_backend_runs_the_files_own_instructions():
    model, case = loaded("cnn", "reference")
    assert {operator for step in model.explain() for operator in step.operators} == set(case.operators)
    assert {(step.backend, step.reason) for step in model.explain()} == {("reference", None)}


@pytest.mark.parametrize(
    "source",
    [
        str,
        lambda path: path.read_bytes(),
        lambda path: bytearray(path.read_bytes()),
        lambda path: memoryview(b"\0" + path.read_bytes())[1:],
        lambda path: pte.BufferDataLoader(path.read_bytes()),
        pte.FileDataLoader,
        pte.MmapDataLoader,
    ],
    ids=["text", "bytes", "bytearray", "misaligned", "buffer-loader", "file-loader", "mmap-loader"],
)
def test_a_program_and_its_weights_load_from_any_source(source, backend):
    for case in map(read_case, ["cnn-xnnpack", "external-weights"]):
        case.run(pte.load(source(case.path), data=[*map(source, case.data)], backend=backend))


def test_a_bundled_program_runs_as_the_program_in_it(backend):
    read_case("bundled").run(pte.load(PROGRAMS / "bundled.bpte", backend=backend))


def test_constant_methods_give_python_values_and_arrays_of_the_callers_own(backend):
    model, _ = loaded("several-methods", backend)
    values = [model.execute(name) for name in ("width", "rate", "causal", "title", "stops")]
    assert repr(values) == "[[8], [0.25], [True], ['tiny'], [2, 7]]"
    model.execute("table")[0][...] = np.nan
    assert np.isfinite(model.execute("table")[0]).all()
