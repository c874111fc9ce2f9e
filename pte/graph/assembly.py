"""Steps before they are linked, and the scalar steps that compute their run-time fields."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Protocol

from pte.core.record import record
from pte.graph.buffers import Assignment, Buffer
from pte.graph.ir import Node, Unliftable, Value
from pte.kernels.symbolic import SCALAR_FUNCTIONS, Atom, Dim, Expr, Monomial, Shape, atoms_of
from pte.plan.code import CHECK, INT64_MAX, INT64_MIN, SCALAR, ZERO, Operand
from pte.plan.plan import Failure

_FUNCTION_NUMBERS = {name: number for number, name in enumerate(SCALAR_FUNCTIONS)}


class Strided(Protocol):
    """Elements of a buffer. `offset` and `strides` count elements."""

    @property
    def buffer(self) -> Buffer: ...
    @property
    def shape(self) -> Shape: ...
    @property
    def strides(self) -> Shape: ...
    @property
    def offset(self) -> Dim: ...


@record(eq=False)
class UnlinkedStep:
    """`additions` has (field, register) pairs, and `addresses` the fields that are offsets into a buffer.

    It does the work of `nodes`, completes `results`, needs `scratch` bytes for each thread, and keeps alive the
    buffers that it `touches` besides. With no opcode it takes no words, and is a place that a jump can `target`.
    """

    opcode: int | None = None
    fields: Sequence[int] = ()
    additions: Sequence[tuple[int, int]] = ()
    addresses: Sequence[tuple[int, Buffer]] = ()
    failure: Failure | None = None
    scratch: int = 0
    nodes: tuple[Node, ...] = ()
    results: Sequence[tuple[Value, Strided]] = ()
    touches: Sequence[Buffer] = ()
    target: UnlinkedStep | None = None

    @property
    def buffers(self) -> list[Buffer]:
        return [*self.touches, *[buffer for _, buffer in self.addresses]]


class Assembler:
    """Adds to `steps` some that run one after another, so that a size is computed once for them all."""

    def __init__(self, assignment: Assignment, steps: list[UnlinkedStep]) -> None:
        self.steps = steps
        self._assignment = assignment
        self._computed: dict[Hashable, int] = {}

    def operand(self, dim: Dim) -> Operand:
        """It is valid after the steps so far. An expression has the same operand everywhere in a method."""
        if not isinstance(dim, Expr):
            return ZERO, int64(dim)
        for atom in atoms_of(dim, self._computed):
            self._compute(atom)
        register = ZERO
        for monomial, coefficient in dim.terms.items():
            if monomial:
                term = self._term(monomial, coefficient)
                register = self._result("add", (register, 0), (term, 0)) if register else term
        return register, int64(dim.terms.get((), 0))

    def operands(self, dims: Sequence[Dim]) -> tuple[Operand, ...]:
        return tuple(map(self.operand, dims))

    def control(self, opcode: int, *fields: Operand) -> UnlinkedStep:
        additions = [(field, register) for field, (register, _) in enumerate(fields) if register]
        self.steps.append(UnlinkedStep(opcode, [constant for _, constant in fields], additions))
        return self.steps[-1]

    def scalar(self, function: str, target: int, a: Operand, b: Operand = (ZERO, 0)) -> None:
        self.control(SCALAR, (ZERO, _FUNCTION_NUMBERS[function]), (ZERO, target), a, b)

    def check(self, condition: Dim, message: str, details: Sequence[Dim]) -> None:
        failure = Failure(message, self.operands(details))
        self.control(CHECK, self.operand(condition)).failure = failure

    def set_symbol(self, symbol: Expr, value: Dim) -> None:
        self.scalar("add", self._assignment.register(symbol.atom), self.operand(value))
        # Any of them may have been computed from the old value.
        self._computed.clear()

    def _compute(self, atom: Atom) -> None:
        if atom.function:
            self._computed[atom] = self._result(atom.function, *map(self.operand, atom.operands))
        else:
            self._computed[atom] = self._assignment.register(atom)

    def _term(self, monomial: Monomial, coefficient: int) -> int:
        register = self._computed[monomial[0]]
        for atom in monomial[1:]:
            register = self._result("multiply", (register, 0), (self._computed[atom], 0))
        return register if coefficient == 1 else self._result("multiply", (register, 0), (ZERO, int64(coefficient)))

    def _result(self, function: str, a: Operand, b: Operand) -> int:
        key = (function, a, b)
        if key not in self._computed:
            self._computed[key] = self._assignment.register(key)
            self.scalar(function, self._computed[key], a, b)
        return self._computed[key]


def int64(number: int) -> int:
    if not INT64_MIN <= number <= INT64_MAX:
        raise Unliftable("an integer does not fit in 64 bits")
    return int(number)
