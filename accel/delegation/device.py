"""What an accelerator implements. `pte.accel.NAME.device.open_device()` gives a `Device`, or raises `NotSupported`."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Protocol

from pte.core.dtypes import Array
from pte.core.record import record
from pte.graph.ir import Node, Value


@record(frozen=True)
class Piece:
    """Consecutive nodes that a shape rule has accepted, with static shapes and no effects.

    `inputs` has what they read that is neither a constant nor theirs, and `outputs` what is read elsewhere.
    """

    nodes: Sequence[Node]
    inputs: Sequence[Value]
    outputs: Sequence[Value]

    @classmethod
    def of(cls, nodes: Sequence[Node], read_elsewhere: Collection[object]) -> "Piece":
        own = dict.fromkeys(out for node in nodes for out in node.outputs if out is not None)
        read = dict.fromkeys(value for node in nodes for value in node.reads() if isinstance(value, Value))
        inputs = [value for value in read if value not in own and value.constant is None]
        return cls(nodes, inputs, [value for value in own if value in read_elsewhere])


def runs_between(nodes: Iterable[Node], refused: Container[Node]) -> list[list[Node]]:
    return [list(run) for is_refused, run in groupby(nodes, refused.__contains__) if not is_refused]


class Session(Protocol):
    """A compiled piece. Collecting it releases it too."""

    def run(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        """Each array is row-major and aligned, in its value's storage dtype. A failure is a `pte.Error`."""

    def close(self) -> None: ...


class Device(Protocol):
    @property
    def description(self) -> str:
        """For `pte doctor`."""

    @property
    def is_accelerator(self) -> bool:
        """False for what only imitates one on the CPU."""

    def refusals(self, piece: Piece) -> Mapping[Node, str]:
        """Why the device cannot run each node that it cannot. Every run of the nodes between those must compile."""

    def compile(self, piece: Piece) -> Session:
        """A failure is a `pte.Error`, and leaves nothing allocated."""
