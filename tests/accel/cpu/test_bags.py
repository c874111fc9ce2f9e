"""Native embedding bags equal the reference kernel, and refuse bad indices and offsets."""

from dataclasses import replace

import numpy as np
import pytest

import pte
from tests.accel.tracing import Net, assert_native, native_models, needs_engine, programs

pytestmark = needs_engine


def bags(net, table, indices, offsets, mode=0, scales=None, has_last=False, padding=-1):
    return net.call("_embedding_bag", table, indices, offsets, False, mode, False, scales, has_last, padding, outs=4)[0]


@programs(10)
def test_embedding_bag(net):
    net.maybe_specials()
    rows, width, count, mode = net.number(1, 9), net.pick(1, 3, 16, 300), net.size(0, 1, 6, 40), net.number(0, 2)
    table = net.weight(rows, width) if net.flag() else net.operand([rows, width])
    indices = net.operand([count], net.pick("int64", "int32"), within=(0, rows))
    starts = net.input([net.size(1, 2, 30)], "int64", within=(0, getattr(count, "least", count) + 1))
    offsets = net.call("sort.values", starts, 0, False, outs=2)[0]
    scales = net.operand([count]) if mode == 0 and net.flag() else None
    net.check(bags(net, table, indices, offsets, mode, scales, net.flag(), net.pick(-1, 0)), tolerance=1e-6)


@pytest.mark.parametrize(
    ("indices", "offsets", "message"),
    [
        ([0, 5, 1], [0, 2], "index 5 is out of range for a dimension of size 5"),
        ([0, -1, 1], [0, 2], "index -1 is out of range"),
        *(([0, 1, 2], bad, "offsets must not decrease, and must be from 0 to 3") for bad in ([2, 1], [0, 4], [-1, 0])),
    ],
)
def test_bad_indices_and_offsets_are_named(indices, offsets, message):
    net = Net()
    chosen, starts = (replace(net.input([n], "int64"), example=np.arange(n)) for n in (3, 2))
    for model in native_models(net.program(bags(net, net.weight(5, 3), chosen, starts)), [1]).values():
        assert_native(model)
        with pytest.raises(pte.InvalidArgument, match=message):
            model(np.int64(indices), np.int64(offsets))


def test_a_table_stays_in_16_bits():
    net = Net()
    table = net.constant(net.elements([500, 64], "float16"))
    result = bags(net, table, net.input([6], "int64", within=(0, 500)), net.constant(np.int64([0, 2])))
    net.check(net.call("_to_copy", result, False, None, dtype="float32"), tolerance=1e-3)
    sizes = pte.Program.load(net.program(result)).memory_requirements(backend="native")
    assert sizes.weights < 1.1 * table.example.nbytes
