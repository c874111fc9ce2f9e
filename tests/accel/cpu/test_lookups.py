"""Native indexing equals the reference kernels, and refuses an index out of range."""

import numpy as np
import pytest

import pte
from tests.accel.tracing import Net, assert_native, native_models, needs_engine, programs

pytestmark = needs_engine

ELEMENTS = ("float32", "int64", "float16", "uint8", "bool")


def indices(net, shape, low, high):
    return net.operand(shape, net.pick("int64", "int32"), within=(low, high))


def index_list(net, shape):
    """Indices for some axes of a tensor, which broadcast together."""
    common, chosen = net.shape(0, 2), net.number(0, len(shape) - 1)
    picks = [axis == chosen or net.flag() for axis in range(net.number(chosen + 1, len(shape)))]
    return [indices(net, net.broadcastable(common), -n, n) if pick else None for n, pick in zip(shape, picks)]


def fixed_shape(net):
    return [net.pick(2, 1, 3, 9) for _ in range(net.number(1, 4))]


@programs(12)
def test_embedding(net):
    rows, columns = net.number(1, 9), net.pick(1, 3, 16, 33)
    table = net.weight(rows, columns) if net.flag() else net.operand([rows, columns], net.pick(*ELEMENTS))
    net.check(net.call("embedding", table, indices(net, net.shape(0, 3), 0, rows), -1, False, False))


@programs(15)
def test_index_select(net):
    shape = net.shape(1)
    axis = net.axis(len(shape))
    shape[axis] = net.number(1, 9)
    input = net.operand(shape, net.pick(*ELEMENTS))
    net.check(net.call("index_select", input, axis, indices(net, net.shape(0, 1), 0, shape[axis])))


@programs(15)
def test_gather(net):
    shape = fixed_shape(net)
    axis = net.axis(len(shape))
    picked = [net.size(*range(1, size + 1)) for size in shape]
    picked[axis] = net.size(1, 4, 17, 0)
    input = net.operand(shape, net.pick(*ELEMENTS))
    net.check(net.call("gather", input, axis, indices(net, picked, 0, shape[axis]), False))


@programs(25)
def test_advanced_indexing(net):
    shape = fixed_shape(net)
    net.check(net.call("index.Tensor_out", net.operand(shape, net.pick(*ELEMENTS)), index_list(net, shape)))


@programs(20)
def test_index_put_into_state(net):
    shape, dtype = fixed_shape(net), net.pick(*ELEMENTS)
    state = net.state(net.elements(shape, dtype), dim_order=net.permutation(len(shape)))
    where = index_list(net, shape)
    # Each value depends on its place alone, so repeated indices agree.
    values = net.call("index.Tensor_out", net.operand(shape, dtype), where) if net.flag() else net.operand([], dtype)
    before = net.call("clone", state, None)
    net.write("aten::index_put_", state, where, values, False)
    net.check(before, net.call("clone", state, None))


@programs(20)
def test_index_put_assigns_the_last_of_equal_indices_or_adds_them_all(net):
    shape, accumulate = fixed_shape(net), net.flag()
    dtype = net.pick("float32", "int64", "uint8", "bool", "float64")
    where = index_list(net, shape)
    values = net.call("index.Tensor_out", net.operand(shape, dtype), where)
    if accumulate and net.flag():
        state = net.state(net.elements(shape, dtype))
        net.write("aten::index_put_", state, where, values, True)
        net.check(net.call("clone", state, None), tolerance=1e-6)
    else:
        net.check(net.call("index_put", net.operand(shape, dtype), where, values, accumulate), tolerance=1e-6)


@programs(30)
def test_scatter(net):
    net.maybe_specials()
    shape, dtype = fixed_shape(net)[: net.number(0, 4)], net.pick("float32", "float32", "int64", "int8", "float64")
    axis, within = net.axis(len(shape) or 1), None if dtype.startswith("float") else (-9, 9)
    picked = [net.size(*range(1, size + 1)) for size in shape]
    if shape:
        picked[axis] = net.size(1, 4, 17, 130, 0)
    input, index = net.operand(shape, dtype, within), indices(net, picked, 0, shape[axis] if shape else 1)
    source = net.operand([size + net.number(0, 1) for size in picked], dtype, within)
    reductions = ("sum", "prod", "amax", "amin", *(["mean"] if dtype == "float32" else []))
    name, *rest = net.pick(
        ("scatter.src_out", source),
        ("scatter.value_out", 3),
        ("scatter_add", source),
        ("scatter.value_reduce_out", -1, net.pick("add", "multiply")),
        *[("scatter_reduce.two_out", source, net.pick(*reductions), net.flag())] * 4,
    )
    net.check(net.call(name, input, axis, index, *rest, dtype=dtype), tolerance=1e-6)


@pytest.mark.parametrize("index_shape", [[70, 300], [70, 1]])
def test_threads_share_a_long_gather_and_name_its_first_bad_index(index_shape):
    net = Net()
    index = net.call("expand_copy", net.input(index_shape, "int32", within=(0, 5)), [70, 300], False)
    gathered = net.call("gather", net.weight(5, 300), 0, index, False)
    net.check(gathered)
    bad = np.zeros(index_shape, np.int32)
    bad[40], bad[69] = 7, 8
    for model in native_models(net.program(gathered)).values():
        with pytest.raises(pte.InvalidArgument, match="index 7 is out of range"):
            model(bad)


def test_index_put_of_more_dimensions_than_the_engine_walks():
    net = Net()
    state = net.state(np.zeros([2] * 8, np.float32))
    net.write("aten::index_put_", state, [net.input([1, 1], "int64", within=(0, 2))], net.input([]), False)
    net.check(net.call("clone", state, None), all_native=False)


LOOKUPS = {
    "embedding": lambda net, table, index: net.call("embedding", table, index, -1, False, False),
    "index_select": lambda net, table, index: net.call("index_select", table, 0, index, dim_order=(1, 0)),
    "gather": lambda net, table, index: net.call("gather", table, 0, net.call("unsqueeze_copy", index, 1), False),
    "index": lambda net, table, index: net.call("index.Tensor_out", table, [index]),
}


@pytest.mark.parametrize("name", LOOKUPS)
@pytest.mark.parametrize("bad", [5, -6, 2**32, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_is_named_and_the_method_stays_usable(name, bad):
    net = Net()
    table = net.weight(5, 3)
    program = net.program(LOOKUPS[name](net, table, net.input([2], "int64", within=(0, 5))))
    for model in native_models(program).values():
        assert_native(model)
        with pytest.raises(pte.InvalidArgument, match=f"aten::{name}.*: index {bad} is out of range .* size 5"):
            model(np.array([0, bad], np.int64))
        np.testing.assert_array_equal(model(np.array([4, 0], np.int64))[0][:, 0], table.example[[4, 0], 0])


@pytest.mark.parametrize("name", ["embedding", "index_select", "gather"])
def test_a_negative_index_does_not_wrap_where_pytorch_refuses_it(name):
    net = Net()
    program = net.program(LOOKUPS[name](net, net.weight(5, 3), net.input([2], "int64", within=(0, 5))))
    for model in native_models(program).values():
        with pytest.raises(pte.InvalidArgument, match="index -1 is out of range"):
            model(np.array([0, -1], np.int64))


def test_a_refused_index_put_writes_nothing():
    net = Net()
    state = net.state(np.zeros((4, 3), np.float32), name="cache")
    net.write("aten::index_put_", state, [net.input([2], "int64", within=(0, 4))], net.input([2, 3]), False)
    for model in native_models(net.program(net.call("clone", state, None))).values():
        assert_native(model)
        with pytest.raises(pte.InvalidArgument, match="index 4 is out of range"):
            model(np.array([1, 4], np.int64), np.ones((2, 3), np.float32))
        assert not model.state["cache"].any()
