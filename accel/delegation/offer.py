"""The regions of a graph that an accelerator can run."""

from collections.abc import Container, Mapping, Sequence
from functools import partial

from pte.accel.delegation.device import Device, Piece, runs_between
from pte.accel.delegation.trust import trusted_device
from pte.core.errors import Error
from pte.core.record import record
from pte.graph.decomposition import Decomposer
from pte.graph.ir import Graph, Node, ScalarValue, Value, count_reads, leaves, read_outside
from pte.kernels.symbolic import Expr

# On one core the engine did this many in 63 µs, where the Python around a call to NNAPI's stand-in alone took 184. So a
# smaller region cannot win its trial, and a small model need not wait for a device to open.
MIN_MULTIPLY_ADDS = 1_000_000


@record(frozen=True, eq=False)
class DeviceRegion:
    """The device owns the region's weights and inner tensors, so only its edges are planned.

    `nodes` are the graph's. The piece has their parts in place of those that the device lacks.
    """

    backend: str
    device: Device
    nodes: Sequence[Node]
    piece: Piece


class Offer:
    """`refusals` says why each node is not in one of the `regions`.

    Unless the delegate `is_named`, it declines everything if the device fails.
    """

    def __init__(self, name: str, graph: Graph, is_named: bool, taken: Container[Node]) -> None:
        self._graph, self._is_named, self._taken = graph, is_named, taken
        self.regions: list[DeviceRegion] = []
        self.refusals = {node: reason for node in graph.nodes() if (reason := _unfit(node))}
        if not self._runs():
            return
        self._reads = count_reads(graph.nodes(), graph.roots())
        self._parts: dict[Node, list[Node]] = {}
        try:
            device = trusted_device(name, is_named)
            self._settle(device)
        except Error as error:
            if is_named:
                raise error.within(name) from error.__cause__
            self.refusals = dict.fromkeys(graph.nodes(), str(error))
        else:
            self.regions = [DeviceRegion(name, device, run, self._piece(run)) for run in self._runs()]

    def _settle(self, device: Device) -> None:
        """What a device takes may depend on the nodes around, so it is asked again whenever parts come or go."""
        decomposer = Decomposer(partial(_refused_parts, device), self._graph.names)
        tried: set[Node] = set()
        while True:
            wholes = {part: node for node, parts in self._parts.items() for part in parts}
            refusals = {node: why for run in self._runs() for node, why in device.refusals(self._piece(run)).items()}
            untried = [node for node in refusals if node not in wholes and node not in tried]
            tried.update(untried)
            if decomposed := {node: parts for node in untried if (parts := decomposer.parts(node))}:
                self._parts |= decomposed
            elif failed := {wholes[part]: why for part, why in refusals.items() if part in wholes}:
                self.refusals |= failed
            else:
                self.refusals |= {node: decomposer.explained(node, why) for node, why in refusals.items()}
                return

    def _piece(self, run: list[Node]) -> Piece:
        parts = [part for node in run for part in self._parts.get(node, [node])]
        return Piece.of(parts, set(read_outside(run, self._reads)))

    def _runs(self) -> list[list[Node]]:
        """Those that are worth having. The others are refused."""
        closed = {node for node in self._graph.nodes() if node in self.refusals or node in self._taken}
        runs = []
        for run in (run for block in self._graph.blocks for run in runs_between(block.nodes, closed)):
            if self._is_named or sum(node.multiply_adds for node in run) >= MIN_MULTIPLY_ADDS:
                runs.append(run)
            else:
                self.refusals |= dict.fromkeys(run, "too little work to repay a call to the device")
        return runs


def _refused_parts(device: Device, parts: list[Node]) -> Mapping[Node, str]:
    unfit = {part: reason for part in parts if (reason := _unfit(part))}
    return unfit or device.refusals(Piece.of(parts, {out for part in parts for out in part.outputs}))


def _unfit(node: Node) -> str | None:
    """What no device is asked to do."""
    items = [*leaves(node.args), *node.outputs]
    values = [item for item in items if isinstance(item, Value)]
    if any(isinstance(item, ScalarValue | Expr) for item in items) or any(value.is_dynamic for value in values):
        return "a size or a number is known only at run time"
    if node.has_effect or any(value.variable for value in values):
        return "it uses state, or has an effect"
    if not node.inferred:
        return "it has no such operation"
    return "a tensor is empty" if any(0 in value.shape for value in values) else None
