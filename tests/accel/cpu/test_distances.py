"""Native distances between rows equal the reference kernels."""

import numpy as np

from tests.accel.tracing import TAILS, Net, needs_engine, programs

pytestmark = needs_engine

NORMS = (2, 1, 0, np.inf, 0.5, 3)


@programs(10)
def test_between_the_rows_of_batches_that_broadcast(net):
    net.maybe_specials()
    batch, depth = [net.size(1, 2, 3) for _ in range(net.number(0, 2))], net.size(0, 1, 3, 20, 33, least=0)
    first = net.operand([*net.broadcastable(batch), net.size(1, 5, 17, 33, least=0), depth])
    second = net.operand([*net.broadcastable(batch), net.size(*TAILS, least=0), depth])
    net.check(*(net.call("_cdist_forward", first, second, float(p), None) for p in NORMS), tolerance=2e-6)


@programs(8)
def test_within_the_rows_of_a_matrix(net):
    net.maybe_specials()
    input = net.operand([net.size(*TAILS, least=0), net.size(1, 4, 19)])
    net.check(*(net.call("_pdist_forward", input, float(p)) for p in NORMS), tolerance=2e-6)


def test_long_rows_keep_their_digits():
    net = Net()
    first, second = net.input([1, 100_000]), net.input([2, 100_000])
    net.check(*(net.call("_cdist_forward", first, second, p, None) for p in (1.0, 2.0, np.inf)), tolerance=1e-6)
