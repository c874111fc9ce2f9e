"""`pte check --full` on steps whose operands do not fit, and on sound ones that made-up operands might not fit."""

from pathlib import Path

import numpy as np
import pytest

import pte
from pte.core.dtypes import scalar_type_of
from pte.graph.ir import Block, Graph, Node, Value, leaves, mapped
from pte.kernels.table import operator_named
from pte.tools.rehearsal import rehearse
from tests.builder import MethodBuilder, program_bytes
from tests.cases import PROGRAMS
from tests.kernels.reference.test_recorded import RECORDED


def write_step(operator, args, result, dynamic=False):
    """A tuple among `args` is the shape of a float32 input."""
    b = MethodBuilder()
    slots = [b.input("float32", arg, dynamic=dynamic) if isinstance(arg, tuple) else arg for arg in args]
    b.output(b.call(operator, *slots, out=b.tensor("float32", result, dynamic=dynamic)))
    Path("step.pte").write_bytes(program_bytes(b))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("operator", "args", "result"),
    [
        ("aten::mm.out", [(2, 3), (3,)], (2, 4)),
        ("aten::mm.out", [(2, 3), np.ones((1, 3, 4), np.float32)], (2, 4)),
        ("aten::add.out", [(2, 3), (2, 3), 1], (6,)),
        ("aten::permute_copy.out", [(2, 3), [0, 2, 1]], (3, 2)),
        ("aten::_softmax.out", [(2, 3), 2, False], (2, 3)),
        ("aten::addmv.out", [(2,), (2, 3), (3, 2), 1, 1], (2,)),
        ("aten::gather.out", [(2, 3), 0, np.zeros((2, 3), np.int64), False], (1, 2, 3)),
        ("aten::tril.out", [(2, 3), 0], (2, 3, 1)),
    ],
)
def test_ranks_that_fail_at_the_first_call_cannot_run(command, operator, args, result, dynamic):
    write_step(operator, args, result, dynamic)
    with pytest.raises(pte.InvalidArgument, match=operator):
        pte.load("step.pte")(*(np.ones(arg, np.float32) for arg in args if isinstance(arg, tuple)))
    checked = command("check", "--full", "step.pte")
    assert checked.status == 1
    assert f"forward: cannot run: InvalidArgument: {operator}: " in checked.out
    assert "cannot run" in command("inspect", "step.pte").out


@pytest.mark.parametrize(
    ("operator", "args", "result"),
    [
        ("aten::mm.out", [(2, 3), (4, 5)], (2, 5)),
        ("aten::ones.out", [[2]], (3,)),
        ("aten::split_copy.Tensor_out", [(3,), 2, 0], (2,)),
    ],
)
def test_other_results_that_do_not_fit_cannot_run(command, operator, args, result):
    write_step(operator, args, result)
    assert command("check", "--full", "step.pte").status == 1


@pytest.mark.parametrize(
    ("operator", "args", "result"),
    [
        ("aten::linalg_solve_triangular.out", [(6, 6), (4, 2), True, True, False], (4, 2)),
        ("aten::linalg_matrix_exp.out", [(2**15, 2**15)], (2**15, 2**15)),
    ],
    ids=["bounds that differ", "too large to try"],
)
def test_a_step_that_may_run_is_left_in_doubt(command, operator, args, result):
    write_step(operator, args, result, dynamic=True)
    checked = command("check", "--full", "step.pte")
    assert checked.status == 0
    assert checked.out.endswith("; only a call can check the shapes of 1 step\n")


@pytest.mark.parametrize(
    ("options", "words"), [({}, "where the program has a number"), ({"input_spec": "T1#1("}, "containers is damaged")]
)
def test_other_damage_that_fails_every_call_cannot_run(command, options, words):
    b = MethodBuilder(**options)
    b.output(b.call("aten::neg.out", b.input("float32", (2,)), out=b.scalar()))
    Path("step.pte").write_bytes(program_bytes(b))
    checked = command("check", "--full", "step.pte")
    assert (checked.status, words in checked.out) == (1, True)


def test_a_method_with_no_graph_is_left_in_doubt(command):
    write_step("aten::neg.out", [(2,)], (2,), dynamic=pte.ShapeDynamism.DYNAMIC_UNBOUND)
    assert "only a call can check its shapes, since a tensor has no bound" in command("check", "--full", "step.pte").out


def test_no_exported_program_is_faulted(command):
    printed = command("check", "--full", *map(str, PROGRAMS.glob("*.pte"))).out
    assert "can run" in printed
    assert "InvalidArgument" not in printed


@pytest.mark.parametrize("static", [True, False])
def test_no_call_that_pytorch_made_is_faulted(static):
    def value_like(arg):
        return Value(scalar_type_of(arg.dtype), arg.shape, arg.shape, static) if isinstance(arg, np.ndarray) else arg

    in_doubt = []
    for name, recordings in RECORDED.items():
        for recording in recordings:
            args, outputs = mapped(value_like, recording.arguments), mapped(value_like, recording.results)
            if outputs and all(isinstance(output, Value) for output in outputs):
                many = len(outputs) > 1 or name.startswith(("aten::split", "aten::unbind"))
                node = Node(operator_named(name), tuple(args), tuple(outputs), (), many)
                inputs = [arg for arg in leaves(args) if isinstance(arg, Value)]
                in_doubt.append(rehearse(Graph(inputs, outputs, [Block([node])], [], {})))
    assert sum(in_doubt) < len(in_doubt) / 20
