"""`pte verify`."""

import math

import numpy as np
import pytest

from pte.accel.cpu import epilogue
from pte.graph.tolerance import difference
from tests.builder import program_bytes
from tests.cases import PROGRAMS
from tests.runtime.test_tracing import layer
from tests.tools.test_run import write_echo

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


def test_without_expected_outputs_it_says_what_was_compared(command):
    assert "Only two of pte's backends were compared" in command("verify", "add.pte").out
    assert "Only two" not in command("verify", str(BUNDLE)).out


@pytest.mark.parametrize("argument", ["sum.npy", "sum.npz", "two.npz:sum"])
def test_expected_outputs_that_agree_pass(command, argument):
    total = np.float64([[1, 2, 3], [4, 5, 6]])
    np.save("sum.npy", total)
    np.savez("sum.npz", logits=total)
    np.savez("two.npz", other=-total, sum=total)
    result = command("verify", "add.pte", "ones.npy", "--expected", argument)
    assert (result.status, result.out.splitlines()[-1]) == (0, "passed")
    assert f"against {argument}\nout_0: within the tolerance of 0.001, off by 0\n" in result.out
    assert "Only two" not in result.out


def test_an_export_that_both_backends_run_alike_can_differ_from_its_source(command):
    np.savez("sum.npz", np.float32([[1, 2, 3], [4, 5, 8]]))
    result = command("verify", "add.pte", "ones.npy", "--expected", "sum.npz")
    assert (result.status, result.out.splitlines()[-1]) == (1, "FAILED")
    assert "out_0: PAST the tolerance of 0.001, off by 0.25" in result.out
    assert "The two backends agree" in result.out
    assert command("verify", "add.pte", "ones.npy", "--expected", "sum.npz", "--tolerance", "0.3").status == 0
    assert "input 0 was not given, so it is random" in command("verify", "add.pte", "--expected", "sum.npz").out


def test_a_wrong_kernel_is_named_when_expected_outputs_differ(command, folder, monkeypatch, engine):
    (folder / "layer.pte").write_bytes(program_bytes(layer()))
    assert command("run", "layer.pte", "--random", "--backend", "reference", "-o", "out.npz").status == 0
    assert command("verify", "layer.pte", "--expected", "out.npz").status == 0
    right = epilogue.absorb_clamp
    monkeypatch.setattr(epilogue, "absorb_clamp", lambda builder: (right(builder)[0], 0.1))
    result = command("verify", "layer.pte", "--expected", "out.npz")
    assert result.status == 1
    assert "They first part at step 0: mm + relu" in result.out


@pytest.mark.parametrize(
    ("arrays", "status", "words"),
    [
        ({"a": [1, 2], "b": 0.5}, 0, "out_2: within"),
        ({"out_2": 0.5, "out_0": np.int32([1, 2])}, 0, "out_0: within"),
        ({"out_2": 0.5}, 0, "out_0: not compared"),
        ({"out_0": np.uint8([1, 3])}, 1, "out_0: differs"),
        ({"out_0": np.int64([[1, 2]])}, 1, "out_0: is int64 [2], but int64 [1, 2] was expected"),
        ({"out_0": [1.0, 2.0]}, 1, "out_0: is int64 [2], but float64 [2] was expected"),
        ({"out_2": np.nan}, 1, "out_2: differs"),
    ],
)
def test_expected_arrays_go_to_the_outputs_by_name_or_in_order(command, arrays, status, words):
    write_echo(("int64", (2,)), None, 0.5)
    np.savez("expected.npz", **arrays)
    result = command("verify", "echo.pte", "[1,2]", "--expected", "expected.npz", "--tolerance", "0.2")
    assert (result.status, words in result.out) == (status, True)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({}, "has no arrays"),
        ({"a": 1}, "has 1 array (a), but the outputs are out_0, out_1"),
        ({"out_1": 2, "out_2": 1}, "has 2 arrays (out_1, out_2)"),
        ({"a": 1, "b": "two"}, "its array 'b' holds"),
    ],
)
def test_expected_arrays_that_fit_no_outputs_are_refused(command, arrays, words):
    write_echo(1, 2)
    np.savez("expected.npz", **arrays)
    command("verify", "echo.pte", "--expected", "expected.npz").assert_fails("InvalidArgument", words)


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
