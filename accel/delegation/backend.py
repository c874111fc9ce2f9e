"""An accelerator as a backend for one graph: the regions that it gets, and their tensors' way in and out."""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from pte.accel.delegation.device import Device, Piece, Session, runs_between
from pte.accel.delegation.trust import trusted_device
from pte.core.dtypes import Array
from pte.core.errors import Error
from pte.core.layout import strides_of
from pte.graph.backend import BoundWork, Frame, Homes, Region, Work
from pte.graph.cost import multiply_adds
from pte.graph.ir import Graph, Node, Scalar, Value, leaves
from pte.graph.symbolic import Expr

# The CPU does this many in under half a millisecond, which is the order of a call to a driver. The point at which a
# device begins to win is not measured.
MIN_MULTIPLY_ADDS = 20_000_000


class DelegateBackend:
    """Unless it was `named`, it takes only large regions, and declines everything if the device fails."""

    def __init__(self, name: str, graph: Graph, named: bool) -> None:
        self.name, self._named = name, named
        self._uses = Counter(
            [*filter(None, graph.roots()), *(value for node in graph.nodes() for value in node.reads())]
        )
        self._refusals = {node: reason for node in graph.nodes() if (reason := _unfit(node))}
        self._decline_small_runs(graph)
        runs = self._runs(graph)
        if not runs:
            return
        try:
            self._device = trusted_device(name, named)
            for run in runs:
                self._refusals |= self._device.refusals(Piece.among(run, self._uses))
        except Error as error:
            if named:
                raise error.within(name) from error.__cause__
            self._refusals = dict.fromkeys(graph.nodes(), str(error))
        self._decline_small_runs(graph)

    def refusal(self, node: Node) -> str | None:
        return self._refusals.get(node) and f"{self.name}: {self._refusals[node]}"

    def compile(self, region: Region, homes: Homes) -> "DelegatedRegion":
        return DelegatedRegion(self.name, self._device, Piece.of(region.nodes, region.outputs), homes)

    def _runs(self, graph: Graph) -> list[list[Node]]:
        return [run for block in graph.blocks for run in runs_between(block.nodes, self._refusals)]

    def _decline_small_runs(self, graph: Graph) -> None:
        for run in self._runs(graph):
            if not self._named and sum(map(multiply_adds, run)) < MIN_MULTIPLY_ADDS:
                self._refusals |= dict.fromkeys(run, "too little work to repay a call to the device")


class DelegatedRegion:
    """The device owns the region's weights and inner tensors, so only its edges are planned."""

    scratch_bytes = 0

    def __init__(self, name: str, device: Device, piece: Piece, homes: Homes) -> None:
        self.name, self.piece, self._device = name, piece, device
        operators = tuple(name for node in piece.nodes for name in node.origins or (node.operator.name,))
        self.work = [Work(operators, tuple(map(homes.buffer, [*piece.inputs, *piece.outputs])), tuple(piece.nodes))]

    def bind(self, frame: Frame) -> Callable[[], None]:
        try:
            session = self._device.compile(self.piece)
        except Error as error:
            raise error.within(self.name) from error.__cause__
        frame.cleanup.callback(session.close)
        read = (value for node in self.piece.nodes for value in node.reads() if isinstance(value, Value))
        for constant in filter(None, (value.constant for value in read)):
            for extent in constant.extents():
                extent.release()
        return _Call(self.name, session, self.piece, frame)

    def bind_steps(self, frame: Frame) -> list[BoundWork]:
        return as_one_step(self.piece, self.bind(frame), frame)


class _Call:
    def __init__(self, name: str, session: Session, piece: Piece, frame: Frame) -> None:
        self._name, self._session, self._piece, self._frame = name, session, piece, frame

    def __call__(self) -> None:
        self._frame.watch.check()
        inputs = [np.require(array_of(value, self._frame), requirements=["C", "A"]) for value in self._piece.inputs]
        homes = [array_of(value, self._frame) for value in self._piece.outputs]
        outputs = [np.require(home, requirements=["C", "A"]) for home in homes]
        try:
            self._session.run(inputs, outputs)
        except Error as error:
            raise error.within(self._name) from error.__cause__
        for home, output in zip(homes, outputs):
            if output is not home:
                home[...] = output


def array_of(value: Value, frame: Frame) -> Array:
    """A static value where it lies now."""
    strides = strides_of(value.bound, value.order)
    return frame.array_of(frame.homes.buffer(value), value.scalar_type, value.bound, strides)


def as_one_step(piece: Piece, run: Callable[[], None], frame: Frame) -> list[BoundWork]:
    return [BoundWork(run, piece.nodes, {value: partial(array_of, value, frame) for value in piece.outputs})]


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
