"""From the indices in a file to extents of it: segments, constants, first values of state and payloads."""

from collections.abc import Sequence
from typing import Any, TypeVar

from pte.core.errors import InvalidProgram
from pte.format.loaders import DataLoader
from pte.format.payload import part_of
from pte.format.records import Extent

_Item = TypeVar("_Item")
_INLINE, _IN_SEGMENT = 0, 1


def pick(items: Sequence[_Item], index: int, noun: str) -> _Item:
    """The item at an index that came from a file."""
    if not 0 <= index < len(items):
        raise InvalidProgram(f"{noun} {index} does not exist (there are {len(items)})")
    return items[index]


def require_size(loader: DataLoader, size: int) -> None:
    """Refuse a file that ends before its own header or tables say it does."""
    if size > loader.size:
        raise InvalidProgram(f"the file is cut short: it has {loader.size:,} of {size:,} bytes; copy or fetch it again")


def segment_extents(loader: DataLoader, base: int, segments: Sequence[Any]) -> tuple[Extent, ...]:
    """Rows of the `SEGMENT` table, counted from `base`, as extents inside the file."""
    ends = [base + segment.offset + segment.size for segment in segments if segment.size]
    if ends and not base:
        raise InvalidProgram("the file lists segments, but has no header that says where they start")
    require_size(loader, max(ends, default=0))
    # An empty segment may be placed in padding that was never written.
    return tuple(Extent(loader, base + segment.offset if segment.size else 0, segment.size) for segment in segments)


class ProgramStorage:
    """The data of one program, given the row of its `PROGRAM` table."""

    def __init__(self, loader: DataLoader, segment_base: int, program: Any) -> None:
        self._loader = loader
        self._program = program
        self._segments = segment_extents(loader, segment_base, program.segments)

    def segment(self, index: int) -> Extent:
        return pick(self._segments, index, "segment")

    def constant(self, index: int, size: int) -> Extent:
        constants = self._program.constants
        if constants and constants.offsets:
            return self._subsegment(constants, index, size, "constant")
        span = pick(self._program.inline_constants, index, "constant").span
        return _part(Extent(self._loader, *span), 0, size, f"constant {index}")

    def first_value(self, table: int, index: int, size: int) -> Extent:
        return self._subsegment(pick(self._program.states, table, "state segment"), index, size, "first value")

    def payload(self, location: int, index: int) -> Extent:
        if location == _INLINE:
            return Extent(self._loader, *pick(self._program.inline_payloads, index, "inline payload").span)
        if location == _IN_SEGMENT:
            return self.segment(index)
        raise InvalidProgram(f"unknown payload location {location}")

    def verify(self) -> None:
        """Check the entries that no method may ever use."""
        constants = self._program.constants
        if constants and constants.offsets and self._program.inline_constants:
            raise InvalidProgram("the constants are both inline and in a segment")
        for table in (constants, *self._program.states):
            # Entry 0 is a placeholder.
            if table and len(table.offsets) > 1:
                self.segment(table.segment)

    def _subsegment(self, table: Any, index: int, size: int, noun: str) -> Extent:
        return _part(self.segment(table.segment), pick(table.offsets, index, noun), size, f"{noun} {index}")


def _part(whole: Extent, offset: int, size: int, what: str) -> Extent:
    return part_of(whole, offset, size, what) if size else Extent(whole.loader, 0, 0)
