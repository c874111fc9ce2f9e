"""Programs that no exporter writes, and whose every index is in range, are refused or run right."""

import numpy as np
import pytest

import pte
from tests.accel.tracing import needs_engine
from tests.builder import MethodBuilder
from tests.runtime.programs import ONE, load


@pytest.mark.parametrize(
    ("name", "args", "words"),
    [
        ("executorch_prim::mul.Scalar", ("text", 2**40), "a string as its argument 'a'"),
        ("executorch_prim::mul.Scalar", (2**40, [1]), "a list of numbers as its argument 'b'"),
        ("executorch_prim::neg.Scalar", (ONE,), "a tensor as its argument 'a'"),
        ("aten::clone.out", ([ONE, ONE], None), "a list of tensors as its argument 'input'"),
        ("aten::neg.out", (ONE,), "gives ndarray, where the program has a number"),
    ],
)
def test_a_value_of_the_wrong_kind(name, args, words, backend):
    b = MethodBuilder()
    b.output(b.call(name, *args, out=b.scalar()))
    with pytest.raises(pte.InvalidProgram, match=words):
        load(b, backend=backend)()


def test_a_move_cannot_change_a_values_kind(backend):
    b = MethodBuilder()
    b.move("text", b.scalar())
    with pytest.raises(pte.InvalidProgram, match="of another kind"):
        load(b, backend=backend)


def test_a_loop_that_squares_an_integer(backend):
    b = MethodBuilder()
    number = b.scalar(3)
    b.call("executorch_prim::mul.Scalar", number, number, out=number)
    b.jump(0)
    with pytest.raises(pte.InvalidArgument, match="64 bits"):
        load(b, backend=backend, max_instructions=40)()


def test_a_long_chain_of_operators_on_a_constant(backend):
    b = MethodBuilder()
    x = b.constant(ONE)
    for _ in range(400):
        x = b.call("aten::add.out", x, 1, 1, out=b.tensor("float32", (1,)))
    b.output(x)
    assert load(b, backend=backend)()[0] == 401


@pytest.mark.parametrize(("offset", "reason"), [(18, "not aligned"), (4, "overlap")])
def test_state_in_an_odd_place_does_not_reach_the_engine(offset, reason, backend):
    b = MethodBuilder()
    first, second = b.state(np.float32([1, 2])), b.state(np.float32([2, 3]), offset=offset)
    b.output(b.call("aten::add.out", first, second, 1, out=b.tensor("float32", (2,))))
    model = load(b, backend=backend)
    assert model()[0].tolist() == [3, 5]
    assert backend == "reference" or all(reason in step.reason for step in model.explain())


def test_a_timeout_stops_a_kernel_that_loops_in_python(backend):
    b, count = MethodBuilder(), 2**22
    outs = (b.tensor("float32", (count, 0, 0)), b.tensor("int32", (count, 0)), b.tensor("int32", (count,)))
    b.output(*b.call("aten::linalg_ldl_factor_ex.out", np.zeros((count, 0, 0), np.float32), False, False, out=outs))
    with pytest.raises(pte.TimedOut, match="ldl_factor"):
        load(b, backend=backend, timeout=0.2)()


@needs_engine
def test_a_timeout_stops_a_scatter_whose_indices_broadcast_to_trillions():
    b, count = MethodBuilder(), 2**20
    state, indices = b.state(np.zeros((1, 1), np.float32)), [b.input("int32", (count, 1)), b.input("int32", (1, count))]
    b.output(b.call("aten::index_put_", state, indices, ONE, False))
    with pytest.raises(pte.TimedOut):
        load(b, backend="native", timeout=0.05)(np.zeros((count, 1), np.int32), np.zeros((1, count), np.int32))
