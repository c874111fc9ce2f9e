"""A compiled method. It holds no graph, node, closure or address, so any process can run it, and many at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.plan.code import Operand
from pte.plan.interface import MethodInterface

if TYPE_CHECKING:
    from pte.plan.host_calls import HostCall

# A row of `explain`: its operators, its backend, the reason if it fell back, and its multiply-adds.
Row: TypeAlias = tuple[tuple[str, ...], str, str | None, int]


@record(frozen=True)
class Arena:
    """One of the file's planned buffers, of which a plan may use only a part.

    Each piece is (its offset in a buffer of the file's size, its offset once the gaps are closed, its size).
    `size` is what the method asks for, which is less than `file_size` if gaps were closed.
    """

    file_size: int
    size: int
    pieces: tuple[tuple[int, int, int], ...]

    @classmethod
    def whole(cls, size: int) -> Arena:
        return cls(size, size, ((0, 0, size),))


@record(frozen=True)
class PlanTensor:
    """A tensor that Python reads or writes. It lies at `offset` from a base, dense in `dim_order`.

    Borrowed state, or an input that is not planned, has no base, and `offset` is the register for its address. A static
    tensor has no `sizes`. `symbols` has the (axis, register) pairs in which Python says what sizes it has given it.
    """

    scalar_type: ScalarType
    bound: tuple[int, ...]
    dim_order: tuple[int, ...]
    base: int | None
    offset: int
    sizes: tuple[Operand, ...] | None
    symbols: tuple[tuple[int, int], ...]


@record(frozen=True)
class Reference:
    """An argument or output that is not a literal: a "tensor" or a "scalar" by its number, or a "register"."""

    kind: str
    index: int
    offset: int = 0


@record(frozen=True)
class Failure:
    """The message of a step that fails. A check's `details` fill it in; a bad index and its limit do for a lookup."""

    message: str
    details: tuple[Operand, ...] = ()
    is_limit: bool = False


@record(frozen=True, eq=False)
class Plan:
    """Addresses are a base register plus an offset. The bases follow the `registers` others, in this order: the
    arenas' pieces, the method's own bytes, and each weight.

    `presets` has the registers that do not start at zero, and `scalars` the first values of the numbers that only
    Python computes. `inputs` and `state` are numbers in `tensors`. A key of `failures` is the word after its step.
    `movable` has (tensor, register) for the inputs and outputs that steps find through a register of their own. It
    holds the address of the planned place, unless a call has an array that can stand in for that.

    A call sets two registers, if the plan has them: `row_limit`, to the most rows that it wants of the first result,
    and `refresh`, to 0 if its held inputs are those of the last call.
    """

    interface: MethodInterface
    code: bytes
    registers: int
    presets: tuple[tuple[int, int], ...]
    arenas: tuple[Arena, ...]
    method_bytes: int
    scratch_per_thread: int
    tensors: tuple[PlanTensor, ...]
    scalars: tuple[Any, ...]
    inputs: tuple[int | None, ...]
    outputs: list[Any]
    state: tuple[int, ...]
    movable: tuple[tuple[int, int], ...]
    row_limit: int | None
    refresh: int | None
    failures: dict[int, Failure]
    host_calls: tuple[HostCall, ...]
    rows: tuple[Row, ...]
