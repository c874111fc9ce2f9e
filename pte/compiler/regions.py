"""Who runs each node: a delegate, the engine, or a reference kernel."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from pte.core.record import cached_property, record
from pte.graph.ir import Graph, Node, Unliftable, count_reads, read_outside
from pte.graph.refusal import Refusal
from pte.plan.targets import CompileOptions

if TYPE_CHECKING:
    from pte.accel.delegation.offer import DeviceRegion
    from pte.graph.assembly import UnlinkedStep
    from pte.graph.buffers import Assignment
    from pte.graph.decomposition import Decomposer

# A node's parts are rewritten with this many nodes on each side, enough for the exporter's patterns. Rewriting all
# of a method again would take as long as the first time.
_NEIGHBOURS = 24


@record(frozen=True)
class CpuRegion:
    """Consecutive nodes with the engine's steps for them, or else one node and why its reference kernel must run it."""

    nodes: Sequence[Node]
    steps: Sequence[UnlinkedStep] = ()
    refusal: str | None = None


@record(frozen=True)
class Region:
    """Consecutive nodes of one block. Beside a device, the CPU's regions are what runs if that is turned down."""

    on_device: DeviceRegion | None
    on_cpu: Sequence[CpuRegion]


class Partition:
    """`blocks` has each block's regions."""

    def __init__(self, graph: Graph, options: CompileOptions, assignment: Assignment) -> None:
        self._graph, self._options, self._assignment = graph, options, assignment
        self._reads = count_reads(graph.nodes(), graph.roots())
        self._refusals: dict[Node, list[str]] = {}
        self._devices: dict[Node, DeviceRegion] = {}
        for name in options.delegates:
            self._offer(name)
        if options.tiles:
            from pte.accel.cpu import CpuBackend

            self._cpu = CpuBackend(options.tiles, options.low_memory)
        self.blocks = [
            [self._region(device, list(nodes)) for device, nodes in groupby(block.nodes, self._devices.get)]
            for block in graph.blocks
        ]

    def reasons(self, nodes: Sequence[Node]) -> list[str]:
        """Why delegates did not take these."""
        return [reason for node in nodes for reason in self._refusals.get(node, ())]

    def _offer(self, name: str) -> None:
        from pte.accel.delegation.offer import Offer

        offer = Offer(name, self._graph, self._options.is_named, self._devices)
        for node, reason in offer.refusals.items():
            self._refusals.setdefault(node, []).append(f"{name}: {reason}")
        self._devices |= {node: region for region in offer.regions for node in region.nodes}

    def _region(self, device: DeviceRegion | None, nodes: list[Node]) -> Region:
        if device and self._options.is_named:
            return Region(device, [])
        if not self._options.tiles:
            return Region(device, [CpuRegion([node], refusal=self._options.no_engine) for node in nodes])
        try:
            # Most often every lowering takes its node, and none need be rehearsed.
            return Region(device, self._on_cpu(nodes, self._cpu.plain_refusal))
        except (Refusal, Unliftable):
            return Region(device, self._on_cpu(nodes, self._cpu.refusal))

    def _on_cpu(self, nodes: list[Node], refusal: Callable[[Node], str | None]) -> list[CpuRegion]:
        leaving = read_outside(nodes, self._reads)
        refused = list(filter(refusal, nodes))
        if not refused:
            return [self._compiled(nodes, leaving)]
        nodes = self._decomposed(nodes, refused)
        reads, regions = count_reads(nodes, leaving), []
        for reason, group in groupby(nodes, refusal):
            run = list(group)
            if reason is None:
                regions.append(self._compiled(run, read_outside(run, reads)))
            else:
                regions += [CpuRegion([node], refusal=self._explained(node, reason)) for node in run]
        return regions

    def _compiled(self, nodes: list[Node], outputs: Collection[Any]) -> CpuRegion:
        return CpuRegion(nodes, self._cpu.compile(nodes, frozenset(outputs), self._assignment))

    def _decomposed(self, nodes: list[Node], refused: Sequence[Node]) -> list[Node]:
        """With its parts in place of each refused node, if the engine takes them all."""
        tried = {node: self._decomposer.parts(node) for node in refused if node.operator.decomposition}
        parts = {node: found for node, found in tried.items() if found is not None}
        places = (place for place, node in enumerate(nodes) if node in parts)
        near = {node for place in places for node in nodes[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]}
        result: list[Node] = []
        for is_near, group in groupby(nodes, near.__contains__):
            run = list(group)
            if is_near:
                spliced = [part for node in run for part in parts.get(node, [node])]
                run = self._with_reasons(self._decomposer.rewritten(spliced, read_outside(run, self._reads)), run)
            result += run
        return result

    def _explained(self, node: Node, reason: str) -> str:
        return self._decomposer.explained(node, reason) if node.operator.decomposition else reason

    @cached_property
    def _decomposer(self) -> Decomposer:
        from pte.graph.decomposition import Decomposer

        return Decomposer(self._cpu.refusals, self._graph.names)

    def _with_reasons(self, nodes: list[Node], originals: Sequence[Node]) -> list[Node]:
        """Rewritten nodes take over the reasons for the file's operators that they stand for."""
        by_origin: dict[str, list[str]] = {}
        for original in originals:
            for name in original.origins:
                by_origin.setdefault(name, []).extend(self._refusals.get(original, ()))
        for node in nodes:
            self._refusals[node] = [reason for name in node.origins for reason in by_origin.get(name, ())]
        return nodes
