"""What a program file says, as frozen records. Every index and extent in them has been checked."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, TypeAlias

from pte.core.record import record
from pte.core.scalar_type import ScalarType, ShapeDynamism

if TYPE_CHECKING:
    from pte.format.loaders import DataLoader


@record(frozen=True)
class Extent:
    """Bytes of a file that have not been read yet. Equal extents are the same bytes."""

    loader: DataLoader
    offset: int
    size: int

    def read(self) -> memoryview:
        """The bytes, read-only, and with no copy where the loader can avoid one."""
        return self.loader.load(self.offset, self.size)

    def release(self) -> None:
        """Give the pages back to the system. Views stay valid, and read the file again."""
        self.loader.release(self.offset, self.size)


@record(frozen=True)
class Allocation:
    """A place in the file's memory plan. `arena` counts from 0, as the interface does."""

    arena: int
    offset: int


@record(frozen=True)
class TensorRecord:
    """A tensor slot.

    `data` is a constant's bytes or, beside an allocation, the first value of state. An external tensor
    has no `data`: its bytes are in a data map, under `name`.
    """

    scalar_type: ScalarType
    sizes: tuple[int, ...]
    dim_order: tuple[int, ...]
    dynamism: ShapeDynamism = ShapeDynamism.STATIC
    allocation: Allocation | None = None
    data: Extent | None = None
    external: bool = False
    name: str = ""

    @property
    def nbytes(self) -> int:
        return math.prod(self.sizes) * self.scalar_type.itemsize


@record(frozen=True)
class IntList:
    """Indices of the slots that hold the integers."""

    items: tuple[int, ...]


@record(frozen=True)
class DoubleList:
    items: tuple[float, ...]


@record(frozen=True)
class BoolList:
    items: tuple[bool, ...]


@record(frozen=True)
class TensorList:
    """Indices of tensor slots. Only an optional list may hold None, or the index of a None slot."""

    items: tuple[int | None, ...]
    optional: bool = False


ValueRecord: TypeAlias = bool | int | float | str | TensorRecord | IntList | DoubleList | BoolList | TensorList | None


@record(frozen=True)
class Delegate:
    backend: str
    payload: Extent
    compile_specs: tuple[tuple[str, bytes], ...] = ()


@record(frozen=True)
class KernelCall:
    """`operator` has its overload, as in "aten::add.out". `args` ends with the outs and the return slot."""

    operator: str
    args: tuple[int, ...]


@record(frozen=True)
class DelegateCall:
    delegate: Delegate
    args: tuple[int, ...]


@record(frozen=True)
class MoveCall:
    source: int
    target: int


@record(frozen=True)
class JumpFalseCall:
    """`destination` is an instruction's index, or the number of instructions for the end."""

    condition: int
    destination: int


@record(frozen=True)
class FreeCall:
    value: int


Instruction: TypeAlias = KernelCall | DelegateCall | MoveCall | JumpFalseCall | FreeCall


@record(frozen=True)
class MethodRecord:
    """One method, with its chains joined. The two specs describe the containers that the export flattened."""

    name: str
    values: tuple[ValueRecord, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    instructions: tuple[Instruction, ...]
    arena_sizes: tuple[int, ...]
    operators: tuple[str, ...] = ()
    delegates: tuple[Delegate, ...] = ()
    input_spec: str = ""
    output_spec: str = ""
