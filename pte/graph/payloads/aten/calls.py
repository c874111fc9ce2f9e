"""One call: by a row if it has one, and else as our operator of that name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pte.graph.ir import ScalarValue, Value
from pte.graph.payloads.aten.names import operator_for
from pte.graph.payloads.composer import Composer
from pte.kernels.checks import Mismatch
from pte.kernels.operator import Operator
from pte.kernels.shapes import FLOAT_TYPES
from pte.kernels.signatures import NUMBER, NUMBERS, TENSOR, TENSORS, TEXT, Handler, allowed_by, positional_names
from pte.kernels.symbolic import Expr
from pte.plan.interface import TensorBounds

Results = Sequence[TensorBounds | None]

# An out variant has no dtype, layout, device and pin_memory. They come before these, or else last.
_OPTION_COUNT, _AFTER_OPTIONS = 4, ("non_blocking", "memory_format", "dim_order")


class Calls:
    """`rows` are keyed by a name without its overload. Each gives its result, or a list of them.

    A row with the keyword `result` is told what the payload says of its first.
    """

    def __init__(self, emit: Composer, rows: Mapping[str, Callable[..., Any]]) -> None:
        self._emit, self._rows = emit, rows

    def has(self, name: str) -> bool:
        return name.partition(".")[0] in self._rows or self.operator(name) is not None

    def operator(self, name: str) -> Operator | None:
        return operator_for(name, self._emit.site.custom)

    def lift(self, name: str, args: Sequence[Any], results: Results) -> list[Any]:
        """`args` are those of PyTorch's schema, in order."""
        row, operator = self._rows.get(name.partition(".")[0]), self.operator(name)
        if row and not (operator and operator.custom):
            return self._by_row(row, args, results)
        assert operator is not None
        return self._emit.declared(operator, args if operator.custom else _fitted(operator, args, results), results)

    def _by_row(self, row: Callable[..., Any], args: Sequence[Any], results: Results) -> list[Any]:
        names = positional_names(row)[1:]
        args = _typed(row, names, args[: len(names)], results)
        if len(args) < len(names) - len(row.__defaults__ or ()) or not _accepts(row, names, args):
            raise Mismatch("its arguments are not of the kinds that it takes")
        first = next(iter(results), None)
        keywords = {"result": first} if "result" in row.__annotations__ else {}
        if keywords and not isinstance(first, allowed_by(row.__annotations__["result"])[0]):
            raise Mismatch("its result is not a tensor")
        given = row(self._emit, *args, **keywords)
        values = given if isinstance(given, list) else [given]
        if len(values) < len(results):
            raise Mismatch(f"it has {len(values)} results, not {len(results)}")
        return list(map(self._emit.described, values, results))


def _accepts(row: Callable[..., Any], names: tuple[str, ...], args: Sequence[Any]) -> bool:
    return Handler(row, names[: len(args)]).accepts(args)


def _fitted(operator: Operator, args: Sequence[Any], results: Results) -> list[Any]:
    names = operator.arguments
    if len(args) == len(names) + _OPTION_COUNT:
        start = next((at for at, name in enumerate(names) if name in _AFTER_OPTIONS), len(names))
        args = [*args[:start], *args[start + _OPTION_COUNT :]]
    if len(args) > len(names):
        raise Mismatch(f"it has {len(args)} arguments, not {len(names)}")
    named = dict(zip(names, operator.bind(_typed(operator.function, names, args, results), {})))
    if "memory_format" in named:
        named["memory_format"] = None
    # Vulkan writes no types, and these operators need to be told that of their integers.
    if operator.family == "quantized" and named.get("dtype", 0) is None:
        holder = named.get("input") if operator.dequantizes and "input" in named else next(iter(results), None)
        is_choice = len(results) > 1
        named["dtype"] = 1 if is_choice else int(getattr(holder, "scalar_type", 0))
    for (name, arg), allowed in zip(named.items(), operator.kinds):
        if _kind_of(arg) not in (*allowed, None):
            raise Mismatch(f"its argument {name!r} cannot be {_kind_of(arg)}")
    return list(named.values())


def _kind_of(arg: Any) -> str | None:
    if isinstance(arg, list):
        return None if not arg else TENSORS if any(isinstance(item, Value) for item in arg) else NUMBERS
    if isinstance(arg, int | float | Expr | ScalarValue):
        return NUMBER
    return None if arg is None else TENSOR if isinstance(arg, Value) else TEXT


def _typed(function: Callable[..., Any], names: Sequence[str], args: Sequence[Any], results: Results) -> list[Any]:
    """Older Vulkan files have one value for True, 1 and 1.0, so each whole number gets the type that is wanted."""
    is_float = any(result and result.scalar_type in FLOAT_TYPES for result in results[:1])

    def number(arg: Any, classes: tuple[type, ...]) -> Any:
        if not (type(arg) is bool or (type(arg) is float and arg.is_integer() and abs(arg) < 2**63) or arg in (0, 1)):
            return arg
        if int not in classes:
            return bool(arg) if bool in classes else arg
        return arg if type(arg) is float and float in classes and is_float else int(arg)

    typed = []
    for name, arg in zip(names, args):
        classes, items = allowed_by(function.__annotations__[name])
        typed.append([number(item, items) for item in arg] if isinstance(arg, list) else number(arg, classes))
    return typed
