"""Branches and loops as steps of a plan."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pte
from pte.accel.cpu.target import field_type, step_layout
from pte.kernels import native
from pte.kernels.symbolic import SCALAR_FUNCTIONS
from pte.plan import code
from pte.plan.targets import TILES, Tiles
from tests.accel.tracing import needs_engine
from tests.builder import MethodBuilder
from tests.runtime.programs import floats, load, loaded
from tests.runtime.test_memory import python_lines


def scanning(rows, start=0, step=1, bound=None):
    """Running sums of every `step`th row, as the exporter writes a `scan`."""
    b = MethodBuilder()
    x = b.input("float32", (rows, 2), dynamic=True)
    total, sums = b.tensor("float32", (2,)), b.tensor("float32", (bound or rows, 2), dynamic=True)
    count, index, turn = b.call("aten::sym_size.int", x, 0, out=b.scalar()), b.scalar(start), b.scalar()
    b.call("aten::copy_", total, np.zeros(2, np.float32), False)
    loop = b.here
    row = b.call("aten::select_copy.int_out", x, 0, index, out=b.tensor("float32", (2,)))
    b.call("aten::copy_", total, b.call("aten::add.out", total, row, 1, out=b.tensor("float32", (2,))), False)
    b.call("executorch_prim::et_copy_index.tensor", sums, total, turn)
    b.call("executorch_prim::add.Scalar", index, step, out=index)
    b.call("executorch_prim::add.Scalar", turn, 1, out=turn)
    b.jump_false(b.call("executorch_prim::ge.Scalar", index, count, out=b.scalar(False)), loop)
    b.output(b.call("aten::neg.out", sums, out=b.tensor("float32", (bound or rows, 2), dynamic=True)), turn)
    return b


@pytest.mark.parametrize("name", ["cond", "cond-dynamic", "cond-nested", "cond-view", "map", "scan"])
def test_exported_control_flow_never_returns_to_python(name, engine):
    model, case = loaded(name, "native")
    case.run(model)
    assert {step.backend for step in model.explain()} == {"native"}
    assert not model._catalog.method("forward").plan.host_calls


def test_pythons_share_of_a_loop_does_not_grow_with_its_turns(engine):
    model = load(scanning(200), backend="native")
    model(floats(3, 2))
    assert python_lines(model, floats(2, 2)) == python_lines(model, floats(199, 2))


@needs_engine
@given(st.lists(st.integers(3, 9), min_size=1, max_size=3), st.integers(0, 2), st.integers(1, 3))
def test_a_loop_over_a_varying_number_of_rows(counts, start, step):
    model = load(scanning(9, start, step), backend="native")
    for count in counts:
        x = floats(count, 2, seed=count)
        sums, turns = model(x)
        np.testing.assert_allclose(sums, -x[start::step].cumsum(0), rtol=1e-6, atol=1e-6)
        assert (type(turns), turns) == (int, len(sums))


def test_a_loop_that_fails_halfway_starts_afresh(backend):
    model = load(scanning(9, bound=4), backend=backend)
    with pytest.raises(pte.InvalidArgument, match=r"4|bound"):
        model(floats(6, 2))
    np.testing.assert_allclose(model(floats(3, 2))[0], -floats(3, 2).cumsum(0), rtol=1e-6)


def test_the_limit_on_instructions_counts_each_turn(backend):
    needed = 2 + 5 * 8 + 1
    assert load(scanning(5), backend=backend, max_instructions=needed)(floats(5, 2))[1] == 5
    with pytest.raises(pte.Interrupted, match=f"max_instructions={needed - 1}"):
        load(scanning(5), backend=backend, max_instructions=needed - 1)(floats(5, 2))


def test_a_counter_that_becomes_a_fraction_is_still_right(backend):
    b = MethodBuilder()
    counter, loop = b.scalar(0), b.here
    b.call("executorch_prim::add.Scalar", counter, 0.75, out=counter)
    b.jump_false(b.call("executorch_prim::gt.Scalar", counter, 2, out=b.scalar(False)), loop)
    b.output(counter)
    assert load(b, backend=backend)() == [2.25]


def test_a_number_that_was_read_from_a_counter_keeps_its_value(backend):
    b = MethodBuilder()
    counter, loop = b.scalar(0), b.here
    before = b.call("executorch_prim::mul.Scalar", counter, 10, out=b.scalar())
    b.call("executorch_prim::add.Scalar", counter, 1, out=counter)
    is_done = b.call("executorch_prim::eq.Scalar", counter, 3, out=b.scalar(False))
    b.jump_false(is_done, loop)
    b.output(before, counter, is_done)
    assert [(type(value), value) for value in load(b, backend=backend)()] == [(int, 20), (int, 3), (bool, True)]


def test_a_copy_is_checked_again_after_its_target_has_changed_size(backend):
    b = MethodBuilder()
    long, short = (b.input("float32", (8,), dynamic=True) for _ in range(2))
    variable = b.move(short, b.tensor("float32", (8,), dynamic=True))
    b.call("aten::copy_", variable, short, False)
    b.move(long, variable)
    b.call("aten::copy_", variable, short, False)
    b.output(variable)
    with pytest.raises(pte.InvalidArgument):
        load(b, backend=backend)(floats(8), floats(2))


def test_python_and_the_engine_agree_on_the_control_steps_and_the_tiles(engine):
    opcodes = [step_layout(name).opcode for name in ("scalar", "check", "jump", "host")]
    assert opcodes == [code.SCALAR, code.CHECK, code.JUMP, code.HOST]
    assert list(field_type("scalar_function").detail) == list(SCALAR_FUNCTIONS)
    for isa, numbers in native.engine().instruction_sets().items():
        assert Tiles(*numbers) == TILES[isa]
