"""`pte run`."""

import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest

from tests.builder import MethodBuilder, program_bytes
from tests.format.samples import WEIGHT, add_weight

SUM = "out_0: float32 [2, 3] = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]\n"


def write_echo(*inputs, **options):
    """`echo.pte` returns its inputs: each is a (dtype, sizes) or a traced scalar."""
    b = MethodBuilder(**options)
    b.output(*(b.input(*given) if isinstance(given, tuple) else b.scalar_input(given) for given in inputs))
    Path("echo.pte").write_bytes(program_bytes(b))


def test_a_small_output_is_printed_whole(command):
    assert command("run", "add.pte", "ones.npy") == (0, SUM, "")
    assert command("run", "--backend", "reference", "external.pte", "--data", "weights.ptd", "ones.npy").out == SUM


def test_a_large_output_is_summarised(command):
    write_echo(("float32", (2, 50)), ("bool", (40,)), ("float32", (0, 2)))
    values = np.arange(100, dtype=np.float32).reshape(2, 50)
    values[1, 49] = np.nan
    np.savez("inputs.npz", values, np.arange(40) < 3, np.zeros((0, 2), np.float32))
    assert command("run", "echo.pte", "inputs.npz").out.splitlines() == [
        "out_0: float32 [2, 50], min 0.0, mean 49, max 98.0 at [1, 48], 1 NaN",
        "out_1: bool [40], 3 of 40 true",
        "out_2: float32 [0, 2]",
    ]


@pytest.mark.parametrize("stored", [WEIGHT.astype(">f4"), np.asfortranarray(WEIGHT)])
def test_byte_order_and_memory_order_do_not_matter(command, stored):
    np.save("x.npy", stored)
    assert command("run", "add.pte", "x.npy", "-o", "y.npy").status == 0
    np.testing.assert_array_equal(np.load("y.npy"), WEIGHT * 2)


def test_one_array_of_an_archive_can_be_picked(command):
    np.savez("case.npz", other=WEIGHT, x=np.ones((2, 3), np.float32))
    assert command("run", "add.pte", "case.npz:x").out == SUM
    command("run", "add.pte", "case.npz:y").assert_fails("InvalidArgument", "no array 'y'; it has other, x")
    command("run", "add.pte", "case.npz").assert_fails("InvalidArgument", "takes 1 input (float32 [2, 3]), got 2")


def test_arrays_named_as_keywords_go_to_them(command):
    write_echo(*[("int64", ())] * 3, input_spec="T2#1#2(T1#1($),D2#1#1('ids':$,'mask':$))")
    np.savez("inputs.npz", mask=np.int64(3), ids=np.int64(2))
    assert command("run", "echo.pte", "inputs.npz", "1", "-o", "out.npz").status == 0
    with np.load("out.npz") as saved:
        assert {name: saved[name].item() for name in saved} == {"out_0": 1, "out_1": 2, "out_2": 3}


def test_values_can_be_written_out(command):
    write_echo(-3, True, -0.001, 2.0, "tanh", None, ("int64", (1, 2)), ("float32", (1,)))
    result = command("run", "echo.pte", "-3", "True", "-1e-3", "2", "tanh", "none", "[[1,2]]", "0.5")
    printed = [line.split(": ")[1] for line in result.out.splitlines()]
    assert printed == [
        "-3",
        "True",
        "-0.001",
        "2.0",
        "'tanh'",
        "None",
        "int64 [1, 2] = [[1, 2]]",
        "float32 [1] = [0.5]",
    ]


@pytest.mark.parametrize("text", ["[1.5]", "[300]", "[1,[2]]", "words", '"1"', "1e999", "none"])
def test_a_value_that_the_type_cannot_hold_is_refused(command, text):
    write_echo(("uint8", (1,)))
    command("run", "echo.pte", text).assert_fails("InvalidArgument", "input 0 is uint8 [1]")


def test_random_inputs_are_repeatable_and_valid_as_indices(command):
    write_echo(("float16", (50,)), ("int64", (50,)), ("bool", (50,)), ("bfloat16", ()), 7)
    first = command("run", "echo.pte", "--random", "-o", "out.npz")
    assert first == command("run", "echo.pte", "--random")
    with np.load("out.npz") as saved:
        assert saved["out_0"].dtype == np.float16
        assert saved["out_0"].std() > 0.5
        assert set(saved["out_1"]) == set(saved["out_2"]) == {0, 1}
        assert saved["out_4"] == 7


def test_a_lone_random_integer_is_the_first_position(command):
    write_echo(*[("int64", (1,))] * 20)
    assert command("run", "echo.pte", "--random").out.count("= [0]") == 20


def strictly_parsed(result):
    assert (result.status, result.err) == (0, "")
    return json.loads(result.out, parse_constant=pytest.fail)


def test_json_has_every_element_of_every_output(command):
    write_echo(("float32", (2, 2)), ("int64", (40,)), ("complex64", ()), ("bool", (1,)), -np.inf, "\x1b", None)
    counts = np.arange(40, dtype=np.int64)
    np.savez("in.npz", np.float32([[0.5, np.nan], [np.inf, -np.inf]]), counts, np.complex64(complex(1, np.nan)))
    assert strictly_parsed(command("run", "echo.pte", "in.npz", "true", "--random", "--json", "-o", "out.npz")) == {
        "file": "echo.pte",
        "method": "forward",
        "outputs": [
            {"name": "out_0", "dtype": "float32", "shape": [2, 2], "value": [[0.5, "NaN"], ["Infinity", "-Infinity"]]},
            {"name": "out_1", "dtype": "int64", "shape": [40], "value": list(range(40))},
            {"name": "out_2", "dtype": "complex64", "shape": [], "value": [1, "NaN"]},
            {"name": "out_3", "dtype": "bool", "shape": [1], "value": [True]},
            {"name": "out_4", "dtype": None, "shape": None, "value": "-Infinity"},
            {"name": "out_5", "dtype": None, "shape": None, "value": "\x1b"},
            {"name": "out_6", "dtype": None, "shape": None, "value": None},
        ],
        "top": None,
    }


def test_json_has_the_top_classes_of_each_row(command):
    write_echo(("float32", (2, 2)))
    Path("labels.txt").write_text("cat\ndog")
    result = command("run", "echo.pte", "[[0.25,0.75],[NaN,0]]", "--json", "--top", "1", "--labels", "labels.txt")
    assert strictly_parsed(result)["top"] == [
        [{"index": 1, "label": "dog", "probability": 0.75}],
        [{"index": 0, "label": "cat", "probability": "NaN"}],
    ]


def test_the_only_method_is_the_default(command):
    Path("named.pte").write_bytes(program_bytes(add_weight("encode")))
    assert command("run", "named.pte", "ones.npy").out == SUM


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (["add.pte"], "InvalidArgument", "got 0; --random"),
        (["add.pte", "doubles.npy"], "InvalidArgument", "float64"),
        (["add.pte", "[1,2]"], "InvalidArgument", "[2, 3]"),
        (["add.pte", "absent.npy"], "AccessFailed", "No such file"),
        (["add.pte", "text.npy"], "InvalidArgument", "not a NumPy file"),
        (["add.pte", "pickled.npy"], "InvalidArgument", "pickle"),
        (["add.pte", "ones.npy", "--method", "other"], "InvalidArgument", "it has 'forward'"),
        (["add.pte", "ones.npy", "--data", "add.pte"], "InvalidExternalData", "is a program"),
        (["external.pte", "ones.npy"], "InvalidExternalData", "weight"),
        (["ones.npy"], "InvalidProgram", "is a NumPy array"),
    ],
)
def test_bad_input_is_one_line_and_leaves_the_output_intact(command, arguments, error, words):
    np.save("doubles.npy", np.ones((2, 3)))
    np.save("pickled.npy", np.array([{}]))
    Path("text.npy").write_text("1 2 3")
    Path("out.npz").write_text("earlier")
    command("run", *arguments, "-o", "out.npz").assert_fails(error, words)
    assert Path("out.npz").read_text() == "earlier"


@pytest.mark.parametrize("name", ["ones.npy", "ones.npz"])
def test_a_cut_array_file_is_refused(command, name):
    np.savez_compressed("ones.npz", np.load("ones.npy"))
    whole = Path(name).read_bytes()
    for size in range(0, len(whole), 7):
        Path(name).write_bytes(whole[:size])
        command("run", "add.pte", name).assert_fails("InvalidArgument", f"cannot use {name}")


def test_an_output_path_that_cannot_work_is_refused(command):
    write_echo(1, 2)
    os.mkdir("folder.npz")
    command("run", "echo.pte", "--random", "-o", "echo.pte").assert_fails("InvalidArgument", "must end in .npz")
    command("run", "echo.pte", "--random", "-o", "out.npy").assert_fails("InvalidArgument", "there are 2 outputs")
    command("run", "echo.pte", "--random", "-o", "absent/out.npz").assert_fails("AccessFailed", "does not exist")
    command("run", "echo.pte", "--random", "-o", "folder.npz").assert_fails("AccessFailed", "not a regular file")


def test_a_failed_write_leaves_nothing_behind(command, monkeypatch):
    def disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    Path("out.npz").write_text("earlier")
    before = sorted(os.listdir())
    command("run", "add.pte", "ones.npy", "-o", "out.npz").assert_fails("AccessFailed", "No space left")
    assert (sorted(os.listdir()), Path("out.npz").read_text()) == (before, "earlier")
