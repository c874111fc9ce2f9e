"""An operator that the engine lacks runs as its parts, or else whole on its own kernel."""

import numpy as np
import pytest

import pte
from pte.graph import calls
from pte.kernels.operator import Family
from pte.kernels.table import find_operator
from tests.accel.tracing import ISAS, Net, load_native, needs_engine, programs

pytestmark = needs_engine


@pytest.fixture
def decompose_digamma(monkeypatch):
    """Gives digamma a decomposition."""

    def give(decomposition):
        family = Family("Tests", elementwise=True, decomposition=decomposition)
        family.define("aten::digamma.out")(find_operator("aten::digamma.out").function)
        (operator,) = family.operators.values()
        monkeypatch.setattr(
            calls, "find_operator", lambda name: operator if name == operator.name else find_operator(name)
        )

    return give


def listed(steps):
    return [(*step.operators, step.backend) for step in steps]


@programs(20)
def test_variance_and_mean_over_any_axes(net):
    x = net.operand(net.shape(1, 4, empty=False))
    axes = net.permutation(x.rank)[: net.number(1, x.rank)]
    variance, mean = net.call("var_mean.correction_out", x, axes, net.number(0, 1), net.flag(), outs=2)
    both = [net.call("_to_copy", result, False, None, dtype="float32") for result in (variance, mean)]
    net.check(*net.pick(both, both[:1], both[1:]), tolerance=1e-5, all_native=False)


@programs(10)
def test_a_matrix_times_a_vector_of_any_size(net):
    rows, depth = net.size(1, 5, 33), net.size(1, 7, 20)
    operands = net.operand(net.broadcastable([rows])), net.operand([rows, depth]), net.operand([depth])
    net.check(net.call("addmv", *operands, net.pick(0, 1, 0.5), net.pick(1, -2)), tolerance=1e-5)


def test_explain_lists_the_files_operators_with_their_work_and_trace_names_their_results():
    net = Net()
    x, matrix = net.input([3]), net.input([4, 3])
    product = net.call("addmv", x_plus := net.input([4]), matrix, x, 0, 1)
    variance = net.call("var", net.call("add", product, x_plus, 1), [0], True, False, dtype="float32")
    model, (inputs, _) = load_native(net.program(variance), ISAS[-1]), net.calls()
    assert listed(model.explain()) == [(f"aten::{name}.out", "native") for name in ("addmv", "add", "var")]
    assert [step.multiply_adds for step in model.explain()] == [12, 0, 0]
    traced, expected = model.trace(*inputs), pte.load(net.program(variance), backend="reference").trace(*inputs)
    assert list(traced) == list(expected) == ["0:aten::addmv.out", "1:aten::add.out", "2:aten::var.out"]
    for name in traced:
        np.testing.assert_allclose(traced[name], expected[name], 1e-5)


def test_parts_are_folded_rewritten_and_fused_with_their_neighbours():
    """The scaled product with a constant becomes a linear layer, which takes in the factor and the activation."""
    net = Net()
    weight, bias = net.weight(16, 8), net.weight(8)
    result = net.call("relu", net.call("addmm", bias, net.input([4, 16]), weight, 1, 0.5))
    assert listed(net.check(result, tolerance=1e-5)) == [("aten::addmm.out", "aten::relu.out", "native")]
    twin = Net()
    layer = twin.call("relu", twin.call("linear", twin.input([4, 16]), twin.weight(8, 16), twin.weight(8)))
    models = [load_native(n.program(out), ISAS[-1]) for n, out in ((net, result), (twin, layer))]
    assert len({len(model._catalog.compile("forward").plan.code) for model in models}) == 1


def test_a_node_runs_whole_if_one_part_is_refused(decompose_digamma):
    decompose_digamma(lambda emit: None)
    net = Net()
    result = net.call("digamma", net.input([5]))
    assert listed(net.check(result, all_native=False)) == [("aten::digamma.out", "reference")]

    def parts(emit, input: object):
        return emit("lgamma", emit("exp", input))

    decompose_digamma(parts)
    (step,) = net.check(result, all_native=False)
    assert step.backend == "reference" and "of its parts, aten::lgamma.out: the engine has no kernel" in step.reason


def test_a_decomposition_that_never_ends_is_given_up(decompose_digamma, monkeypatch):
    def parts(emit, input: object):
        return emit("digamma", emit("neg", input))

    decompose_digamma(parts)
    monkeypatch.setattr("pte.kernels.emitter.operator_named", lambda name: calls.find_operator(f"aten::{name}.out"))
    net = Net()
    assert listed(net.check(net.call("digamma", net.input([5])), all_native=False)) == [
        ("aten::digamma.out", "reference")
    ]


def test_a_parts_run_time_check_names_the_files_operator():
    net = Net()
    operands = net.input([2]), net.input([2, net.varying(5)]), net.input([net.varying(5)])
    model = load_native(net.program(net.call("addmv", *operands, 1, 1)), ISAS[-1])
    with pytest.raises(pte.InvalidArgument, match=r"aten::addmv\.out: rows of 3 elements cannot multiply columns of 4"):
        model(np.ones(2, np.float32), np.ones((2, 3), np.float32), np.ones(4, np.float32))


@programs(5)
def test_parts_among_many_nodes_and_inside_a_loop(net):
    def body(x):
        for turn in range(net.number(1, 70)):
            x = net.call("hardsigmoid" if turn % 30 == 7 else "sin", net.call("add", x, first, 1))
        return x

    first = net.operand(net.shape(1, 3))
    net.check(net.repeat(2, body, net.call("hardsigmoid", first)), tolerance=1e-5)


def test_a_factor_past_float32_gives_infinities_without_a_warning():
    net = Net()
    net.check(net.call("addmv", net.input([2]), net.input([2, 1]), net.input([1]), 1, 1e300))


@programs(5)
def test_a_softmax_of_doubles_along_an_axis_that_cannot_be_empty(net):
    net.maybe_specials()
    input = net.operand(list(map(int, net.shape(empty=False))), "float64")
    net.check(net.call("_softmax", input, net.axis(max(input.rank, 1)), False), tolerance=1e-14)


@programs(4)
def test_the_gradient_of_overlapping_maxima(net):
    image = net.operand([*net.pick([], [net.size(2)]), 3, net.size(5, 8, least=3), net.size(4, 9, least=3)])
    window = [3, 3], [net.number(1, 2)] * 2, [1, 1], [1, 1], False
    peaks, indices = net.call("max_pool2d_with_indices", image, *window, outs=2)
    gradient = net.call("max_pool2d_with_indices_backward.grad_input", peaks, image, *window, indices, dtype="float32")
    net.check(gradient, tolerance=1e-6)
