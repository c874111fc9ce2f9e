"""A delegated region that moves to the CPU if its device fails, whether to compile it or to run it."""

from collections.abc import Callable

from pte.accel.delegation.backend import DelegatedRegion, array_of, as_one_step
from pte.core.errors import Error, Interrupted
from pte.core.watch import Watch
from pte.graph.backend import BoundWork, CompiledRegion, Frame
from pte.graph.ir import Block, Graph
from pte.runtime.executable import Executable


class Rescued:
    """`on_cpu` loads a graph in memory of its own, and is told why. Nothing is spent on that until it is needed."""

    def __init__(self, region: CompiledRegion, on_cpu: Callable[[Graph, Watch, str], Executable]) -> None:
        assert isinstance(region, DelegatedRegion)
        self.work, self.scratch_bytes = region.work, region.scratch_bytes
        self._region, self._on_cpu = region, on_cpu

    def bind(self, frame: Frame) -> Callable[[], None]:
        try:
            delegated = self._region.bind(frame)
        except Error as error:
            return self._moved(frame, error)
        moved: Callable[[], None] | None = None

        def run() -> None:
            nonlocal moved
            if moved is None:
                try:
                    delegated()
                except Interrupted:
                    raise
                except Error as error:
                    moved = self._moved(frame, error)
            if moved is not None:
                moved()

        return run

    def bind_steps(self, frame: Frame) -> list[BoundWork]:
        return as_one_step(self._region.piece, self.bind(frame), frame)

    def _moved(self, frame: Frame, error: Error) -> Callable[[], None]:
        piece = self._region.piece
        graph = Graph(list(piece.inputs), list(piece.outputs), [Block(list(piece.nodes))], [], {})
        executable = self._on_cpu(graph, frame.watch, str(error))
        frame.cleanup.callback(executable.close)

        def run() -> None:
            for index, value in enumerate(piece.inputs):
                executable.set_input(index, array_of(value, frame))
            for value, cell in zip(piece.outputs, executable.run()):
                array_of(value, frame)[...] = cell.array

        return run
