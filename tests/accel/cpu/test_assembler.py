"""A step's fields take only values of their C types, and the engine says how much scratch it needs."""

import ctypes
import math

import pytest

from pte.accel.cpu.assembler import EngineAssembler
from pte.accel.cpu.epilogue import Epilogue
from pte.accel.cpu.formula import typed
from pte.accel.cpu.target import Target, field_type, step_layout
from pte.accel.cpu.view import View
from pte.core.scalar_type import ScalarType
from pte.graph.buffers import Assignment, Buffer
from pte.graph.constant import Constant
from pte.graph.ir import Unliftable
from pte.kernels import native
from pte.kernels.symbolic import symbol
from pte.plan.targets import TILES
from tests.accel.tracing import needs_engine

pytestmark = needs_engine

every_target = pytest.mark.parametrize("tiles", TILES.values(), ids=TILES)


def tensor(scalar_type=ScalarType.FLOAT32):
    return View.dense(Buffer(64), scalar_type, (8,), (0,))


def assembled(name, fields, tiles=TILES["avx2"]):
    assembler = EngineAssembler(Assignment(), Target.of(tiles, low_memory=False))
    assembler.emit(name, fields)
    return assembler.steps[-1]


def group_norm(**changes):
    sizes = {"batch": 1, "pixels": 2, "channels": 4, "groups": 2}
    return {"out": tensor(), "input": tensor(), **sizes, "epsilon": 1e-5, "epilogue": Epilogue()} | changes


def matmul(**changes):
    sizes = {"batch": 1, "rows": 2, "depth": 4, "columns": 2, "left_strides": (0, 4), "right_strides": (0, 2, 1)}
    return {"out": tensor(), "left": tensor(), "right": tensor(), **sizes} | changes


def layer_norm(**changes):
    return {"out": tensor(), "input": tensor(), "rows": 1, "length": 8, "epsilon": 0.0, "centered": False} | changes


def test_every_step_has_the_size_that_the_c_compiler_gave_it():
    names = [line.split()[1][:-1] for line in native.engine().declarations() if line.startswith("step ")]
    layouts = list(map(step_layout, names))
    assert [layout.opcode for layout in layouts] == list(range(len(names)))
    for layout in layouts:
        assert sum(field.type.size for field in layout.fields.values()) == native.engine().step_needs(layout.opcode)[0]


@pytest.mark.parametrize("spelling", ["float [2]", "const float *[2]", "int", "unlisted"])
def test_a_type_that_is_not_laid_out_alike_everywhere_is_refused(spelling):
    with pytest.raises(TypeError):
        field_type(spelling)


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("layer_norm", layer_norm(rows=1.0), "`int64_t rows` cannot be 1.0"),
        ("layer_norm", layer_norm(rows=tensor()), "`int64_t rows`"),
        ("layer_norm", layer_norm(rows=None), "`int64_t rows` cannot be None"),
        ("layer_norm", layer_norm(input=0), r"`const float \*input` cannot be 0"),
        ("layer_norm", layer_norm(input=None), r"`const float \*input` cannot be None"),
        ("layer_norm", layer_norm(out=tensor(ScalarType.INT32)), r"`float \*out`"),
        ("layer_norm", layer_norm(centered=1), "`bool centered`"),
        ("layer_norm", layer_norm(width=1), "no field width"),
        ("matmul", matmul(left_strides=(0, 4, 1)), r"left_strides\[2\]"),
        ("matmul", matmul(left_strides=(0, 4.0)), r"left_strides\[2\]"),
        ("matmul", matmul(left_strides=4), r"left_strides\[2\]"),
        ("group_norm", group_norm(epsilon=symbol(0, 1)), "`double epsilon`"),
        ("group_norm", group_norm(epilogue=Epilogue(activation="softplus!")), "activation"),
        ("group_norm", group_norm(epilogue=Epilogue(activation=0)), "activation"),
        ("group_norm", group_norm(epilogue=Epilogue(residual=tensor(ScalarType.INT8))), "residual"),
        ("group_norm", group_norm(epilogue={"low": 0.0}), "`float high` cannot be None"),
        ("load_integer", {"target": 2, "input": tensor()}, r"`const void \*data`"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(name, fields, message):
    with pytest.raises(TypeError, match=message):
        assembled(name, fields)


@pytest.mark.parametrize("fields", [matmul(rows=2**63), matmul(left_strides=(-(2**63) - 1, 1))])
def test_an_integer_must_fit_its_word(fields):
    with pytest.raises(Unliftable):
        assembled("matmul", fields)


@pytest.mark.parametrize("number", [0.1, -0.0, 3, 1e300, -1e300, 3.4028235e38, 1e-300, math.inf])
def test_a_number_is_stored_as_c_converts_it(number):
    words = assembled("group_norm", group_norm(epsilon=number, epilogue=Epilogue(low=number))).fields
    fields = step_layout("group_norm").fields
    low = fields["epilogue"].word + fields["epilogue"].type.detail["low"].word
    assert bytes(ctypes.c_int64(words[fields["epsilon"].word])) == bytes(ctypes.c_double(number))
    assert bytes(ctypes.c_int64(words[low]))[:4] == bytes(ctypes.c_float(number))


def test_a_step_cannot_write_to_a_constant():
    weights = View.dense(Buffer.for_constant(Constant.of([1.0], ScalarType.FLOAT32)), ScalarType.FLOAT32, (1,), (0,))
    assert assembled("layer_norm", layer_norm(input=weights))
    with pytest.raises(TypeError, match="`out` is written"):
        assembled("arange", {"out": typed(weights), "count": 1, "start": 0, "step": 1})


def test_what_is_written_shares_a_buffer_only_where_the_step_allows():
    both = tensor()
    walk = {"itemsize": 4, "rank": 1, "sizes": [4], "out_strides": [1], "in_strides": [1]}
    assert assembled("copy", {"out": both.narrowed(0, 4, 4), "input": both, **walk})
    assert assembled("matmul", matmul(left=both, right=both))
    with pytest.raises(TypeError, match="`out` may not alias `epilogue`"):
        assembled("group_norm", group_norm(out=both, epilogue=Epilogue(residual=both)))


@every_target
def test_scratch_is_for_the_target_and_for_the_largest_size(tiles):
    """A product of two tensors packs one panel of floats."""
    assert assembled("matmul", matmul(depth=2 * symbol(1, 50) + 28), tiles).scratch == 128 * tiles.panel * 4


@every_target
def test_a_workspace_is_a_buffer_of_the_step(tiles):
    """Group norm keeps two doubles for each of 32 parts, and three floats, for whole vectors of channels."""
    step = assembled("group_norm", group_norm(channels=tiles.lanes + 1), tiles)
    workspace = dict(step.addresses)[step_layout("group_norm").fields["workspace"].word]
    assert (step.scratch, workspace.size) == (0, 2 * tiles.lanes * (32 * 2 * 8 + 3 * 4))


@pytest.mark.parametrize("depth", [2**58, 2**63 - 1, symbol(1, 2**40) * symbol(1, 2**40)])
def test_scratch_beyond_any_memory_does_not_wrap_around(depth):
    assert assembled("matmul", matmul(depth=depth)).scratch >= 2**60
