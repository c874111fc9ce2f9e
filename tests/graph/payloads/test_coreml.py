"""The forms of MIL's operations that the exported programs do not have, and what a Core ML payload is refused for."""

import json
import subprocess
import sys

import numpy as np
import pytest

import pte
from pte.format.program import ProgramFile
from pte.graph.payloads.coreml import lifting
from pte.graph.payloads.coreml.archive import read_package
from pte.graph.payloads.coreml.messages import parse_program
from tests.builder import MethodBuilder, program_bytes
from tests.graph.payloads.checking import PAYLOADS, check, loaded, normal
from tests.mil_writer import Mil, archive

X, IMAGE, ROWS = normal(3, 4), normal(1, 2, 5, 6), np.int32([2, -3])
CUBE, LINE = normal(2, 3, 4), np.float32([[[1, 2, 4, 8, 16]]])
BOXES = np.float32([[[0, 0, 2, 2], [0.1, 0, 2, 2], [5, 5, 2, 2]]])
SCORES = np.float32([[[0.5, 0], [0, 0.9], [0.2, 0]]])


def changed(array, index, values):
    result = array.copy()
    result[index] = values
    return result


def line(*numbers):
    return np.float32(numbers).reshape(1, 1, -1)


# The operation, its results, its input and that one's name, and its other arguments.
CALLS = [
    ("identity", X, X, "x", {}),
    ("pad", normal(0, 3, 6), normal(0, 3, 3), "x", {"pad": [1, 2], "mode": "replicate"}),
    ("scatter_nd", np.array(5, "f"), np.array(2, "f"), "data", {"indices": np.zeros((1, 0), "i"), "updates": [3.0]}),
    ("rsqrt", (X**2 + 0.5) ** -0.5, X**2, "x", {"epsilon": 0.5}),
    ("inverse", np.float32([np.inf, 0.5]), np.float32([0, 2]), "x", {"epsilon": 1e-4}),
    ("sigmoid_hard", np.clip(X * 0.4 + 0.3, 0, 1), X, "x", {"alpha": 0.4, "beta": 0.3}),
    ("thresholded_relu", X * (X >= 0.5), X, "x", {"alpha": 0.5}),
    ("linear_activation", X * 2 - 1, X, "x", {"alpha": 2.0, "beta": -1.0}),
    ("softsign", X / (1 + abs(X)), X, "x", {}),
    ("prelu", np.where(CUBE > 0, CUBE, CUBE * np.float32([[2], [0], [-1]])), CUBE, "x", {"alpha": [2.0, 0, -1]}),
    ("gelu", X / (1 + np.exp(-1.702 * X)), X, "x", {"mode": "SIGMOID_APPROXIMATION"}),
    ("mod", np.int32([2, 2]), ROWS, "x", {"y": 5}),
    ("fill_like", np.full_like(X, 3), X, "ref_tensor", {"value": 3.0}),
    ("reshape", CUBE.reshape(6, 4), CUBE, "x", {"shape": [6, 0]}),
    ("reverse", X[::-1, ::-1], X, "x", {}),
    ("crop", IMAGE[..., 1:, 2:-1], IMAGE, "x", {"crop_height": [1, 0], "crop_width": [2, 1]}),
    ("band_part", np.tril(np.triu(X, -1), 0), X, "x", {"lower": 1, "upper": 0}),
    ("pad", np.pad(X, [(1, 0), (2, 1)], "reflect"), X, "x", {"pad": [1, 0, 2, 1], "mode": "reflect"}),
    ("slice_by_size", X[1:, -3:-1], X, "x", {"begin": [1, -3], "size": [-1, 2]}),
    (
        "slice_by_index",
        X[2:0:-1, ::-2],
        X,
        "x",
        {"begin": [2, 0], "end": [0, 0], "stride": [-1, -2], "begin_mask": [False, True], "end_mask": [False, True]},
    ),
    (
        "slice_update",
        changed(X, np.s_[1, ::-2], [7, 8]),
        X,
        "x",
        {"update": [7.0, 8.0], "begin": [-2, 3], "end": [0, 0], "stride": [1, -2], "squeeze_mask": [True, False]},
    ),
    ("cumsum", X[:, ::-1].cumsum(1)[:, ::-1] - X, X, "x", {"axis": 1, "exclusive": True, "reverse": True}),
    ("reduce_prod", CUBE.prod((0, 2)), CUBE, "x", {"axes": [0, -1]}),
    ("layer_norm", (X - X.mean(0)) / np.sqrt(X.var(0) + 1e-5), X, "x", {"axes": [0]}),
    ("gather", X[ROWS], ROWS, "indices", {"x": X}),
    (
        "gather",
        np.stack([CUBE[0][:, [1, 0]], CUBE[1][:, [3, 3]]]),
        CUBE,
        "x",
        {"indices": [[1, 0], [3, -1]], "axis": 2, "batch_dims": 1},
    ),
    ("gather_nd", CUBE[[0, 1], [2, 0]], CUBE, "x", {"indices": [[2], [-3]], "batch_dims": 1}),
    ("scatter", changed(X, ROWS, X[ROWS] - 1), X, "data", {"indices": ROWS, "updates": np.ones((2, 4)), "mode": "sub"}),
    (
        "scatter",
        changed(X, ROWS, X[ROWS] / 4),
        X,
        "data",
        {"indices": ROWS, "updates": np.full((2, 4), 4.0), "mode": "div"},
    ),
    (
        "scatter_nd",
        changed(X, (2, 1), 9),
        X,
        "data",
        {"indices": [[-1, 1], [0, 0]], "updates": [9.0, -9.0], "mode": "max"},
    ),
    (
        "one_hot",
        np.float32([[-1, 5], [-1, -1], [5, -1]]),
        np.int32([2, 0]),
        "indices",
        {"one_hot_vector_size": 3, "axis": 0, "on_value": 5.0, "off_value": -1.0},
    ),
    ("conv", line(3, 12, 16), LINE, "x", {"weight": line(1, 1), "strides": [2], "pad_type": "same"}),
    ("conv", line(1, 6, 24), LINE, "x", {"weight": line(1, 1), "strides": [2], "pad_type": "same_lower"}),
    ("conv_transpose", line(2, 4, 7, 13, 25), LINE, "x", {"weight": line(1, 1), "bias": [1.0], "pad_type": "same"}),
    (
        "max_pool",
        line(-1, -2, -8),
        -LINE,
        "x",
        {"kernel_sizes": [2], "strides": [2], "pad_type": "custom", "pad": [1, 0]},
    ),
    ("avg_pool", line(1.5, 6, 8), LINE, "x", {"kernel_sizes": [2], "strides": [2], "pad_type": "same"}),
    (
        "avg_pool",
        line(1.5, 6, 16),
        LINE,
        "x",
        {"kernel_sizes": [2], "strides": [2], "pad_type": "same", "exclude_padding_from_average": True},
    ),
    (
        "quantize",
        np.int8([[2, 2], [-5, 127]]),
        np.float32([[0.5, 2], [-3, 900]]),
        "input",
        {"scale": [0.5, 2.0], "zero_point": np.int8([1, 1]), "axis": 1},
    ),
    (
        "dequantize",
        np.float32([[-0.5, 0], [2, 4]]),
        np.uint8([[0, 1], [2, 3]]),
        "input",
        {"scale": [0.5, 2.0], "zero_point": np.uint8(1), "axis": 0},
    ),
    (
        "non_maximum_suppression",
        [
            BOXES[:, [1, 2, 0]] * np.float32([[1], [1], [0]]),
            SCORES[:, [1, 2, 0]] * np.float32([[1], [1], [0]]),
            np.int32([[1, 2, -1]]),
            np.int32([2]),
        ],
        BOXES,
        "boxes",
        {"scores": SCORES, "iou_threshold": 0.5, "score_threshold": 0.1, "max_boxes": 3},
    ),
    (
        "non_maximum_suppression",
        [BOXES[:, [1, 0]].swapaxes(1, 2), SCORES[:, [1, 0]].swapaxes(1, 2), np.int32([[1, 0]])],
        BOXES.swapaxes(1, 2),
        "boxes",
        {"scores": SCORES.swapaxes(1, 2), "iou_threshold": 0.5, "max_boxes": 2, "per_class_suppression": True},
    ),
]
RANDOM = {"random_uniform": {"low": 2.0, "high": 4.0}, "random_normal": {"mean": 3.0, "stddev": 3**-0.5}}


@pytest.mark.parametrize(("kind", "results", "input", "name", "args"), CALLS, ids=[call[0] for call in CALLS])
def test_an_operation_gives_what_mil_defines(kind, results, input, name, args):
    mil, results = Mil(), results if isinstance(results, list) else [results]
    given = mil.call(kind, *results, **{name: mil.input(input)}, **args)
    mil.output(*(given if isinstance(given, list) else [given]))
    check(mil, [input], results)


def test_joining_may_interleave_and_a_weight_may_be_widened():
    mil, expected = Mil(), np.stack([X, np.ones_like(X)], 2).reshape(3, 8)
    ones = mil.call("constexpr_cast", X, source_val=np.ones((3, 4), np.float16), output_dtype="fp32")
    mil.output(mil.call("concat", expected, values=(mil.input(X), ones), axis=-1, interleave=True))
    check(mil, [X], [expected])


@pytest.mark.parametrize("kind", RANDOM)
def test_random_numbers_have_their_mean_and_spread(kind):
    mil = Mil()
    mil.output(mil.call(kind, np.zeros((100, 100), np.float32), shape=[100, 100], **RANDOM[kind]))
    (numbers,) = loaded(mil.program(), "auto")()
    np.testing.assert_allclose([numbers.mean(), numbers.std()], [3, 3**-0.5], atol=0.05)


def test_a_draw_takes_only_what_has_a_chance():
    mil, chances = Mil(), np.float32([[0, 1, 0], [0, 0, 1]])
    expected = np.int32([[1] * 4, [2] * 4])
    mil.output(mil.call("random_categorical", expected, x=mil.input(chances), mode="probs", size=4))
    check(mil, [chances], [expected])


def test_every_row_is_tried_here_or_by_an_exported_program():
    tried = {call[0] for call in CALLS} | {*RANDOM, "random_categorical", "constexpr_cast"}
    for path in PAYLOADS.glob("*coreml*.pte"):
        for delegate in ProgramFile(pte.BufferDataLoader(path.read_bytes())).method("forward").delegates:
            (entry,) = parse_program(read_package(delegate.payload, None).model.read()).functions
            tried.update(lifting._kinds(entry.function.blocks[0].block))
    assert {*lifting.ROWS, *lifting.STRUCTURAL} - tried == set()


def one_call(kind="relu", opset="CoreML8", result=X, **args):
    mil = Mil(opset)
    mil.output(mil.call(kind, result, x=mil.input(X), **args))
    return mil


def test_all_missing_operations_of_all_payloads_are_named():
    method = MethodBuilder()
    for kind in ("reverse_sequence", "relu", "crop_resize"):
        one_call(kind).add_call(method)
    with pytest.raises(pte.OperatorMissing, match="lacks: 'coreml::crop_resize', 'coreml::reverse_sequence'; export"):
        pte.load(program_bytes(method)).explain("forward")


NAMES = {"inputNames": ["input_0"], "outputNames": ["relu_1_0"]}


@pytest.mark.parametrize(
    ("program", "error", "message"),
    [
        (one_call().program(archive(b"", b"", NAMES, "model.mlmodelc")), pte.NotSupported, "compiled 'model.mlmodelc'"),
        (one_call().program(archive(b"", b"", NAMES)), pte.NotSupported, "not an ML Program"),
        (one_call(opset="CoreML9").program(), pte.NotSupported, "the opset 'CoreML9'"),
        (one_call().program(archive(b"\xff" * 9, b"", NAMES)), pte.InvalidProgram, "its protobuf is damaged"),
        (one_call().program(archive(b"", b"", [])), pte.InvalidProgram, "its metadata, is damaged"),
        (one_call().program(one_call().payload()[:-9]), pte.InvalidProgram, "the index of its files"),
        (
            one_call().program(b"CMJR" + json.dumps({"key": "gone", "functionName": "f"}).encode()),
            pte.InvalidExternalData,
            "'gone'",
        ),
        (one_call(result=X.T).program(), pte.InvalidProgram, r"Core ML payload: node 0 \(relu\): .* sizes \[3, 4\]"),
        (one_call("transpose").program(), pte.InvalidProgram, "lacks its argument 'perm'"),
        (one_call("transpose", perm=[0.5, 1]).program(), pte.InvalidProgram, "'perm' is not of the kind"),
        (one_call("gelu", mode="ROUGH").program(), pte.InvalidProgram, r"node 0 \(gelu\): its parameters do not fit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(program, error, message):
    with pytest.raises(error, match=message):
        pte.load(program).explain("forward")


def test_without_protobuf_the_error_says_what_to_install_and_a_cached_plan_still_runs(tmp_path):
    path = PAYLOADS / "encoder-coreml-18.pte"
    pte.load(path, cache=tmp_path).explain("forward")
    script = f"""
import sys, numpy, pte
sys.modules["google.protobuf.message"] = None
print(pte.load({str(path)!r}, cache={str(tmp_path)!r})(numpy.zeros((1, 5, 16), "float32"))[0].shape)
pte.load({str(path)!r}).explain("forward")
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "(1, 5, 16)"
    assert (
        "NotSupported: forward: reading a Core ML payload needs protobuf: pip install 'pte-runtime[coreml]'"
        in result.stderr
    )
