"""Reading a function's annotations, which say what each argument may be.

`typing.get_type_hints` and `inspect.signature` would take longer than loading a small model does. So this reads the
function's own fields, and a module of such functions must not put off its annotations with `from __future__`.
"""

from collections.abc import Callable, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union

import numpy as np

TENSOR, TENSORS, NUMBER, NUMBERS, TEXT = "a tensor", "a list of tensors", "a number", "a list of numbers", "a string"

Classes = tuple[type, ...]

_HAS_STAR_ARGS = 0x04


def positional_names(function: Callable[..., Any]) -> tuple[str, ...]:
    code = getattr(function, "__wrapped__", function).__code__
    return code.co_varnames[: code.co_argcount]


def keyword_names(function: Callable[..., Any]) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]


@cache
def allowed_by(hint: Any) -> tuple[Classes, Classes]:
    """The classes that an argument may have, and those that its items may have if it is a list."""
    origin = getattr(hint, "__origin__", None)
    if type(hint) is UnionType or origin is Union:
        classes: Classes = ()
        items: Classes = ()
        for more_classes, more_items in map(allowed_by, hint.__args__):
            classes, items = classes + more_classes, items + more_items
        return classes, items
    if origin in (list, Sequence):
        return (list,), allowed_by(hint.__args__[0])[0]
    if hint is float:
        return (int, float), ()
    return (object if hint is Any else NoneType if hint is None else origin or hint,), ()


@cache
def kinds_of(hint: Any) -> frozenset[str]:
    """What a kernel allows. NumPy would repeat a string, or make one array of several, where it expects a number."""
    classes, items = allowed_by(hint)
    kinds = {np.ndarray: TENSOR, str: TEXT, list: TENSORS if np.ndarray in items else NUMBERS}
    return frozenset([kinds.get(allowed, NUMBER) for allowed in classes])


class Handler:
    """A shape rule, a decomposition, a rewrite or a lowering, fitted to the arguments of one operator.

    The function's first parameter is its caller's context. The next ones take the operator's first arguments, in
    order, and a keyword-only one takes the argument of its name. It need not take them all, and a parameter for which
    the operator has no argument keeps its default. It sees only arguments that its annotations allow.
    """

    __slots__ = ("_classes", "_count", "_function", "_items", "_keywords")

    def __init__(self, function: Callable[..., Any], arguments: tuple[str, ...]) -> None:
        positions = dict(zip(positional_names(function)[1:], range(len(arguments))))
        self._function = function
        self._count = len(arguments) if function.__code__.co_flags & _HAS_STAR_ARGS else len(positions)
        self._keywords = {name: arguments.index(name) for name in keyword_names(function) if name in arguments}
        self._classes: list[Classes] = [(object,)] * len(arguments)
        self._items: list[tuple[int, Classes]] = []
        for name, position in (positions | self._keywords).items():
            self._classes[position], items = allowed_by(function.__annotations__[name])
            if items:
                self._items.append((position, items))

    def accepts(self, args: Sequence[Any]) -> bool:
        if not all(map(isinstance, args, self._classes)):
            return False
        for position, classes in self._items:
            for item in args[position] if type(args[position]) is list else ():
                if not isinstance(item, classes):
                    return False
        return True

    def call(self, context: Any, args: Sequence[Any]) -> Any:
        if not self._keywords:
            return self._function(context, *args[: self._count])
        keywords = {name: args[position] for name, position in self._keywords.items()}
        return self._function(context, *args[: self._count], **keywords)
