"""Jumps, moves, views and writes mean the same in the graph as in the file."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pte
from pte.format.program import ProgramFile
from pte.graph.lifting import lift
from pte.graph.resolved import ResolvedProgram
from tests.builder import MethodBuilder
from tests.cases import PROGRAMS
from tests.runtime.programs import floats, load

CHANNELS_LAST = (0, 2, 3, 1)


def jumps_of(name):
    method = ResolvedProgram(ProgramFile(pte.FileDataLoader(PROGRAMS / f"{name}.pte")), None, {}).method("forward")
    blocks = lift(method.record, method.instructions, method.state).blocks
    return {index: block.target for index, block in enumerate(blocks) if block.condition is not True}


def unary(b, name, x, *args):
    like = b.values[x]
    return b.call(f"aten::{name}.out", x, *args, out=b.tensor(like.scalar_type, like.sizes, dynamic=like.dynamism))


def test_a_condition_is_two_jumps_forward_and_a_loop_is_one_back():
    assert jumps_of("add") == {}
    assert jumps_of("cond") == {0: 2, 1: 3}
    assert jumps_of("map") == jumps_of("scan") == {1: 1}


def test_only_the_branch_that_is_taken_runs(backend):
    b = MethodBuilder()
    taken, index, result = b.input("bool", (2,)), b.input("int64", (1,)), b.tensor("float32", (1,))
    otherwise = b.jump_false(taken)
    b.move(b.call("aten::index_select.out", np.float32([3, 4]), 0, index, out=b.tensor("float32", (1,))), result)
    end = b.jump()
    b.land(otherwise)
    b.move(np.float32([-1]), result)
    b.land(end)
    b.output(result)
    model = load(b, backend=backend)
    for condition, position, expected in (([1, 1], 1, 4), ([1, 0], 99, -1), ([1, 1], 0, 3)):
        assert model(np.array(condition, bool), np.array([position], np.int64))[0] == expected


def lookup_loop():
    """For each row of indices, as many as there are, the negated entries of a table that is made before the loop."""
    b = MethodBuilder()
    rows, table = b.input("int64", (5, 2), dynamic=True), unary(b, "neg", b.input("float32", (4,)))
    stacked, i = b.tensor("float32", (5, 2), dynamic=True), b.scalar()
    count = b.call("aten::sym_size.int", rows, 0, out=b.scalar())
    start = b.here
    row = b.call("aten::select_copy.int_out", rows, 0, i, out=b.tensor("int64", (2,)))
    found = b.call("aten::index_select.out", table, 0, row, out=b.tensor("float32", (2,)))
    b.call("executorch_prim::et_copy_index.tensor", stacked, unary(b, "tanh", unary(b, "exp", found)), i)
    b.call("executorch_prim::add.Scalar", i, 1, out=i)
    b.jump_false(b.call("executorch_prim::eq.Scalar", i, count, out=b.scalar()), start)
    b.call("executorch_prim::sub.Scalar", i, count, out=i)
    b.output(stacked)
    return b


def test_a_loop_follows_its_inputs_length_and_starts_afresh_after_a_failure(backend):
    model, table = load(lookup_loop(), backend=backend), floats(4)
    with pytest.raises(pte.InvalidArgument, match="9"):
        model(np.array([[0, 1], [2, 3], [9, 0]], np.int64), table)
    for count in (5, 1, 3):
        rows = np.arange(2 * count, dtype=np.int64).reshape(count, 2) % 4
        assert_allclose(model(rows, table)[0], np.tanh(np.exp(-table[rows])), 1e-5)


def test_a_view_reads_the_latest_write_at_its_address(backend):
    b = MethodBuilder()
    x = b.input("float32", (2, 3))
    for name in ("neg", "abs"):
        result = b.call(f"aten::{name}.out", x, out=b.tensor("float32", (2, 3), offset=256))
        b.output(unary(b, "exp", b.view(result, (3, 2))))
    x = floats(2, 3)
    assert_allclose(load(b, backend=backend)(x), np.exp([-x, abs(x)]).reshape(2, 3, 2), 1e-5)


def test_a_view_of_a_channels_last_tensor_reads_its_memory(backend):
    b = MethodBuilder()
    b.output(unary(b, "neg", b.view(b.input("float32", (1, 2, 3, 4), dim_order=CHANNELS_LAST), (24,))))
    x = floats(1, 2, 3, 4)
    assert_array_equal(load(b, backend=backend)(x)[0], -x.transpose(CHANNELS_LAST).ravel())


def test_a_read_of_state_keeps_its_place_among_the_writes(backend):
    b = MethodBuilder()
    state, x = b.state(np.float32([1, 2])), b.input("float32", (2,))
    before = unary(b, "clone", state, None)
    b.call("aten::copy_", state, x, False)
    b.output(before, unary(b, "clone", state, None))
    model = load(b, backend=backend)
    assert_array_equal(model(np.float32([3, 4])), [[1, 2], [3, 4]])
    assert_array_equal(model(np.float32([5, 6])), [[3, 4], [5, 6]])


@pytest.mark.parametrize(
    ("operator", "args", "meaning"),
    [
        ("aten::relu_", (), lambda x: np.maximum(x, 0)),
        ("aten::add_.Tensor", (np.float32([1, 2, 3]), 2), lambda x: x + np.float32([2, 4, 6])),
        ("aten::mul_.Scalar", (3,), lambda x: x * 3),
        ("aten::clamp_", (0, 0.5), lambda x: x.clip(0, 0.5)),
        ("aten::div_.Tensor_mode", (np.float32([0.25]), "floor"), lambda x: x // 0.25),
        ("aten::masked_fill_.Scalar", (np.array([True, False, True]), 7), lambda x: [7, x[1], 7]),
    ],
)
def test_an_in_place_variant_derives_from_the_out_variant(operator, args, meaning, backend):
    b = MethodBuilder()
    state = b.state(floats(3))
    b.output(b.call(operator, state, *args), b.call(operator, unary(b, "neg", b.input("float32", (3,))), *args))
    model = load(b, backend=backend)
    assert_allclose(model(floats(3)), [meaning(floats(3)), meaning(-floats(3))], 1e-6)
    assert_allclose(model(floats(3))[0], meaning(meaning(floats(3))), 1e-6)


def batch_norm(operator, statistics, training):
    b = MethodBuilder()
    outs = (b.tensor("float32", (4, 2)), *(b.tensor("float32", (2 * training,)) for _ in range(2)))
    x = b.input("float32", (4, 2))
    b.output(b.call(operator, x, None, None, *statistics(b), training, 0.5, 0.0, out=outs)[0])
    return b


@pytest.mark.parametrize("operator", ["aten::_native_batch_norm_legit.out", "aten::native_batch_norm.out"])
def test_batch_norm_writes_its_statistics_only_in_training(operator, backend):
    x, mean, variance = floats(4, 2), np.float32([1, 2]), np.float32([4, 16])
    model = load(batch_norm(operator, lambda b: (mean, variance), False), backend=backend)
    assert_allclose(model(x)[0], (x - mean) / [2, 4], 1e-5)
    assert model.state_dict() == {}

    model = load(batch_norm(operator, lambda b: (b.state(mean, name="mean"), b.state(variance)), True), backend=backend)
    model(x)
    assert_allclose(model.state["mean"], (mean + x.mean(0)) / 2, 1e-5)

    model = load(batch_norm(operator, lambda b: (None, None), True), backend=backend)
    assert_allclose(model(x)[0], (x - x.mean(0)) / x.std(0), 1e-4)


@pytest.mark.parametrize("constant", [True, False])
@pytest.mark.parametrize("dim_order", [(0, 1, 2, 3), CHANNELS_LAST])
@pytest.mark.parametrize("maker", ["permute", "clone"])
def test_strided_operators_read_memory_in_the_files_dim_order(constant, dim_order, maker, backend):
    b, x = MethodBuilder(), floats(2, 3, 4, 5)
    slot = b.input("float32", x.shape)
    source = b.constant(x) if constant else slot
    elements = x.transpose(3, 1, 0, 2) if maker == "permute" else x
    made = b.tensor("float32", elements.shape, dim_order=dim_order)
    if maker == "permute":
        b.call("aten::permute_copy.out", source, [3, 1, 0, 2], out=made)
    else:
        b.call("dim_order_ops::_clone_dim_order.out", source, False, list(dim_order), out=made)
    b.output(b.call("aten::as_strided_copy.out", made, [10], [7], 3, out=b.tensor("float32", (10,))))
    out = b.tensor("float32", elements.shape, dim_order=dim_order)
    b.output(b.call("aten::as_strided_scatter.out", made, np.zeros(10, np.float32), [10], [7], 3, out=out))

    picked, scattered = load(b, backend=backend)(x)
    memory = elements.transpose(dim_order).flatten()
    assert_array_equal(picked, memory[3:73:7])
    memory[3:73:7] = 0
    assert_array_equal(scattered.transpose(dim_order).ravel(), memory)


@pytest.mark.parametrize(
    ("operator", "meaning"),
    [
        ("floordiv.Scalar", lambda a, b: a // b),
        ("floordiv.int", lambda a, b: int(a / b)),
        ("mod.Scalar", lambda a, b: a % b),
        ("mod.int", lambda a, b: int(np.fmod(a, b))),
        ("sym_max.Scalar", max),
        ("mul.Scalar", lambda a, b: a * b),
    ],
)
def test_integers_read_from_tensors_round_as_in_python_or_for_the_int_overloads_as_in_c(operator, meaning, backend):
    b = MethodBuilder()
    operands = [b.call("aten::_local_scalar_dense", b.input("int64", ()), out=b.scalar()) for _ in range(2)]
    result = b.call(f"executorch_prim::{operator}", *operands, out=b.scalar())
    b.output(result, b.call("aten::full.out", [1], result, out=b.tensor("int64", (1,))))
    model = load(b, backend=backend)
    if operator.startswith(("floordiv", "mod")):
        with pytest.raises(pte.InvalidArgument, match="zero"):
            model(1, 0)
    for pair in ((7, 2), (-7, 2), (7, -2), (-7, -2), (-6, 3), (0, 5), (-1, 3)):
        number, tensor = model(*pair)
        assert number == tensor[0] == meaning(*pair)


def test_a_method_that_the_graph_cannot_express_runs_as_it_stands_and_says_why(no_engine):
    b = MethodBuilder()
    b.output(unary(b, "neg", b.view(b.input("float32", (6,)), (2,))))
    model = load(b)
    assert_array_equal(model(floats(6))[0], -floats(6)[:2])
    assert [step.reason for step in model.explain()] == ["a view covers a part of another tensor"]


def test_a_tensor_without_a_bound_grows(backend):
    b = MethodBuilder()
    b.output(unary(b, "neg", b.input("float32", (2,), dynamic=2)))
    model = load(b, backend=backend)
    for size in (1, 50, 3):
        assert_array_equal(model(floats(size))[0], -floats(size))
