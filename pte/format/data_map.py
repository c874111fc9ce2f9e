"""Data by name: a program's own, a `.ptd` file's, or several of them as one."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pte.core.errors import InvalidArgument, InvalidExternalData, InvalidProgram, NotFound
from pte.format.flatbuffer import I8, I32, STRING, U8, U32, FlatBuffer, Table, Vector, blame
from pte.format.header import DATA_IDENTIFIER, HEAD_SIZE
from pte.format.identify import identify
from pte.format.layout import TensorLayout, checked_layout
from pte.format.loaders import Source, as_loader
from pte.format.program_tables import SEGMENT
from pte.format.records import Extent
from pte.format.storage import pick, require_size, segment_extents

_HEADER = struct.Struct("<4sIQQQQ")
_HEADER_START = 8
_LAYOUT = Table("TensorLayout", scalar_type=I8, sizes=Vector(I32), dim_order=Vector(U8))
DATA_FILE = Table(
    "DataFile",
    version=U32,
    segments=Vector(SEGMENT),
    named_data=Vector(Table("NamedData", key=STRING, segment=U32, layout=_LAYOUT)),
)


@dataclass(frozen=True, slots=True)
class NamedData:
    """One entry. Where there is a layout, the extent has exactly its bytes."""

    extent: Extent
    layout: TensorLayout | None = None


class NamedDataMap:
    """Blobs by key. Of two entries with one key, the first counts."""

    def __init__(self, entries: Iterable[tuple[str, NamedData]] = ()) -> None:
        self._entries: dict[str, NamedData] = {}
        for key, entry in entries:
            self._entries.setdefault(key, entry)
        self._keys = tuple(self._entries)

    @property
    def num_keys(self) -> int:
        return len(self._keys)

    def get_key(self, index: int) -> str:
        if not 0 <= index < len(self._keys):
            raise InvalidArgument(f"key {index} is out of range: the data map has {len(self._keys)} keys")
        return self._keys[index]

    def get_data(self, key: str) -> memoryview:
        """The entry's bytes, read-only."""
        return self._entry(key).extent.read()

    def get_tensor_layout(self, key: str) -> TensorLayout:
        layout = self._entry(key).layout
        if layout is None:
            raise NotFound(f"{key!r} is stored as plain bytes, with no tensor layout")
        return layout

    def find(self, key: str) -> NamedData | None:
        """The entry, with nothing read yet."""
        return self._entries.get(key)

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def _entry(self, key: str) -> NamedData:
        if key not in self._entries:
            raise NotFound(f"{key!r} is not among the data map's {len(self._keys)} keys")
        return self._entries[key]


class FlatTensorDataMap(NamedDataMap):
    """The weights in a `.ptd` file."""

    @classmethod
    def load(cls, loader: Source) -> FlatTensorDataMap:
        """Check the file's tables. The weights are read when they are used."""
        loader = as_loader(loader)
        head = loader.head()
        if len(head) < HEAD_SIZE or head[4:8] != DATA_IDENTIFIER:
            raise InvalidExternalData(f"{loader.name} is {identify(head, DATA_IDENTIFIER)}")
        with blame(loader.name, InvalidExternalData):
            magic, length, start, size, segment_base, segment_size = _HEADER.unpack_from(head, _HEADER_START)
            if magic != b"FH01" or length < _HEADER.size:
                raise InvalidProgram("the header is damaged")
            require_size(loader, max(start + size, segment_base + segment_size if segment_size else 0))
            # Offsets in the flatbuffer count from byte 0, whatever the header calls its start.
            root = FlatBuffer(loader.load(0, start + size), verify=True).root(DATA_FILE)
            segments = segment_extents(loader, segment_base, root.segments)
            return cls((row.key, _entry(row, segments)) for row in root.named_data)


def _entry(row: Any, segments: tuple[Extent, ...]) -> NamedData:
    with blame(repr(row.key)):
        extent = pick(segments, row.segment, "segment")
        if row.layout is None:
            return NamedData(extent)
        layout = checked_layout(*row.layout)
        if layout.nbytes > extent.size:
            raise InvalidProgram(f"the tensor needs {layout.nbytes:,} bytes, but only {extent.size:,} are stored")
        return NamedData(Extent(extent.loader, extent.offset, layout.nbytes), layout)


def merge_data_maps(maps: Iterable[NamedDataMap]) -> NamedDataMap:
    """One map with the keys of all. The first map that has a key gives its data."""
    return NamedDataMap(entry for data_map in maps for entry in data_map._entries.items())
