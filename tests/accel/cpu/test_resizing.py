"""Native resizing and grid sampling equal the reference kernels."""

import numpy as np
import pytest

import pte
from tests.accel.tracing import ISAS, TAILS, Net, load_native, needs_engine, programs

pytestmark = needs_engine

NEAREST = [f"{name}{rank}d" for name in ("upsample_nearest", "_upsample_nearest_exact") for rank in (1, 2, 3)]
ANTIALIASED = ["_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa", "_upsample_lanczos2d_aa"]
MIXING = ["upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d", *ANTIALIASED]


def resized(net, name, dtype="float32", channels=(*TAILS[:13], 65), lengths=(1, 2, 5, 12, 21)):
    rank = next(rank for rank in (1, 2, 3) if f"{rank}d" in name)
    lengths = lengths[:4] if rank == 3 else lengths
    input = net.operand([net.size(1, 2), net.size(*channels), *(net.size(*lengths) for _ in range(rank))], dtype)
    scales = [net.pick(None, None, 0.3, 1.0, 1.7, 2.0) for _ in range(rank)]
    sizes = [max(int(n * scale), 1) if scale else net.pick(*lengths) for n, scale in zip(input.shape[2:], scales)]
    # A scale that disagrees with the sizes can leave an antialiased pixel with no source at all.
    scales = [None] * rank if input.dynamic and name in ANTIALIASED else scales
    return net.call(name, input, sizes, *([] if name in NEAREST else [net.flag()]), *scales, dtype=dtype)


@programs(10)
def test_nearest_copies_any_type(net):
    net.maybe_specials()
    net.check(resized(net, net.pick(*NEAREST), net.pick("float32", "uint8", "float64")))


@programs(20)
def test_filters_that_mix_pixels(net):
    net.check(resized(net, net.pick(*MIXING)), tolerance=1e-5)


@programs(6)
def test_bytes_round_as_the_reference_does(net):
    net.check(resized(net, net.pick("upsample_bilinear2d", "upsample_bicubic2d", *ANTIALIASED), "uint8"))


@programs(1)
def test_resizing_that_threads_share(net):
    names = ("upsample_nearest2d", net.pick("upsample_bilinear2d", "_upsample_bilinear2d_aa"))
    net.check(*(resized(net, name, channels=(3, 70), lengths=(31, 67)) for name in names), tolerance=1e-5)


@programs(8)
def test_a_scale_gives_the_size(net):
    input = net.operand([net.size(1, 2), net.size(*TAILS[:15]), net.size(3, 10, least=3), net.size(7, 20, least=3)])
    scales = [net.pick(0.5, 2.0, 0.7), net.pick(1.5, 1.1)]
    nearest = net.call("upsample_nearest2d.vec_out", input, None, scales)
    net.check(nearest, net.call("upsample_bilinear2d.vec_out", input, None, net.flag(), scales), tolerance=1e-5)


@programs(3)
def test_the_size_may_be_another_tensors(net):
    input, like = net.operand([1, 3, net.size(4, 9), 5]), net.input([net.varying(11), net.varying(7)])
    net.check(net.call("upsample_bilinear2d.vec_out", input, net.sizes(like), net.flag(), None), tolerance=1e-5)


@pytest.mark.parametrize("rounding", ["trunc", "ceil", "round"])
@pytest.mark.parametrize("arithmetic", ["add", "sub", "mul", "truediv"])
def test_a_size_may_be_computed_through_floats(arithmetic, rounding):
    net = Net()
    input = net.input([1, 2, net.varying(9, least=3)])
    length = net.integer("executorch_prim::sym_float.Scalar", net.sizes(input)[2])
    scaled = net.integer(f"executorch_prim::{arithmetic}.Scalar", length, 1.5)
    size = net.integer(f"executorch_prim::{rounding}.Scalar", scaled)
    net.check(net.call("upsample_nearest1d", input, [size], None), net.call("scalar_tensor", scaled, dtype="float32"))


@programs(16)
def test_grid_sampling(net):
    net.maybe_specials()
    rank, batch = net.pick(2, 2, 3), net.size(1, 2)
    input = net.operand([batch, net.size(*TAILS[:14]), *(net.size(1, 2, 5, 8) for _ in range(rank))])
    net.specials = ()
    grid = net.operand([batch, *(net.size(1, 3, 7) for _ in range(rank - 1)), net.size(1, 5, 41), rank])
    interpolation = net.number(0, 4 - rank)
    result = net.call(f"grid_sampler_{rank}d", input, grid, interpolation, net.number(0, 2), net.flag())
    net.check(result, tolerance=2e-5)


@programs(4)
def test_coordinates_in_sixteen_bits_round_at_each_operation(net):
    input, grid = net.operand([1, net.pick(2, 9), 30, 41], "float16"), net.operand([1, 5, 9, 2], "float16")
    arguments = (net.number(0, 2), net.number(0, 2), net.flag())
    net.check(net.call("grid_sampler_2d", input, grid, *arguments, dtype="float16"), tolerance=1e-3)


@pytest.mark.parametrize("padding", [0, 1, 2])
@pytest.mark.parametrize("interpolation", [0, 1, 2])
def test_a_wild_coordinate_spoils_only_its_own_point(interpolation, padding):
    net = Net()
    input, grid = net.input([1, 2, 3, 3]), net.input([1, 1, 6, 2])
    program = net.program(net.call("grid_sampler_2d", input, grid, interpolation, padding, True))
    points = np.float32([0, np.nan, np.inf, -np.inf, 3e38, -3e9]).repeat(2).reshape(grid.shape)
    for isa in ISAS:
        (result,) = load_native(program, isa)(input.example, points)
        np.testing.assert_array_equal(result[0, :, 0, 0], input.example[0, :, 1, 1])


@pytest.mark.parametrize("position", [5, -6])
def test_a_position_outside_the_image_is_an_error(position):
    net = Net()
    input, columns = net.input([2, 3, 5]), net.input([4], "int64", (0, 5))
    model = load_native(net.program(net.call("index.Tensor_out", input, [None, None, columns])), ISAS[-1])
    with pytest.raises(pte.InvalidArgument, match=f"index {position} is out of range"):
        model(input.example, np.int64([0, position, 1, 2]))
