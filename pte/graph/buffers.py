"""Where a method's steps meet: buffers and registers. Neither has an address until the plan is bound."""

from __future__ import annotations

import math
from collections.abc import Hashable

from pte.core.record import record
from pte.graph.constant import Constant
from pte.graph.ir import Value
from pte.plan.code import RESERVED_REGISTERS


@record(eq=False)
class Buffer:
    """Planned bytes, a constant, or a caller's array, whose address will be in `address_register`."""

    size: int
    constant: Constant | None = None
    address_register: int | None = None

    @classmethod
    def for_constant(cls, constant: Constant) -> Buffer:
        return cls(constant.nbytes, constant)


class Assignment:
    """A value that crosses a region's edge is dense in its buffer, in its dim order."""

    def __init__(self) -> None:
        self.buffers: dict[Value, Buffer] = {}
        self._registers: dict[Hashable, int] = {}

    def buffer(self, value: Value) -> Buffer:
        if value not in self.buffers:
            self.buffers[value] = Buffer(math.prod(value.bound) * value.scalar_type.itemsize, value.constant)
        return self.buffers[value]

    def register(self, meaning: Hashable) -> int:
        """The register of a symbol, or of anything else that has one value at a time."""
        return self._registers.setdefault(meaning, self.register_count)

    @property
    def register_count(self) -> int:
        return RESERVED_REGISTERS + len(self._registers)
