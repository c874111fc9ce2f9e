"""Programs that no exporter writes, and whose every index is in range, are refused or run right."""

import numpy as np
import pytest

import pte
from tests.accel import quantized
from tests.accel.tracing import Net, needs_engine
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


def on_both(program, *inputs):
    """The reference backend's first result, which the native one must give too."""
    (expected,), (got,) = (pte.load(program, backend=backend)(*inputs) for backend in ("reference", "native"))
    np.testing.assert_allclose(got, expected, 1e-5, 1e-6)


@needs_engine
def test_a_permute_that_only_changes_a_quantized_weights_type():
    net = Net()
    integers = net.constant(net.elements([40, 3], "int8"))
    halves = quantized.call(net, "dequantize_per_tensor", integers, 0.5, 0, -128, 127, 1, None, dtype="float16")
    weight = net.call("permute_copy", halves, [0, 1], dtype="float32")
    result = net.call("mm", quantized.Coding(0.25, 0).operand(net, [2, 40]), weight)
    on_both(net.program(result), *next(net.calls()))


@needs_engine
@pytest.mark.parametrize("odd", ["mask", "guard", "batch"])
def test_what_only_looks_like_attention(odd):
    net, length = Net(), 0 if odd == "batch" else 4
    scores = net.call("bmm", net.input([1, 7, 3]), net.input([1, 3, length]))
    if odd != "guard":
        scores = net.call(*(["add", scores, 2.0, 1] if odd == "mask" else ["view_copy", scores, [50, 7, 0]]))
    weights = net.call("_softmax", scores, -1, False)
    if odd == "guard":
        weights = net.call("where.self_out", net.input([1, 7, 4], "bool"), 0, 1.0)
    result = net.call("bmm", weights, net.input([scores.shape[0], length, 2]))
    on_both(net.program(result), *next(net.calls()))


@needs_engine
def test_an_empty_list_of_sizes_beside_scales():
    b = MethodBuilder()
    out = b.tensor("float32", (1, 1))
    b.output(b.call("aten::upsample_nearest2d.vec_out", b.input("float32", (1, 1, 1, 1)), [], [2.0, 2.0], out=out))
    with pytest.raises(pte.InvalidArgument, match="shape"):
        load(b, backend="native")(ONE.reshape(1, 1, 1, 1))


@pytest.mark.parametrize("call", [("aten::_local_scalar_dense", ONE), ("executorch_prim::et_view.default", ONE, [1])])
def test_an_empty_list_for_a_single_result(call, backend):
    b = MethodBuilder()
    b.call(*call, out=[])
    with pytest.raises(pte.InvalidProgram, match="one result"):
        load(b, backend=backend)


@needs_engine
def test_a_division_whose_check_is_jumped_over():
    b = MethodBuilder()
    size = b.call("aten::sym_size.int", b.input("float32", (4,), dynamic=True), 0, out=b.scalar())
    jump = b.jump()
    b.output(b.call("executorch_prim::floordiv.Scalar", 7, size, out=b.scalar()))
    b.land(jump)
    with pytest.raises(pte.InvalidArgument, match="division by zero"):
        load(b, backend="native")(ONE[:0])


@needs_engine
@pytest.mark.filterwarnings("error")
def test_complex_scales_are_not_packed_into_a_layer():
    b, weight = MethodBuilder(), np.ones((2, 3), np.int8)
    coding = (-128, 127, 1, None)
    name, shape = "quantized_decomposed::dequantize_per_{}.out", ("float32", (2, 3))
    input = b.call(name.format("tensor"), b.input("int8", (2, 3)), 0.5, 0, *coding, out=b.tensor(*shape))
    rows = b.call(name.format("channel"), weight, np.ones(2, np.complex64), None, 0, *coding, out=b.tensor(*shape))
    b.output(b.call("aten::linear.out", input, rows, None, out=b.tensor("float32", (2, 2))))
    with pytest.raises(pte.InvalidArgument, match="imaginary"):
        load(b, backend="native")(weight)


@needs_engine
def test_a_pool_does_not_take_over_a_quantization_that_has_less_room():
    b = MethodBuilder()
    image, floats = b.input("float32", (9, 2, 2), dynamic=True), b.tensor("float32", (9, 2, 2), dynamic=True)
    b.call("aten::avg_pool2d.out", image, [1], [1], [0], False, True, None, out=floats)
    integers = b.tensor("int8", (2, 2, 2), dynamic=True)
    b.output(b.call("quantized_decomposed::quantize_per_tensor.out", floats, 0.5, 0, -128, 127, 1, out=integers))
    model = load(b, backend="native")
    assert [len(step.operators) for step in model.explain()] == [1, 1]
    assert model(np.ones((2, 2, 2), np.float32))[0].tolist() == [[[2, 2]] * 2] * 2
    with pytest.raises(pte.InvalidArgument, match="past its bound of 2"):
        model(np.ones((9, 2, 2), np.float32))


@needs_engine
def test_a_transposed_weight_that_is_no_matrix():
    b = MethodBuilder()
    weight = b.call("aten::permute_copy.out", np.ones(3, np.float32), [1, 0], out=b.tensor("float32", (3, 3)))
    b.output(b.call("aten::mm.out", b.input("float32", (2, 3)), weight, out=b.tensor("float32", (2, 3))))
    with pytest.raises(pte.InvalidArgument, match="permute"):
        load(b, backend="native")(np.ones((2, 3), np.float32))
