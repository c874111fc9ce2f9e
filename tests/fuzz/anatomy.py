"""Where each number, table and offset lies in a sound file, found with the reader's own tables of fields."""

import struct
from collections import defaultdict
from dataclasses import dataclass

from pte.format import bundled, data_map, program_tables
from pte.format.flatbuffer import BYTES, F32, POSITION, STRING, U8, Scalar, Table, Union, Unused, Vector
from pte.graph.payloads.fx import tables as fx_tables
from pte.graph.payloads.mps import tables as mps_tables
from pte.graph.payloads.vulkan import tables as vulkan_tables
from pte.graph.payloads.xnnpack import tables as xnnpack_tables

XNNPACK_MAGIC, MPS_MAGIC, VULKAN_MAGIC = b"\0\0\0\0XH00", b"\0\0\0\0MP00", b"\0\0\0\0VH00"
_PAYLOADS = {b"XN00": xnnpack_tables.GRAPH, b"XN01": xnnpack_tables.GRAPH, b"MP00": mps_tables.GRAPH}
_PAYLOADS |= {b"VK00": vulkan_tables.GRAPH, b"NPTG": fx_tables.PROGRAM}
# The tables that the reader puts off.
_DEFERRED = {POSITION: program_tables.METHOD, fx_tables.INNER_GRAPH: fx_tables.GRAPH}


@dataclass(frozen=True)
class Number:
    """A field, an element, a length or a union's tag. `code` is its `struct` format."""

    at: int
    code: str


@dataclass(frozen=True)
class Row:
    """One table. `offsets` is its vtable, and `end` is where its flatbuffer ends."""

    at: int
    table: Table
    offsets: tuple
    end: int


@dataclass(frozen=True)
class Field:
    """A slot of a table, whether or not the file stores it."""

    row: Row
    slot: int
    kind: object

    @property
    def at(self):
        return self.row.offsets[self.slot] and self.row.at + self.row.offsets[self.slot]


class Anatomy:
    """Each collection maps a label, such as "Tensor.sizes", to the places that have it.

    `numbers` are what a file means, and `plumbing` what holds it together: headers, lengths, offsets and vtables.
    """

    def __init__(self, data):
        self.data = data
        self.numbers, self.plumbing, self.fields, self.links, self.rows = (defaultdict(list) for _ in range(5))
        self.segments = []
        self._file(0, len(data))

    def read(self, at, code):
        return struct.unpack_from(f"<{code}", self.data, at)[0]

    def target(self, at):
        return at + self.read(at, "I")

    def _file(self, start, end):
        identifier = self.data[start + 4 : start + 8]
        if identifier == b"BP08":
            self._flatbuffer(start, end, bundled.BUNDLE)
        elif identifier == b"FT01":
            self._header("data", start + 8, "IIQQQQ")
            self._flatbuffer(start, end, data_map.DATA_FILE)
        elif self.data[start + 8 : start + 12] == b"eh00":
            _, _, size, base, _ = self._header("program", start + 8, "IIQQQ")
            self._flatbuffer(start, start + size, program_tables.PROGRAM)
            for row in self.rows["Segment"]:
                offset, size = (row.offsets[slot] and self.read(row.at + row.offsets[slot], "Q") for slot in (0, 1))
                self.segments.append((row, start + base + offset, size))
                self._payload(start + base + offset, size)
        else:
            self._flatbuffer(start, end, program_tables.PROGRAM)

    def _payload(self, start, size):
        head = self.data[start : start + min(size, 8)]
        if head in (XNNPACK_MAGIC, VULKAN_MAGIC):
            _, _, offset, length, _, _ = self._header(head[4:].decode(), start + 4, "IHIIIQ")
            self._payload(start + offset, length)
        elif head == MPS_MAGIC:
            _, constants, _ = self._header("MPS", start + 4, "IQQ")
            self._payload(start + 24, constants - 24)
        elif head[4:] in _PAYLOADS:
            self._flatbuffer(start, start + size, _PAYLOADS[head[4:]])

    def _header(self, name, at, codes):
        values = struct.unpack_from(f"<{codes}", self.data, at)
        for code in codes:
            self.plumbing[f"{name} header"].append(Number(at, code))
            at += struct.calcsize(code)
        return values

    def _flatbuffer(self, start, end, root):
        self.plumbing["identifier"].append(Number(start + 4, "I"))
        self._follow(start, root, "root", end)

    def _follow(self, link, kind, label, end):
        at = self.target(link)
        self.plumbing["offset"].append(Number(link, "I"))
        self.links[label].append(link)
        if isinstance(kind, Table) or kind in _DEFERRED:
            self._table(at, _DEFERRED.get(kind, kind), end)
            return
        count, item = self.read(at, "I"), item_of(kind)
        self.plumbing[f"{label} length"].append(Number(at, "I"))
        if label == "Bundle.program":
            self._file(at + 4, at + 4 + count)
        elif kind is BYTES:
            self._payload(at + 4, count)
        elif isinstance(item, Scalar):
            sites = self.plumbing if kind is STRING else self.numbers
            sites[label] += [Number(at + 4 + index * item.size, item.code) for index in range(count)]
        else:
            for index in range(count):
                self._follow(at + 4 + 4 * index, item, f"{label}[]", end)

    def _table(self, at, table, end):
        vtable = at - self.read(at, "i")
        stored = struct.unpack_from(f"<4x{self.read(vtable, 'H') // 2 - 2}H", self.data, vtable)
        row = Row(at, table, stored + (0,) * (2 * len(table.kinds) - len(stored)), end)
        self.rows[table.name].append(row)
        self.plumbing["vtable offset"].append(Number(at, "i"))
        self.plumbing["vtable"] += [Number(vtable + 2 * index, "H") for index in range(len(stored) + 2)]
        slot = 0
        for name, kind in zip(table.names, table.kinds):
            label = f"{table.name}.{name}"
            if isinstance(kind, Union):
                tag = Field(row, slot, U8)
                self.fields[f"{label} tag"].append(tag)
                kind = kind.members[self.read(tag.at, "B")][1] if tag.at else None
                slot += 1
            field = Field(row, slot, kind.kind if isinstance(kind, Unused) else kind)
            slot += 1
            if field.kind is not None:
                self.fields[label].append(field)
            if field.at and isinstance(field.kind, Scalar):
                self.numbers[label].append(Number(field.at, field.kind.code))
            elif field.at and field.kind is not None:
                self._follow(field.at, field.kind, label, end)


def item_of(kind):
    """What a vector, a string or a span of any kind is made of."""
    if isinstance(kind, Vector):
        return kind.item
    return F32 if kind is xnnpack_tables.FLOATS else U8
