"""Integers that are known only at run time, as polynomials with a known range.

A `Dim` is a plain int wherever it can be, so code written for it serves static and dynamic shapes alike.
`==` compares form: true means equal on every run, false means not provably so. `equal` is the run-time test.
"""

from __future__ import annotations

import itertools
import math
import operator
import struct
import weakref
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar, cast

from pte.core.errors import InvalidArgument
from pte.core.limits import require_within

Function = TypeVar("Function", bound=Callable[..., Any])

FLOAT_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "float_add": operator.add,
    "float_subtract": operator.sub,
    "float_multiply": operator.mul,
    "float_divide": operator.truediv,
}
ROUNDINGS: dict[str, Callable[[float], int]] = {"truncate": math.trunc, "ceil": math.ceil, "round": round}


def bits_of(number: float) -> int:
    """A double, as a register holds it."""
    return int.from_bytes(struct.pack("<d", number), "little", signed=True)


def _float_in(bits: int) -> float:
    return float(*struct.unpack("<d", struct.pack("<q", bits)))


def _on_floats(function: Callable[[float, float], float]) -> Callable[[int, int], int]:
    return lambda a, b: bits_of(function(_float_in(a), _float_in(b)))


def _rounding(function: Callable[[float], int]) -> Callable[[int, int], int]:
    def rounded(bits: int, _: int) -> int:
        if not -(2**63) <= _float_in(bits) < 2**63:
            raise OverflowError
        return function(_float_in(bits))

    return rounded


# What a scalar step computes, in the order of the engine's numbers.
SCALAR_FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "multiply": operator.mul,
    "floor_divide": operator.floordiv,
    "minimum": min,
    "maximum": max,
    "equal": lambda a, b: int(a == b),
    "less": lambda a, b: int(a < b),
    "compatible": lambda a, b: int(a in (1, b) or b == 1),
    "broadcast": lambda a, b: b if a == 1 else a,
    "to_float": lambda a, _: bits_of(a),
    **{name: _on_floats(function) for name, function in FLOAT_ARITHMETIC.items()},
    **{name: _rounding(function) for name, function in ROUNDINGS.items()},
}

_serials = itertools.count()


def _remembered(function: Function) -> Function:
    """A model repeats the same few expressions in every layer, and loading would spend a third of its time on them."""
    return cast(Function, lru_cache(maxsize=1024, typed=True)(function))


class Atom:
    """A factor of a polynomial: a free symbol, or one of the `SCALAR_FUNCTIONS` applied to two operands."""

    __slots__ = ("__weakref__", "function", "lower", "operands", "serial", "upper")

    def __init__(self, lower: int, upper: int, function: str = "", operands: tuple[Dim, ...] = ()) -> None:
        self.lower, self.upper, self.function, self.operands = lower, upper, function, operands
        self.serial = next(_serials)

    def __lt__(self, other: Atom) -> bool:
        return self.serial < other.serial


Monomial: TypeAlias = tuple[Atom, ...]


class Expr:
    """A sum of products of atoms that is not a constant."""

    __slots__ = ("_hash", "lower", "terms", "upper")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash = hash(frozenset(terms.items()))
        self.lower = self.upper = 0
        for monomial, coefficient in terms.items():
            low = high = coefficient
            for atom in monomial:
                corners = (low * atom.lower, low * atom.upper, high * atom.lower, high * atom.upper)
                low, high = min(corners), max(corners)
            self.lower += low
            self.upper += high

    @property
    def atom(self) -> Atom | None:
        """The one atom that this is, if it is no more than that."""
        ((monomial, coefficient), *rest) = self.terms.items()
        return monomial[0] if not rest and coefficient == 1 and len(monomial) == 1 else None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Expr) and self.terms == other.terms)

    @_remembered
    def __add__(self, other: Dim) -> Dim:
        return _collect(itertools.chain(self.terms.items(), terms_of(other).items()))

    @_remembered
    def __mul__(self, other: Dim) -> Dim:
        require_within("MAX_TERMS", len(self.terms) * len(terms_of(other)), "terms in one size")
        pairs = itertools.product(self.terms.items(), terms_of(other).items())
        return _collect((tuple(sorted(left + right)), a * b) for (left, a), (right, b) in pairs)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floor_divide(other, self)

    def __repr__(self) -> str:
        return f"<={self.upper}"


Dim: TypeAlias = int | Expr
Shape: TypeAlias = tuple[Dim, ...]


def symbol(lower: int = -(2**63), upper: int = 2**63 - 1) -> Expr:
    return Expr({(Atom(lower, upper),): 1})


def terms_of(dim: Dim) -> Mapping[Monomial, int]:
    return dim.terms if isinstance(dim, Expr) else {(): dim}


def lower(dim: Dim) -> int:
    return dim.lower if isinstance(dim, Expr) else dim


def upper(dim: Dim) -> int:
    return dim.upper if isinstance(dim, Expr) else dim


def product(dims: Iterable[Dim]) -> Dim:
    return math.prod(dims)


@_remembered
def minimum(a: Dim, b: Dim) -> Dim:
    if upper(a - b) <= 0:
        return a
    if lower(a - b) >= 0:
        return b
    return applied("minimum", a, b, min(lower(a), lower(b)), min(upper(a), upper(b)))


@_remembered
def maximum(a: Dim, b: Dim) -> Dim:
    if lower(a - b) >= 0:
        return a
    if upper(a - b) <= 0:
        return b
    return applied("maximum", a, b, max(lower(a), lower(b)), max(upper(a), upper(b)))


@_remembered
def equal(a: Dim, b: Dim) -> Dim:
    """1 where the two are equal at run time, else 0."""
    if a == b:
        return 1
    return 0 if lower(a - b) > 0 or upper(a - b) < 0 else applied("equal", a, b, 0, 1)


@_remembered
def less(a: Dim, b: Dim) -> Dim:
    """1 where `a < b` at run time, else 0."""
    if upper(a - b) < 0:
        return 1
    return 0 if lower(a - b) >= 0 else applied("less", a, b, 0, 1)


@_remembered
def at_most(a: Dim, b: Dim) -> Dim:
    return 1 - less(b, a)


def either(*conditions: Dim) -> Dim:
    return 1 - product(1 - condition for condition in conditions)


def compatible(a: Dim, b: Dim) -> Dim:
    """1 where two sizes broadcast against each other at run time, else 0."""
    if a in (1, b) or b == 1:
        return 1
    return applied("compatible", a, b, 0, 1) if isinstance(a, Expr) or isinstance(b, Expr) else 0


def broadcast(a: Dim, b: Dim) -> Dim:
    """The size that two compatible sizes broadcast to."""
    for this, other in ((a, b), (b, a)):
        atom = this.atom if isinstance(this, Expr) else None
        covers = atom is not None and atom.function == "broadcast" and other in atom.operands
        if other in (1, this) or equal(this, 1) == 0 or covers:
            return this
    return applied("broadcast", a, b, min(lower(a), lower(b)), max(upper(a), upper(b)))


def solve(difference: Dim) -> tuple[Atom, int] | None:
    """The one value of one atom at which `difference` is zero, taking its common factors as non-zero."""
    terms = sorted(terms_of(difference).items(), key=lambda term: len(term[0]))
    if len(terms) != 2:
        return None
    (short, constant), (long, slope) = terms
    unknown = _without(long, short)
    if unknown is None or len(unknown) != 1 or constant % slope:
        return None
    value = -constant // slope
    return (unknown[0], value) if unknown[0].lower <= value <= unknown[0].upper else None


def atoms_of(dim: Dim, known: Container[object]) -> Iterator[Atom]:
    """The atoms under `dim`, operands first. The caller adds each to `known` before taking the next."""
    pending = [atom for monomial in terms_of(dim) for atom in monomial]
    while pending:
        atom = pending.pop()
        if atom in known:
            continue
        needed = [
            inner
            for operand in atom.operands
            for factors in terms_of(operand)
            for inner in factors
            if inner not in known
        ]
        if needed:
            pending += [atom, *needed]
        else:
            yield atom


def evaluate(dim: Dim, value_of: Callable[[Atom], int]) -> int:
    """`dim`, given the value of each free symbol."""
    values: dict[Atom, int] = {}

    def total(polynomial: Dim) -> int:
        return sum(math.prod(map(values.__getitem__, factors), start=c) for factors, c in terms_of(polynomial).items())

    for atom in atoms_of(dim, values):
        try:
            values[atom] = (
                SCALAR_FUNCTIONS[atom.function](*map(total, atom.operands)) if atom.function else value_of(atom)
            )
        except ZeroDivisionError:
            raise InvalidArgument("division by zero") from None
        except OverflowError:
            raise InvalidArgument("arithmetic on sizes overflows 64 bits") from None
    return total(dim)


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Dim:
    sums: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    kept = {monomial: coefficient for monomial, coefficient in sums.items() if coefficient}
    return Expr(kept) if any(kept) else kept.get((), 0)


def _without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    rest = tuple(sorted((Counter(monomial) - Counter(factors)).elements()))
    return rest if len(rest) == len(monomial) - len(factors) else None


def _floor_divide(a: Dim, b: Dim) -> Dim:
    """The caller has required that `b` is not zero."""
    ((factors, divisor), *rest) = terms_of(b).items()
    if a == b:
        return 1
    if not rest and divisor:
        quotients = [(_without(monomial, factors), c) for monomial, c in terms_of(a).items()]
        # A constant divisor may leave a remainder in the constant term, which the floor drops.
        if all(m is not None and (c % divisor == 0 or not (m or factors)) for m, c in quotients):
            return _collect((m or (), c // divisor) for m, c in quotients)
    if lower(b) >= 0:
        corners = [x // max(y, 1) for x in (lower(a), upper(a)) for y in (lower(b), upper(b))]
        return applied("floor_divide", a, b, min(corners), max(corners))
    reach = max(abs(lower(a)), abs(upper(a)))
    return applied("floor_divide", a, b, -reach, reach)


# One atom per distinct application, so that equal expressions compare equal without recursion.
_atoms: weakref.WeakValueDictionary[tuple[str, Dim, Dim], Atom] = weakref.WeakValueDictionary()


def applied(function: str, a: Dim, b: Dim, low: int, high: int) -> Dim:
    """One of the `SCALAR_FUNCTIONS`, whose result the caller knows to be from `low` to `high`."""
    if low == high:
        return low
    return Expr({(_atoms.setdefault((function, a, b), Atom(low, high, function, (a, b))),): 1})
