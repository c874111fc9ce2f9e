"""Bundled programs (`.bpte`): a program wrapped with inputs and the outputs expected from them."""

from __future__ import annotations

from typing import Any, TypeAlias

from pte.core.errors import InvalidProgram
from pte.core.record import record
from pte.format.flatbuffer import BYTES, I8, I32, STRING, U8, U32, FlatBuffer, Table, Union, Vector, blame
from pte.format.header import BUNDLE_IDENTIFIER
from pte.format.layout import checked_layout
from pte.format.loaders import DataLoader
from pte.format.program_tables import BOOLEAN, DOUBLE, INT
from pte.format.records import Extent, TensorRecord

_TENSOR = Table("Tensor", scalar_type=I8, sizes=Vector(I32), span=BYTES, dim_order=Vector(U8))
_VALUES = Vector(Table("Value", content=Union("kind of value", Tensor=_TENSOR, Int=INT, Bool=BOOLEAN, Double=DOUBLE)))
_SUITE = Table("Suite", method=STRING, cases=Vector(Table("Case", inputs=_VALUES, expected_outputs=_VALUES)))
BUNDLE = Table("Bundle", version=U32, suites=Vector(_SUITE), program=BYTES)

BundledValue: TypeAlias = bool | int | float | TensorRecord


@record(frozen=True)
class BundledCase:
    """One call. Each tensor has `data`, laid out in its dim order. `expected_outputs` may be empty."""

    inputs: tuple[BundledValue, ...]
    expected_outputs: tuple[BundledValue, ...]


class _Window(DataLoader):
    """A range of another loader, as a file of its own."""

    def __init__(self, whole: DataLoader, offset: int, size: int) -> None:
        super().__init__(f"the program in {whole.name}", size)
        self._whole = whole
        self._offset = offset

    def release(self, offset: int, size: int) -> None:
        self._whole.release(self._offset + offset, size)

    def _read(self, offset: int, size: int) -> memoryview:
        return self._whole.load(self._offset + offset, size)


def is_bundled(loader: DataLoader) -> bool:
    return loader.head()[4:8] == BUNDLE_IDENTIFIER


class BundledProgram:
    """A checked `.bpte` file. `program` loads the program inside it, and `method_names` are those with cases."""

    def __init__(self, loader: DataLoader) -> None:
        if not is_bundled(loader):
            raise InvalidProgram(f"{loader.name} is not a bundled program (.bpte)")
        self._loader = loader
        self._cases: dict[str, tuple[BundledCase, ...]] = {}
        with blame(f"{loader.name} is damaged or cut short"):
            root = FlatBuffer(loader.load(0, loader.size), verify=True).root(BUNDLE)
            for method, cases in root.suites:
                with blame(f"cases of {method!r}"):
                    self._cases.setdefault(method, tuple(map(self._case, cases)))
        self.program: DataLoader = _Window(loader, *root.program)
        self.method_names = tuple(self._cases)

    def cases(self, method: str) -> tuple[BundledCase, ...]:
        """The method's cases: none, if the file has no suite for it."""
        return self._cases.get(method, ())

    def _case(self, row: Any) -> BundledCase:
        return BundledCase(tuple(map(self._value, row.inputs)), tuple(map(self._value, row.expected_outputs)))

    def _value(self, value: Any) -> BundledValue:
        if value.content is None:
            raise InvalidProgram("a value has no content")
        kind, row = value.content
        if kind != "Tensor":
            literal: bool | int | float = row.value
            return literal
        layout = checked_layout(row.scalar_type, row.sizes, row.dim_order or tuple(range(len(row.sizes))))
        if layout.nbytes > row.span.size:
            raise InvalidProgram(f"a tensor needs {layout.nbytes:,} bytes, but only {row.span.size:,} are stored")
        data = Extent(self._loader, row.span.offset, layout.nbytes)
        return TensorRecord(layout.scalar_type, layout.sizes, layout.dim_order, data=data)
