"""What a host call may ask of the linker."""

from typing import Protocol

from pte.graph.assembly import UnlinkedStep
from pte.graph.buffers import Buffer


class Places(Protocol):
    def position(self, step: UnlinkedStep) -> int:
        """The word at which the step begins."""

    def location(self, buffer: Buffer) -> tuple[int | None, int]:
        """A base and an offset, or for a caller's array None and the register that has its address."""
