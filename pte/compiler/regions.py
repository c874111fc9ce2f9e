"""Who runs each node: a delegate, the engine, or a reference kernel."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from pte.core.record import record
from pte.graph.ir import Graph, Node
from pte.plan.targets import CompileOptions

if TYPE_CHECKING:
    from pte.accel.cpu import CpuBackend
    from pte.accel.delegation.offer import DeviceRegion


@record(frozen=True)
class CpuRegion:
    """Consecutive nodes for the engine, or else one for its reference kernel."""

    nodes: Sequence[Node]
    is_native: bool


@record(frozen=True)
class Region:
    """Consecutive nodes of one block. Beside a device, the CPU's regions are what runs if that is turned down."""

    on_device: DeviceRegion | None
    on_cpu: Sequence[CpuRegion]


class Partition:
    """`blocks` has each block's regions, and `crossing` the values that are read outside the one that gives them."""

    def __init__(self, graph: Graph, options: CompileOptions, cpu: CpuBackend | None) -> None:
        self._options, self._cpu = options, cpu
        self._refusals: dict[Node, list[str]] = {}
        self._devices: dict[Node, DeviceRegion] = {}
        for name in options.delegates:
            self._offer(name, graph)
        self.blocks = [
            [self._region(device, list(nodes)) for device, nodes in groupby(block.nodes, self._devices.get)]
            for block in graph.blocks
        ]
        self.crossing: set[Any] = set(graph.roots())
        for region in (region for block in self.blocks for region in block):
            self.crossing.update(region.on_device.piece.inputs if region.on_device else ())
            for part in region.on_cpu:
                inner = {output for node in part.nodes for output in node.outputs} if part.is_native else ()
                self.crossing.update(value for node in part.nodes for value in node.reads() if value not in inner)

    def reason(self, nodes: Sequence[Node]) -> str | None:
        """Why the better backends did not take these."""
        return "; ".join(dict.fromkeys(reason for node in nodes for reason in self._refusals.get(node, ()))) or None

    def _offer(self, name: str, graph: Graph) -> None:
        from pte.accel.delegation.offer import Offer

        offer = Offer(name, graph, self._options.is_named, self._devices)
        for node, reason in offer.refusals.items():
            self._refusals.setdefault(node, []).append(f"{name}: {reason}")
        self._devices |= {node: region for region in offer.regions for node in region.piece.nodes}

    def _region(self, device: DeviceRegion | None, nodes: list[Node]) -> Region:
        parts = []
        if not (device and self._options.is_named):
            for is_native, run in groupby(nodes, self._is_native):
                group = list(run)
                parts += [CpuRegion(group, True)] if is_native else [CpuRegion([node], False) for node in group]
        return Region(device, parts)

    def _is_native(self, node: Node) -> bool:
        refusal = self._cpu.refusal(node) if self._cpu else self._options.no_engine
        if refusal is not None:
            self._refusals.setdefault(node, []).append(refusal)
        return refusal is None
