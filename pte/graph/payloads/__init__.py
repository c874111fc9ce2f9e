"""Delegate payloads to subgraphs. Each format is a folder, imported when a file needs it, which shortens a load."""

import importlib
from collections.abc import Mapping, Sequence

from pte.core.errors import NotFound
from pte.format.data_map import NamedDataMap
from pte.format.flatbuffer import blame
from pte.format.records import Delegate, ValueRecord
from pte.graph.payloads.site import CallSite
from pte.graph.subgraph import Subgraph
from pte.kernels.operator import Operator

# Each backend's folder, and what people call it.
_FORMATS = {
    "XnnpackBackend": ("xnnpack", "XNNPACK"),
    "MPSBackend": ("mps", "MPS"),
    "CoreMLBackend": ("coreml", "Core ML"),
    "VulkanBackend": ("vulkan", "Vulkan"),
    "CpuBackend": ("fx", "CpuBackend"),
    "NativeBackend": ("fx", "NativeBackend"),
}
BACKENDS = tuple(_FORMATS)
_CLOSED = {
    "MLXBackend": "Apple's MLX",
    "QnnBackend": "Qualcomm's QNN",
    "EthosUBackend": "Arm's Ethos-U",
    "OpenvinoBackend": "OpenVINO",
    "CudaBackend": "CUDA",
}


def lift_payload(
    delegate: Delegate, args: Sequence[ValueRecord], data: NamedDataMap | None, custom: Mapping[str, Operator]
) -> Subgraph:
    """The nodes that a delegate call means. `args` are the call's values, inputs and then outputs."""
    if delegate.backend not in _FORMATS:
        known_as = f" ({_CLOSED[delegate.backend]})" if delegate.backend in _CLOSED else ""
        raise NotFound(
            f"the program was lowered to {delegate.backend!r}{known_as}, which pte cannot run; "
            "export it again with no partitioner (portable), or with XnnpackPartitioner"
        )
    folder, title = _FORMATS[delegate.backend]
    with blame(f"{title} payload"):
        subgraph: Subgraph = importlib.import_module(f"{__name__}.{folder}").lift(
            delegate.payload, CallSite(args, data, custom)
        )
    return subgraph
