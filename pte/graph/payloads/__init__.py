"""Delegate payloads to subgraphs. A lifter is imported when a file needs it, which shortens a first load."""

from collections.abc import Sequence

from pte.core.errors import NotFound
from pte.format.data_map import NamedDataMap
from pte.format.flatbuffer import blame
from pte.format.records import Delegate, ValueRecord
from pte.graph.subgraph import Subgraph

BACKENDS = _XNNPACK, _MPS = "XnnpackBackend", "MPSBackend"


def lift_payload(delegate: Delegate, args: Sequence[ValueRecord], data: NamedDataMap | None) -> Subgraph:
    """The nodes that a delegate call means. `args` are the call's values, inputs and then outputs."""
    if delegate.backend == _XNNPACK:
        from pte.format.xnnpack import read_xnnpack
        from pte.graph.payloads.xnnpack import lift_xnnpack

        with blame("XNNPACK payload"):
            return lift_xnnpack(read_xnnpack(delegate.payload, data), args)
    if delegate.backend == _MPS:
        from pte.format.mps import read_mps
        from pte.graph.payloads.mps import lift_mps

        with blame("MPS payload"):
            return lift_mps(read_mps(delegate.payload), args)
    raise NotFound(
        f"the program was lowered to {delegate.backend!r}, which pte cannot run; "
        "export it again with no partitioner (portable), or with XnnpackPartitioner"
    )
