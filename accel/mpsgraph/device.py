"""The default Metal device as an accelerator: which nodes MPSGraph takes, and a piece of them compiled."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from pte.accel.delegation.device import Piece
from pte.accel.delegation.forking import require_unforked
from pte.accel.mpsgraph.builder import GraphBuilder, data_type, held_shape
from pte.accel.mpsgraph.data import TensorData
from pte.accel.mpsgraph.descriptors import CompilationDescriptor
from pte.accel.mpsgraph.enums import Optimization, dtype_of
from pte.accel.mpsgraph.graph import FeedDescription
from pte.accel.mpsgraph.lowering import lower
from pte.accel.mpsgraph.metal import MetalDevice
from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, NotSupported
from pte.core.layout import round_up
from pte.graph.ir import Node, Value

# An MPSNDArray pads its rows to this many bytes, and wants a buffer to hold at least one.
_BUFFER_BYTES = 16


class Device:
    """It keeps nothing open, so that closing a model releases everything."""

    is_accelerator = True

    def __init__(self) -> None:
        with MetalDevice() as metal, _compilation():
            self.description = metal.name

    def refusals(self, piece: Piece) -> dict[Node, str]:
        """Rehearses each node on a real graph, so the binding's checks and the system's selectors decide."""
        reasons = {}
        with ExitStack() as scope:
            builder = GraphBuilder(scope, rehearsal=True)
            for node in piece.nodes:
                try:
                    lower(builder, node)
                except (NotSupported, InvalidArgument) as refusal:
                    reasons[node] = str(refusal)
        return reasons

    def compile(self, piece: Piece) -> "Session":
        return Session(piece)


class Session:
    """An executable, and a buffer that the device shares for each of its inputs and results."""

    def __init__(self, piece: Piece) -> None:
        with ExitStack() as self._kept, ExitStack() as scope:
            self._metal = self._kept.enter_context(MetalDevice())
            self._queue = self._kept.enter_context(self._metal.new_command_queue())
            builder = GraphBuilder(scope, rehearsal=False)
            feeds = [
                FeedDescription(builder.tensor(value), held_shape(value), data_type(value)) for value in piece.inputs
            ]
            for node in piece.nodes:
                lower(builder, node)
            # Two results may be one tensor, or one of the feeds.
            targets = [builder.graph.identity(builder.tensor(value)) for value in piece.outputs]
            executable = builder.graph.compile(self._metal, feeds, targets, (), builder.keep(_compilation()))
            self._executable = self._kept.enter_context(executable)
            self._arrays: dict[TensorData, Array] = {}
            self._kept.callback(self._arrays.clear)
            self._inputs, self._results = [*map(self._shared, piece.inputs)], [*map(self._shared, piece.outputs)]
            self._kept = self._kept.pop_all()

    def run(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        require_unforked()  # The parent may see what a child writes to these buffers.
        for shared, array in zip(self._inputs, inputs):
            np.copyto(self._arrays[shared], array)
        self._executable.run_into(self._queue, self._inputs, self._results)
        for shared, array in zip(self._results, outputs):
            np.copyto(array, self._arrays[shared])

    def close(self) -> None:
        self._kept.close()

    def _shared(self, value: Value) -> TensorData:
        dtype = dtype_of(data_type(value))
        size = int(np.prod(value.bound, dtype=np.int64)) * dtype.itemsize
        with self._metal.new_buffer(round_up(size, _BUFFER_BYTES)) as buffer:
            data = self._kept.enter_context(TensorData.from_buffer(buffer, held_shape(value), data_type(value)))
            self._arrays[data] = buffer.contents()[:size].view(dtype).reshape(value.bound)
        return data


def open_device() -> Device:
    return Device()


def _compilation() -> CompilationDescriptor:
    """The higher level may move work to the Neural Engine, which computes in half precision."""
    return CompilationDescriptor(optimization_level=Optimization.LEVEL0, wait_for_compilation_completion=True)
