"""A few nodes of arithmetic as a polynomial in two of their values, so that a pattern need not fix their order."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from pte.core.dtypes import cast, numpy_dtype
from pte.graph.ir import Node, Value
from pte.graph.rewrites.editor import Editor
from pte.graph.rewrites.factors import is_moderate
from pte.graph.rewrites.folding import narrow_source
from pte.graph.vocabulary import ADD, DIVIDE, MULTIPLY

# The coefficient for each pair of exponents.
Polynomial: TypeAlias = Mapping[tuple[int, int], float]

_POWER = "aten::pow.Tensor_Scalar_out"
ARITHMETIC = (ADD, MULTIPLY, DIVIDE, _POWER)
_MAX_DEPTH = 4
# Those that models write in a GELU.
_COEFFICIENTS = (math.sqrt(0.5), math.sqrt(2), math.sqrt(2 / math.pi), 0.044715)


def reachable(editor: Editor, node: Node, depth: int = _MAX_DEPTH) -> Iterator[Value]:
    """The computed tensors that the node reads, directly or through arithmetic."""
    for arg in node.args:
        if isinstance(arg, Value) and arg.constant is None:
            yield arg
            if depth and (source := editor.producer(arg, *ARITHMETIC)):
                yield from reachable(editor, source, depth - 1)


def expanded(editor: Editor, node: Node, unknowns: tuple[Value, Value], depth: int = _MAX_DEPTH) -> Polynomial | None:
    """None if the node's result depends on anything else."""

    def operand(arg: Any) -> Polynomial | None:
        if arg is unknowns[0] or arg is unknowns[1]:
            return {(int(arg is unknowns[0]), int(arg is unknowns[1])): 1.0}
        if depth and (source := editor.producer(arg, *ARITHMETIC)):
            return expanded(editor, source, unknowns, depth - 1)
        number = _unrounded(editor.number(arg), arg)
        return {(0, 0): number} if number is not None and is_moderate(number) else None

    if node.output.scalar_type is not unknowns[0].scalar_type:
        return None
    a = operand(node.input)
    b = a and operand(node.arg("exponent" if node.name == _POWER else "other"))
    if not (a and b):
        return None
    if node.name == ADD:
        return {powers: a.get(powers, 0) + b.get(powers, 0) for powers in {*a, *b}} if node.arg("alpha") == 1 else None
    if node.name == MULTIPLY:
        return _product(a, b)
    number = b.get((0, 0)) if len(b) == 1 else None
    if node.name == _POWER:
        return _product(a, a if number == 2 else _product(a, a)) if number in (2, 3) else None
    return _product(a, {(0, 0): 1 / number}) if number else None


def matches(found: Polynomial | None, wanted: Polynomial) -> bool:
    """To float32's precision, in which files hold the coefficients."""
    if found is None or found.keys() != wanted.keys():
        return False
    return all(math.isclose(found[powers], wanted[powers], rel_tol=3e-7) for powers in wanted)


def _unrounded(number: float | None, arg: Any) -> float | None:
    """A file in 16 bits holds a coefficient to two or three digits, where the model had them all."""
    source = narrow_source(arg.constant) if isinstance(arg, Value) else None
    if source is None:
        return number
    dtype = numpy_dtype(source.scalar_type)
    return next((exact for exact in _COEFFICIENTS if cast(exact, dtype).item() == number), number)


def _product(a: Polynomial, b: Polynomial) -> Polynomial:
    result: dict[tuple[int, int], float] = defaultdict(float)
    for ((i, j), left), ((k, m), right) in itertools.product(a.items(), b.items()):
        result[i + k, j + m] += left * right
    return result
