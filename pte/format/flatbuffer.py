"""A flatbuffer reader and verifier, driven by tables of fields.

    POINT = Table("Point", x=I32, y=Scalar("i", default=-1), label=STRING, weights=Vector(F32))
    point = FlatBuffer(data).root(POINT)

Fields are listed in the schema's order, and a table is read as a named tuple. An absent field is its default: an
empty string, vector or span, or None for a table or union. Fields past the last one listed are ignored.
Every fault is an `InvalidProgram`, which does not name the file: see `blame`.

Each `read` takes all the places where one kind lies, and tables with one vtable are decoded a column at a time.
That keeps most loops inside builtins: 20,000 values take about 0.7 of the time that they take table by table.
"""

from __future__ import annotations

import struct
from collections import defaultdict, namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice, repeat
from typing import Any, NamedTuple, TypeAlias

from pte.core.errors import Error, InvalidProgram
from pte.core.limits import require_within
from pte.core.record import cached_property

_unsigned = struct.Struct("<I").unpack_from
_signed = struct.Struct("<i").unpack_from
_short = struct.Struct("<H").unpack_from

# Offsets may be shared, so a small buffer can describe a vast tree. A writer that shares nothing stays under one
# byte read per byte of buffer; the rest is room for one that shares strings and shapes.
_READS_PER_BYTE = 8
_FREE_READS = 1 << 16


class Span(NamedTuple):
    """Where a vector of bytes lies in the buffer."""

    offset: int
    size: int


class Variant(NamedTuple):
    """The member that a union holds."""

    kind: str
    value: Any


class Scalar:
    """A number stored in its table. `code` is its `struct` format."""

    def __init__(self, code: str, default: float = 0) -> None:
        self.code = code
        self.size = struct.calcsize("<" + code)
        self.default = struct.unpack("<" + code, struct.pack("<" + code, default))[0]


class Reference:
    """Anything that a table reaches through an offset."""

    code = "I"
    size = 4
    default: Any = None

    def read(self, buffer: FlatBuffer, places: Sequence[int]) -> Sequence[Any]:
        """What lies at each place. The base class gives the places alone, for `FlatBuffer.read` to follow later."""
        return places


class _String(Reference):
    default = ""

    def read(self, buffer: FlatBuffer, places: Sequence[int]) -> list[str]:
        data, counts = buffer.data, buffer.counts(places, 1)
        buffer.charge(sum(counts))
        texts = []
        for at, count in zip(places, counts):
            end = at + 4 + count
            if buffer.verify and (end == len(data) or data[end]):
                raise InvalidProgram(f"the string at byte {at:,} has no terminator")
            try:
                texts.append(str(data[at + 4 : end], "utf-8"))
            except UnicodeDecodeError:
                raise InvalidProgram(f"the string at byte {at:,} is not UTF-8") from None
        return texts


class _Bytes(Reference):
    default = Span(0, 0)

    def read(self, buffer: FlatBuffer, places: Sequence[int]) -> list[Span]:
        return [Span(at + 4, count) for at, count in zip(places, buffer.counts(places, 1))]


class Vector(Reference):
    """Read as a tuple. `limit` names the most items that it may have, and `noun` what they are."""

    default = ()

    def __init__(self, item: Scalar | Reference, limit: str = "", noun: str = "items") -> None:
        self.item, self._limit, self._noun = item, limit, noun

    def read(self, buffer: FlatBuffer, places: Sequence[int]) -> list[tuple[Any, ...]]:
        data, item = buffer.data, self.item
        counts = buffer.counts(places, item.size)
        if self._limit:
            require_within(self._limit, max(counts, default=0), self._noun)
        buffer.charge(sum(counts) * item.size)
        unpack = {count: struct.Struct(f"<4x{count}{item.code}").unpack_from for count in set(counts)}
        vectors = [unpack[count](data, at) for at, count in zip(places, counts)]
        if isinstance(item, Scalar):
            return vectors
        targets = [at + 4 * n + offset for at, offsets in zip(places, vectors) for n, offset in enumerate(offsets, 1)]
        items = iter(item.read(buffer, targets))
        return [tuple(islice(items, count)) for count in counts]


class Union:
    """Its members, numbered from 1 in the order given. It takes two slots, and is read as a `Variant`."""

    default = None

    def __init__(self, noun: str, /, **members: Table) -> None:
        self._noun = noun
        self.members = dict(enumerate(members.items(), 1))

    def read(self, buffer: FlatBuffer, numbers: Sequence[int], places: Sequence[int]) -> list[Variant | None]:
        return _read_in_groups(numbers, places, partial(self._read_member, buffer))

    def _read_member(self, buffer: FlatBuffer, number: int, places: Sequence[int]) -> Iterable[Variant | None]:
        if not number:
            return repeat(None)
        if number not in self.members:
            raise InvalidProgram(f"unknown {self._noun} {number}; the file is damaged, or newer than this runtime")
        kind, table = self.members[number]
        return _rows(Variant, (repeat(kind), table.read(buffer, places)))


class Unused:
    """A field that only the verifier follows, or with no kind one that nothing does. Its value means nothing."""

    default = None

    def __init__(self, kind: Reference | None = None) -> None:
        self.kind = kind


Kind: TypeAlias = Scalar | Reference | Union | Unused


class Table(Reference):
    """A table's fields, by name, in the schema's order."""

    def __init__(self, name: str, /, **fields: Kind) -> None:
        self.name = name
        self.kinds = tuple(fields.values())
        self.names = tuple(fields)

    @cached_property
    def row(self) -> Any:
        """Declared on first use, since a file has few of the tables that there are."""
        return namedtuple(self.name, self.names)

    def read(self, buffer: FlatBuffer, places: Sequence[int]) -> list[Any]:
        data = buffer.data
        buffer.require(places, 4, f"{self.name} table")
        vtables = [at - _signed(data, at)[0] for at in places]
        return _read_in_groups(vtables, places, partial(self._read_alike, buffer))

    def _read_alike(self, buffer: FlatBuffer, vtable: int, places: Sequence[int]) -> Iterable[Any]:
        layout = buffer.layout(self, vtable)
        buffer.require(places, layout.fields.size, f"{self.name} table")
        buffer.charge(len(places) * (4 + 4 * len(layout.offsets)))
        stored = dict(zip(layout.offsets, zip(*map(layout.fields.unpack_from, repeat(buffer.data), places))))
        columns: list[Iterable[Any]] = []
        for kind, offset, number_offset in layout.slots:
            if not offset or isinstance(kind, Unused):
                columns.append(repeat(kind.default, len(places)))
            elif isinstance(kind, Scalar):
                columns.append(stored[offset])
            else:
                targets = [at + offset + distance for at, distance in zip(places, stored[offset])]
                if isinstance(kind, Union):
                    columns.append(kind.read(buffer, stored[number_offset], targets))
                else:
                    columns.append(kind.read(buffer, targets))
        return _rows(self.row, columns) if columns else repeat(self.row())


class _Slot(NamedTuple):
    """Where a field lies in its table, or 0 if it is not to be read. A union has the place of its number too."""

    kind: Kind
    offset: int
    number_offset: int = 0


class _Layout(NamedTuple):
    """What one vtable says. `fields` unpacks the numbers at `offsets`, which ascend."""

    slots: tuple[_Slot, ...]
    offsets: tuple[int, ...]
    fields: struct.Struct


class FlatBuffer:
    """Bytes read within their bounds, in time linear in their size.

    With `verify`, a read also follows the unused fields and checks alignment and string terminators.
    """

    def __init__(self, data: memoryview, *, verify: bool = False) -> None:
        self.data = data
        self.verify = verify
        self._allowance = _READS_PER_BYTE * len(data) + _FREE_READS
        self._layouts: dict[tuple[Table, int], _Layout] = {}

    def root(self, table: Table) -> Any:
        if len(self.data) < 4:
            raise InvalidProgram(f"the flatbuffer has only {len(self.data)} bytes")
        return self.read(table, _unsigned(self.data)[0])

    def read(self, kind: Reference, at: int) -> Any:
        """What lies at the position that a `POSITION` field gave."""
        return kind.read(self, [at])[0]

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Charge nothing for the reads of a block that fails, so that asking again gives the same fault."""
        allowance = self._allowance
        try:
            yield
        except BaseException:
            self._allowance = allowance
            raise

    def require(self, places: Sequence[int], size: int, noun: str) -> None:
        """Check that there are `size` bytes at each place. No place is negative, since offsets are unsigned."""
        if places and max(places) + size > len(self.data):
            raise InvalidProgram(f"the {noun} at byte {max(places):,} lies outside the flatbuffer")
        if self.verify and (misaligned := [at for at in places if at % 4]):
            raise InvalidProgram(f"the {noun} at byte {misaligned[0]:,} is misaligned")

    def counts(self, places: Sequence[int], item_size: int) -> list[int]:
        """The lengths of the vectors at these places, which are checked to fit."""
        self.require(places, 4, "vector or string")
        data, end = self.data, len(self.data) - 4
        counts = [_unsigned(data, at)[0] for at in places]
        if too_long := [at for at, count in zip(places, counts) if at + count * item_size > end]:
            raise InvalidProgram(f"the vector or string at byte {too_long[0]:,} ends outside the flatbuffer")
        return counts

    def charge(self, size: int) -> None:
        """Account for bytes that are about to be decoded."""
        self._allowance -= size
        if self._allowance < 0:
            raise InvalidProgram("the flatbuffer refers to its own parts far more often than a sound one does")

    def layout(self, table: Table, vtable: int) -> _Layout:
        if (table, vtable) not in self._layouts:
            self._layouts[table, vtable] = self._lay_out(table, vtable)
        return self._layouts[table, vtable]

    def _lay_out(self, table: Table, vtable: int) -> _Layout:
        damaged = InvalidProgram(f"the field list of a {table.name} table, at byte {vtable:,}, is damaged")
        # The table's size comes next, and is not read: some writers share a vtable among tables that differ in it.
        length = _short(self.data, vtable)[0] if 0 <= vtable <= len(self.data) - 4 else 0
        if length < 4 or length % 2 or vtable + length > len(self.data):
            raise damaged
        offsets = struct.unpack_from(f"<4x{min(length // 2 - 2, 2 * len(table.kinds))}H", self.data, vtable)
        layout = _layout_of(table, offsets, self.verify)
        if layout is None:
            raise damaged
        return layout


@lru_cache(maxsize=256)  # A program's many payloads have the same few vtables.
def _layout_of(table: Table, field_offsets: tuple[int, ...], verify: bool) -> _Layout | None:
    """None if fields overlap."""
    offsets = iter(field_offsets)
    slots = []
    present: list[tuple[int, Scalar | Reference]] = []
    for field in table.kinds:
        kind = field.kind if verify and isinstance(field, Unused) and field.kind else field
        number_offset = next(offsets, 0) if isinstance(kind, Union) else 0
        offset = next(offsets, 0)
        if not offset or isinstance(kind, Unused) or (isinstance(kind, Union) and not number_offset):
            slots.append(_Slot(field, 0))
            continue
        slots.append(_Slot(kind, offset, number_offset))
        present += [(number_offset, U8), (offset, POSITION)] if isinstance(kind, Union) else [(offset, kind)]

    present.sort(key=lambda entry: entry[0])
    code, end = "<4x", 4
    for offset, stored in present:
        if offset < end:
            return None
        code += f"{offset - end}x{stored.code}"
        end = offset + stored.size
    return _Layout(tuple(slots), tuple(offset for offset, _ in present), struct.Struct(code))


def _read_in_groups(
    keys: Sequence[int], places: Sequence[int], read: Callable[[int, Sequence[int]], Iterable[Any]]
) -> list[Any]:
    """Read together the places that have one key, and give the results in the order of the places."""
    groups = defaultdict(list)
    for key, at in zip(keys, places):
        groups[key].append(at)
    results = {key: iter(read(key, group)) for key, group in groups.items()}
    return list(map(next, map(results.__getitem__, keys)))


def _rows(row_type: Any, columns: Iterable[Iterable[Any]]) -> Iterator[Any]:
    """Named tuples, made without the Python function that their constructor is."""
    return map(tuple.__new__, repeat(row_type), zip(*columns))


@contextmanager
def blame(place: str, as_error: type[Error] = InvalidProgram) -> Iterator[None]:
    """Start the message of an `InvalidProgram` from the block with where it was found."""
    try:
        yield
    except InvalidProgram as error:
        raise as_error(f"{place}: {error}") from None


BOOL = Scalar("?")
I8, I16, I32, I64 = map(Scalar, "bhiq")
U8, U32, U64 = map(Scalar, "BIQ")
F32, F64 = map(Scalar, "fd")
STRING = _String()
BYTES = _Bytes()
POSITION = Reference()
UNUSED = Unused()
