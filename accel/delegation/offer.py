"""The regions of a graph that an accelerator can run."""

from collections import Counter
from collections.abc import Container

from pte.accel.delegation.device import Device, Piece, runs_between
from pte.accel.delegation.trust import trusted_device
from pte.core.errors import Error
from pte.core.record import record
from pte.graph.cost import multiply_adds
from pte.graph.ir import Graph, Node, Scalar, Value, leaves
from pte.graph.symbolic import Expr

# On one core the engine did this many in 63 µs, where the Python around a call to NNAPI's stand-in alone took 184. So a
# smaller region cannot win its trial, and a small model need not wait for a device to open.
MIN_MULTIPLY_ADDS = 1_000_000


@record(frozen=True, eq=False)
class DeviceRegion:
    """The device owns the region's weights and inner tensors, so only its edges are planned."""

    backend: str
    device: Device
    piece: Piece


class Offer:
    """`refusals` says why each node is not in one of the `regions`.

    Unless the delegate `is_named`, it declines everything if the device fails.
    """

    def __init__(self, name: str, graph: Graph, is_named: bool, taken: Container[Node]) -> None:
        self._graph, self._is_named, self._taken = graph, is_named, taken
        self.regions: list[DeviceRegion] = []
        self.refusals = {node: reason for node in graph.nodes() if (reason := _unfit(node))}
        if not (runs := self._runs()):
            return
        uses = Counter([*filter(None, graph.roots()), *(value for node in graph.nodes() for value in node.reads())])
        try:
            device = trusted_device(name, is_named)
            for run in runs:
                self.refusals |= device.refusals(Piece.among(run, uses))
        except Error as error:
            if is_named:
                raise error.within(name) from error.__cause__
            self.refusals = dict.fromkeys(graph.nodes(), str(error))
        else:
            self.regions = [DeviceRegion(name, device, Piece.among(run, uses)) for run in self._runs()]

    def _runs(self) -> list[list[Node]]:
        """Those that are worth having. The others are refused."""
        closed = {node for node in self._graph.nodes() if node in self.refusals or node in self._taken}
        runs = []
        for run in (run for block in self._graph.blocks for run in runs_between(block.nodes, closed)):
            if self._is_named or sum(map(multiply_adds, run)) >= MIN_MULTIPLY_ADDS:
                runs.append(run)
            else:
                self.refusals |= dict.fromkeys(run, "too little work to repay a call to the device")
        return runs


def _unfit(node: Node) -> str | None:
    """What no device is asked to do."""
    items = [*leaves(node.args), *node.outputs]
    values = [item for item in items if isinstance(item, Value)]
    if any(isinstance(item, Scalar | Expr) for item in items) or any(value.is_dynamic for value in values):
        return "a size or a number is known only at run time"
    if node.has_effect or any(value.variable for value in values):
        return "it uses state, or has an effect"
    if not node.inferred:
        return "it has no such operation"
    return "a tensor is empty" if any(0 in value.shape for value in values) else None
