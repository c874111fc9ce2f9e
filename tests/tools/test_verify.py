"""`pte verify`."""

import math

import numpy as np
import pytest

from pte.accel.cpu import epilogue
from pte.tools.difference import difference
from tests.builder import program_bytes
from tests.cases import PROGRAMS
from tests.runtime.test_tracing import layer

BUNDLE = PROGRAMS / "bundled.bpte"


@pytest.mark.parametrize("name", ["cnn-xnnpack", "half", "mutated-input", "scalar-outputs", "kv-cache", "scan"])
def test_backends_that_agree_pass(command, name):
    result = command("verify", str(PROGRAMS / f"{name}.pte"))
    assert (result.status, result.out.splitlines()[-1]) == (0, "passed")


def test_a_wrong_kernel_is_named_and_not_the_steps_after_it(command, folder, monkeypatch, engine):
    right = epilogue.absorb_clamp
    monkeypatch.setattr(epilogue, "absorb_clamp", lambda builder: (right(builder)[0], 0.1))
    (folder / "layer.pte").write_bytes(program_bytes(layer()))
    result = command("verify", "layer.pte")
    assert (result.status, result.out.splitlines()[-1]) == (1, "FAILED")
    assert "They first part at step 0: mm + relu, on native\n  tensor 1:aten::relu.out" in result.out
    assert command("verify", "layer.pte", "--tolerance", "100").status == 0


def test_a_bundle_runs_its_own_cases(command):
    result = command("verify", str(BUNDLE))
    assert (result.status, result.out.count("within the tolerance")) == (0, 3)


def test_a_bundle_with_a_wrong_expectation_fails(command, folder):
    from pte.format.bundled import BundledProgram
    from pte.format.loaders import MmapDataLoader

    at = BundledProgram(MmapDataLoader(BUNDLE)).cases("forward")[1].expected_outputs[0].data.offset
    data = bytearray(BUNDLE.read_bytes())
    data[at : at + 4] = np.float32(1000).tobytes()
    (folder / "wrong.bpte").write_bytes(data)
    result = command("verify", "wrong.bpte")
    assert result.status == 1
    assert "forward, case 1: PAST" in result.out


def test_an_absent_delegate_is_an_error(command, monkeypatch):
    monkeypatch.setenv("PTE_NNAPI_LIBRARY", "no-such-library.so")
    command("verify", "add.pte", "--backend", "nnapi").assert_fails("NotSupported", "does not load")


@pytest.mark.parametrize(
    ("got", "expected", "error"),
    [
        ([1.0, 10.5], [1.0, 10.0], 0.05),
        ([np.nan, -np.inf, 2.0], [np.nan, -np.inf, 2.0], 0),
        ([np.nan], [1.0], math.inf),
        ([np.inf], [-np.inf], math.inf),
        ([1.0], [[1.0]], math.inf),
        ([3], [4], math.inf),
        (np.int8([127]), np.int8([-128]), 1),
    ],
)
def test_the_measure_of_a_difference(got, expected, error):
    assert difference(np.asarray(got), np.asarray(expected)) == pytest.approx(error)
