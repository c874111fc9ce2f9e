"""What the readers of payloads share."""

from collections.abc import Sequence
from typing import Any

from pte.core.errors import InvalidProgram
from pte.core.record import record
from pte.format.flatbuffer import FlatBuffer, Table
from pte.format.records import Extent


@record(frozen=True)
class PayloadNode:
    """`fields` is the row of the kind's table. `bounds` is the range that the result is clamped to."""

    kind: str
    fields: Any
    bounds: tuple[float, float] | None = None


def nodes_of(rows: Sequence[Any]) -> tuple[PayloadNode, ...]:
    if any(row.content is None for row in rows):
        raise InvalidProgram("a node has no kind")
    return tuple(PayloadNode(row.content.kind, row.content.value, row.bounds) for row in rows)


def part_of(whole: Extent, offset: int, size: int, what: str) -> Extent:
    if offset + size > whole.size:
        raise InvalidProgram(f"{what} needs {size:,} bytes at offset {offset:,}, but only {whole.size:,} are stored")
    return Extent(whole.loader, whole.offset + offset, size)


def root_of(flatbuffer: Extent, table: Table, *identifiers: bytes) -> Any:
    """The whole flatbuffer, verified."""
    return opened(flatbuffer, *identifiers).root(table)


def opened(flatbuffer: Extent, *identifiers: bytes) -> FlatBuffer:
    data = flatbuffer.read()
    if (found := bytes(data[4:8])) not in identifiers:
        known = " or ".join(identifier.decode() for identifier in identifiers)
        raise InvalidProgram(f"its identifier is {found!r}, not {known}; it is damaged, or newer than this runtime")
    return FlatBuffer(data, verify=True)
