"""Rotary position embedding is one native step, and its near misses keep their results."""

import numpy as np
import pytest

from pte.accel.cpu import CpuBackend
from pte.core.scalar_type import ScalarType
from pte.plan.targets import TILES
from tests.accel.tracing import needs_engine, programs
from tests.kernels.samples import OPERATORS, Sample, Sizes, as_node

pytestmark = needs_engine


@pytest.mark.parametrize("negated", [0, 1])
@programs(8)
def test_rotary_embedding(net, negated):
    rows, half = net.size(1, 5, 70), net.pick(1, 4, 9, 32)
    x = net.input([1, rows, 3, 2 * half])
    cos, sin = (net.input([rows, 1, 2 * half]) for _ in range(2))
    halves = [net.call("slice_copy.Tensor_out", x, -1, start, start + half, 1) for start in (half, 0)]
    halves[negated] = net.call("neg", halves[negated])
    turned = net.call("mul", net.call("cat", halves, -1), sin)
    steps = net.check(net.call("add", net.call("mul", x, cos), turned, 1), tolerance=1e-6)
    assert len(steps) > 1 if negated else len(steps) == 1 or x.dynamic


@pytest.mark.parametrize(("dtype", "width", "words"), [(np.uint8, 4, "UINT8"), (np.float32, 1, "not as wide")])
def test_the_step_refuses_operands_that_a_payload_may_have(dtype, width, words):
    operands = [np.ones((2, 4), dtype), np.ones((2, 4), np.float32), np.ones((2, width), np.float32)]
    node, _ = as_node(Sample(OPERATORS["pte::rotary"], operands, [ScalarType.FLOAT32]), Sizes(dynamic=False))
    assert words.lower() in CpuBackend(TILES["generic"], low_memory=False).refusal(node).lower()
