"""Native views, copies, joins, padding and new tensors equal the reference kernels, in every type."""

import numpy as np
import pytest

import pte
from tests.accel.tracing import INTEGERS, Net, native_models, needs_engine, programs

pytestmark = needs_engine

MOVED = ("float32", "float32", "float64", "float16", "complex64", "complex128", "bool", *INTEGERS)


def any_tensor(net, min_rank=0):
    net.maybe_specials()
    return net.operand(net.shape(min_rank), net.pick(*MOVED))


@programs(25)
def test_permute_into_any_layout(net):
    input = any_tensor(net)
    axes = [axis - net.pick(0, input.rank) for axis in net.permutation(input.rank)]
    net.check(net.call("permute_copy", input, axes, dim_order=net.permutation(input.rank)))


@programs(6)
def test_transpositions_that_threads_share(net):
    input = net.operand([net.size(2, 5), net.size(3, 48, 67), net.size(260, 403)], net.pick("float32", "int16"))
    net.check(*(net.call("permute_copy", input, axes) for axes in ([0, 2, 1], [2, 1, 0], [1, 0, 2])))


@programs(25)
def test_floats_and_bytes_between_planes_and_pixels(net):
    shape = [net.size(1, 2), net.size(3, 3, 4, 8, 13, 70, 135), net.size(1, 7, 64, 129, 9000)]
    input = net.operand(shape, net.pick("float32", "int8"))
    net.check(*(net.call("permute_copy", input, axes) for axes in ([0, 2, 1], [0, 1, 2])))


@programs(25)
def test_reshapes(net):
    input = any_tensor(net, 1)
    axis, sizes = net.number(0, input.rank - 1), net.sizes(input)
    joined = 1
    for size in sizes[axis:]:
        joined = net.integer("executorch_prim::mul.Scalar", joined, size) if input.dynamic else joined * size
    unsqueezed = net.call("unsqueeze_copy", input, axis)
    net.check(
        net.call("view_copy", input, [*sizes[:axis], joined]),
        net.call("view_copy", input, sizes[::-1]),
        net.call("squeeze_copy.dims_out", unsqueezed, [axis]),
        unsqueezed,
    )


@programs(30)
def test_slices_clamp_their_limits(net):
    input = any_tensor(net, 1)
    axis = net.axis(input.rank)
    start, end = (net.pick(None, net.number(-9, 9), 2**63 - 1, -(2**63)) for _ in range(2))
    step = net.pick(1, 2, 3, 100, 2**63 - 1)
    bound = input.shape if input.dynamic else None
    net.check(net.call("slice_copy.Tensor_out", input, axis, start, end, step, bound=bound))


@programs(15)
def test_select(net):
    input = net.operand(net.shape(1, empty=False), net.pick(*MOVED))
    axis = net.axis(input.rank)
    index = net.pick(0, -1) if input.dynamic else net.axis(input.shape[axis])
    net.check(net.call("select_copy.int_out", input, axis, index))


@programs(15)
def test_expand(net):
    shape = net.shape()
    input, like = net.operand(net.broadcastable(shape), net.pick(*MOVED)), net.input(shape)
    net.check(net.call("expand_copy", input, net.sizes(like), False))


@programs(15)
def test_split_with_parts_unread(net):
    shape = net.shape(1)
    axis, sizes = net.axis(len(shape)), [net.number(0, 9) for _ in range(3)]
    shape[axis] = sum(sizes)
    parts = net.call("split_with_sizes_copy", net.operand(shape, net.pick(*MOVED)), sizes, axis, outs=None)
    net.check(*parts[net.number(0, 2) :])


@programs(25)
def test_cat_of_mixed_layouts_and_types(net):
    shape, dtype = net.shape(1), net.pick("float32", "int64", "uint8", "bool")
    axis, parts = net.axis(len(shape)), []
    for _ in range(net.number(1, 3)):
        shape = list(shape)
        shape[axis] = net.size(2, 0, 1, 9, least=0)
        parts.append(net.operand(shape, net.pick(dtype, dtype, "int8")))
    if net.flag():
        parts.append(net.constant(np.zeros(0, dtype)))
    net.check(net.call("cat", parts, axis))


@programs(20)
def test_constant_padding(net):
    input = net.operand(net.shape(1), net.pick(*MOVED))
    amounts = [net.number(0, 3) for _ in range(2 * net.number(1, input.rank))]
    net.check(net.call("constant_pad_nd", input, amounts, net.pick(0, 1, 7)))


@programs(8)
def test_negative_padding_crops(net):
    input = net.operand([net.size(4, 5, least=4), net.size(4, 9, least=4)])
    net.check(net.call("constant_pad_nd", input, [net.number(-2, 2) for _ in range(4)], 1.5))


@programs(15)
def test_new_tensors_of_a_dynamic_size(net):
    input = net.input([net.varying(net.pick(2, 9, 40), least=0), 3])
    (rows, _), dtype = net.sizes(input), net.pick("float32", "float64", *INTEGERS)
    net.check(
        net.call("full", [rows, 2], net.pick(3, rows), dtype=dtype),
        net.call("full_like", input, 2, None, dtype=dtype),
        net.call("scalar_tensor", rows, dtype=dtype),
        net.call("arange.start_out", net.pick(0, -4), rows, net.number(1, 3), dtype=dtype),
    )


@programs(15)
def test_a_position_read_from_a_tensor(net):
    input = net.operand([9, net.size(3, 17)])
    position = net.integer("aten::_local_scalar_dense", net.input([1], net.pick(*INTEGERS[:4]), within=(-9, 9)))
    end = net.integer("executorch_prim::add.Scalar", position, net.number(0, 4))
    net.check(
        net.call("select_copy.int_out", input, 0, position),
        net.call("slice_copy.Tensor_out", input, 0, position, end, net.number(1, 2), bound=input.shape),
    )


@programs(15)
def test_integer_arithmetic_equals_pythons(net):
    a, b = (net.integer("aten::_local_scalar_dense", net.input([], "int64", within=(1, 30))) for _ in range(2))
    a = net.integer("executorch_prim::sub.Scalar", a, 15)
    b = net.integer("executorch_prim::mul.Scalar", b, net.pick(1, -1))
    names = ("add", "mul", "floordiv", "mod", "sym_max", "sym_min")
    results = (net.integer(f"executorch_prim::{name}.Scalar", a, b) for name in names)
    net.check(*(net.call("scalar_tensor", result, dtype="int64") for result in results))


@pytest.mark.parametrize("position", [4, -5, 2**62, 2**63 - 1, -(2**63)])
def test_a_position_out_of_range_is_an_error_and_the_method_stays_usable(position):
    net = Net()
    input, index = net.input([4, 3]), net.input([], "int64", within=(0, 4))
    program = net.program(net.call("select_copy.int_out", input, 0, net.integer("aten::_local_scalar_dense", index)))
    for model in native_models(program).values():
        with pytest.raises(pte.InvalidArgument, match=f"index {position} is out of range .* size 4"):
            model(input.example, np.array(position, np.int64))
        np.testing.assert_array_equal(model(input.example, np.array(-1, np.int64))[0], input.example[3])


def test_sizes_that_do_not_broadcast_are_an_error():
    net = Net()
    program = net.program(net.call("add", net.input([net.varying(5)]), net.input([net.varying(5)]), 1))
    for model in native_models(program).values():
        with pytest.raises(pte.InvalidArgument, match="sizes 4 and 2 do not broadcast"):
            model(np.ones(4, np.float32), np.ones(2, np.float32))


def test_more_dimensions_than_the_engine_walks_fall_back():
    net = Net()
    steps = net.check(net.call("neg", net.input([2] * 9)), all_native=False)
    assert [step.reason for step in steps] == ["a tensor has more than 8 dimensions"]


@programs(20)
def test_padding_with_edges_and_mirrors(net):
    axes = net.number(1, 3)
    shape = [*(net.size(1, 3) for _ in range(net.number(1, 2))), *(net.size(3, 4, 9, least=3) for _ in range(axes))]
    input, amounts = net.operand(shape, net.pick("float32", "int64")), [net.number(0, 2) for _ in range(2 * axes)]
    net.check(*(net.call(f"{kind}_pad{axes}d", input, amounts) for kind in ("replication", "reflection")))


@programs(20)
def test_flip_and_repeat(net):
    input = net.operand(net.shape(min_rank=1, max_rank=3), net.pick("float32", "int8"))
    flipped = net.call("flip", input, net.permutation(input.rank)[: net.number(1, input.rank)])
    net.check(flipped, net.call("repeat", input, [net.number(1, 3) for _ in range(input.rank + net.number(0, 1))]))


@programs(10)
def test_pixel_shuffle(net):
    factor = net.number(1, 3)
    input = net.operand([*net.pick([], [2], [2, 3]), net.pick(1, 5) * factor**2, net.size(1, 4), net.size(3, 9)])
    net.check(net.call("pixel_shuffle", input, factor))


@programs(10)
def test_slice_scatter(net):
    rows, start, step = net.size(1, 5), net.number(-7, 3), net.number(1, 3)
    source = net.operand([rows, len(range(9)[start:8:step])])
    net.check(net.call("slice_scatter", net.operand([rows, 9]), source, 1, start, 8, step))


@programs(10)
def test_diagonals_and_triangles(net):
    input, offset = any_tensor(net, 2), net.pick(0, net.number(-6, 6), 2**40)
    axes = [axis - net.pick(0, input.rank) for axis in net.permutation(input.rank)[:2]]
    diagonal = net.call("diagonal_copy", input, offset, *axes)
    scattered = net.call("diagonal_scatter", input, net.call("flip", diagonal, [-1]), offset, *axes)
    is_real = input.example.dtype.name in ("float32", "float64", "bool", *INTEGERS)
    net.check(diagonal, scattered, *(net.call(name, input, offset) for name in ("tril", "triu") if is_real))


@programs(12)
def test_overlapping_windows_feed_any_step(net):
    size, shape = net.number(1, 6), [net.size(1, 3), net.size(1, 4)]
    shape[axis := net.axis(2)] = net.size(7, 20, 33, least=6)
    windows = net.call("unfold_copy", net.operand(shape), axis, size, net.pick(1, 2, 5, 2**62))
    net.check(
        windows,
        net.call("linear", windows, net.weight(5, size), None),
        net.call("_softmax", windows, net.axis(3), False),
        net.call("sum.IntList_out", windows, [net.axis(3)], False, None),
        net.call("neg", windows),
        tolerance=2e-6,
    )


@programs(10)
def test_any_strides_through_a_tensors_memory(net):
    input = net.input([net.size(5, 7, least=5), 4, 5], net.pick(*MOVED), dim_order=net.permutation(3))
    sizes = [net.number(0, 4) for _ in range(net.number(0, 3))]
    net.check(net.call("as_strided_copy", input, sizes, [net.number(0, 9) for _ in sizes], net.pick(None, 3, 18)))


def test_strides_past_a_dynamic_tensors_end_are_an_error():
    net = Net()
    program = net.program(net.call("as_strided_copy", net.input([net.varying(9)]), [2, 2], [4, 1], 2))
    for model in native_models(program, [1]).values():
        with pytest.raises(pte.InvalidArgument, match="element 7 is not among 7"):
            model(np.ones(7, np.float32))


@programs(10)
def test_operators_that_are_made_of_slices_and_joins(net):
    shape = net.shape(1, 3, empty=False)
    input, axis = net.operand(shape, net.pick(*MOVED)), net.axis(len(shape))
    stacked = net.call("stack", [input, net.call("flip", input, [axis]), input], axis)
    net.check(
        net.call("roll", input, [net.number(-9, 9)], net.pick([axis], [])),
        net.call("transpose_copy.int_out", input, axis, 0),
        net.call("narrow_copy", stacked, axis, net.pick(-2, 0, 1), net.number(0, 2)),
        net.call("select_scatter", stacked, input, axis, net.axis(3)),
        *net.call("split_copy.Tensor_out", stacked, 2, axis, outs=None),
        *net.call("unbind_copy.int_out", stacked, axis, outs=None)[1:],
    )


@programs(6)
def test_ranges_that_fall_or_count_in_whole_floats(net):
    rows, _ = net.sizes(net.input([net.varying(20, least=0), 1]))
    net.check(
        net.call("arange.start_out", rows, net.pick(0, -3), -net.number(1, 3), dtype="int64"),
        net.call("arange.start_out", -2.0, rows, 2.0, dtype="float32"),
        net.call("arange", rows, dtype="int32"),
    )
