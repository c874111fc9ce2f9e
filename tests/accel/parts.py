"""An operator's samples on a delegate, which takes them whole or as their parts."""

import numpy as np

from pte.accel.delegation.offer import Offer
from pte.core.dtypes import storage_dtype
from pte.graph.ir import Block, Graph
from tests.kernels.samples import SAMPLES, Sizes, as_node, assert_same

# No delegate needs a lowering for these.
FUSED = (
    "pte::attention",
    "pte::rotary",
    "aten::rms_norm",
    "aten::silu.out",
    "aten::hardswish.out",
    "aten::native_layer_norm.out",
    "aten::native_group_norm.out",
    "aten::addmm.out",
    "aten::var.correction_out",
)


def run_on_device(delegate, name):
    """Each sample that the device takes gives the kernel's results. Returns how many it took."""
    count = 0
    for sample in SAMPLES[name]:
        node, arrays = as_node(sample, Sizes(dynamic=False)) or (None, {})
        if not arrays:
            continue
        graph = Graph(list(arrays), list(node.outputs), [Block([node])], [], {})
        for region in Offer(delegate, graph, True, ()).regions:
            piece, expected = region.piece, dict(zip(node.outputs, sample.by_kernel()))
            results = [np.ones(value.bound, storage_dtype(value.scalar_type)) for value in piece.outputs]
            session = region.device.compile(piece)
            session.run([np.array(arrays[value], order="C") for value in piece.inputs], results)
            session.close()
            assert set(piece.outputs) == set(node.outputs)
            for value, result in zip(piece.outputs, results):
                assert_same(result, expected[value], str(sample))
            count += 1
    return count
