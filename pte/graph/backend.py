"""What a backend is asked, and what it is given: regions, buffers and registers."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Protocol

import numpy as np

from pte.core.dtypes import Array, storage_dtype
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.core.watch import Watch
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value
from pte.graph.symbolic import Atom, Dim, Shape, evaluate


@record(eq=False)
class Buffer:
    """Bytes that get an address at load: planned ones, a constant, or a caller's, whose address is a `symbol`."""

    size: int
    constant: Constant | None = None
    symbol: Atom | None = None

    @classmethod
    def for_constant(cls, constant: Constant) -> Buffer:
        return cls(constant.nbytes, constant)


@record(frozen=True)
class Region:
    """Consecutive nodes of one block. `outputs` has the values that are read outside it.

    `declined` says why a better backend did not take a node.
    """

    backend: Backend
    nodes: Sequence[Node]
    outputs: frozenset[Value]
    declined: Mapping[Node, str]


class Homes:
    """Where a method's steps meet. A value that crosses a region's edge is dense in its buffer, in its dim order.

    Register 0 always holds zero.
    """

    def __init__(self) -> None:
        self.buffers: dict[Value, Buffer] = {}
        self.registers: dict[Atom, int] = {}
        self.register_count = 1

    def buffer(self, value: Value) -> Buffer:
        if value not in self.buffers:
            self.buffers[value] = Buffer(math.prod(value.bound) * value.scalar_type.itemsize, value.constant)
        return self.buffers[value]

    def register(self, atom: Atom) -> int:
        if atom not in self.registers:
            self.registers[atom] = self.new_register()
        return self.registers[atom]

    def new_register(self) -> int:
        self.register_count += 1
        return self.register_count - 1


@record(frozen=True)
class Frame:
    """A loaded method's memory: each buffer's bytes, the int64 registers, and scratch that any step may use.

    `cleanup` runs when the method is closed.
    """

    homes: Homes
    memory: Callable[[Buffer], memoryview]
    registers: Array
    scratch: memoryview
    cleanup: ExitStack
    watch: Watch

    def value_of(self, dim: Dim) -> int:
        return evaluate(dim, lambda atom: int(self.registers[self.homes.registers[atom]]))

    def array_of(self, buffer: Buffer, scalar_type: ScalarType, shape: Shape, strides: Shape, offset: Dim = 0) -> Array:
        """Stored elements where they lie now. `strides` and `offset` count elements."""
        if buffer.symbol is None:
            memory = self.memory(buffer)
        else:
            address = int(self.registers[self.homes.registers[buffer.symbol]])
            memory = memoryview((ctypes.c_char * buffer.size).from_address(address))
        dtype, sizes = storage_dtype(scalar_type), list(map(self.value_of, shape))
        start, *steps = (self.value_of(count) * dtype.itemsize for count in (offset, *strides))
        return np.ndarray(sizes, dtype, memory, start, steps) if all(sizes) else np.empty(sizes, dtype)


@record(frozen=True)
class Work:
    """One step of a compiled region: the file's operators that it does, the buffers that it touches, and its nodes.

    `results` says in which buffer it leaves a value that has no home.
    """

    operators: tuple[str, ...]
    buffers: tuple[Buffer, ...]
    nodes: tuple[Node, ...]
    results: tuple[tuple[Value, Buffer], ...] = ()


@record(frozen=True)
class BoundWork:
    """A step that runs by itself. `results` gives each value that it completes, until the next step runs."""

    run: Callable[[], None]
    nodes: Sequence[Node]
    results: Mapping[Value, Callable[[], Array]]


class CompiledRegion(Protocol):
    @property
    def work(self) -> Sequence[Work]: ...

    @property
    def scratch_bytes(self) -> int: ...

    def bind(self, frame: Frame) -> Callable[[], None]:
        """The function that runs the region."""

    def bind_steps(self, frame: Frame) -> Sequence[BoundWork]:
        """In place of `bind`: the region cut after each `work` that has operators. A last part may have no nodes."""


class Backend(Protocol):
    name: str

    def refusal(self, node: Node) -> str | None:
        """Why this backend cannot run the node, or None if it can."""

    def compile(self, region: Region, homes: Homes) -> CompiledRegion:
        """Choose kernels and sizes. No weight is packed and no memory is touched until `bind`."""
