"""What defines an operator, and the collection that a family of them is declared in."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from pte.core.record import cached_property, record
from pte.kernels.kinds import kinds_of

Function = TypeVar("Function", bound=Callable[..., Any])


@record(frozen=True)
class Operator:
    """An operator under the name that files give it, such as "aten::add.out".

    `function` takes the schema's arguments by position, without the outs: tensors as read-only arrays of
    any strides, lists as lists, an absent optional as None, a dtype as its `ScalarType` number. With a
    keyword-only parameter `out_dtype` it is also told the first out's dtype.

    It returns an array for one out, a sequence for several outs or a list of them, a Python scalar for a
    scalar operator, and None for an out that it leaves alone. The caller casts each result to its out's
    dtype and copies it there, so a result may be a view of an argument.

    `writes` has the positions of the arguments that the function changes in place, unless the argument at
    `writes_if` is False. A `random` operator may give another result for the same arguments. A `custom` one
    is the user's, so nothing is assumed of it. One that `broadcasts` does so with all its tensors.
    """

    name: str
    function: Callable[..., Any]
    writes: tuple[int, ...] = ()
    random: bool = False
    custom: bool = False
    writes_if: int | None = None
    broadcasts: bool = False

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        return tuple(name for name, parameter in self._parameters.items() if parameter.kind < parameter.VAR_POSITIONAL)

    @cached_property
    def kinds(self) -> tuple[frozenset[str], ...]:
        """What each argument may be."""
        return tuple(kinds_of(self._parameters[name].annotation) for name in self.arguments)

    @cached_property
    def takes_out_dtype(self) -> bool:
        parameter = None if self.custom else self._parameters.get("out_dtype")
        return parameter is not None and parameter.kind is parameter.KEYWORD_ONLY

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.function).parameters)


class Family:
    """The operators of one module. The table gathers the families; importing one registers nothing."""

    def __init__(self, title: str, broadcasts: bool = False) -> None:
        self.title, self._broadcasts = title, broadcasts
        self.operators: list[Operator] = []

    def define(
        self, *names: str, writes: tuple[int, ...] = (), random: bool = False, writes_if: int | None = None
    ) -> Callable[[Function], Function]:
        """A decorator that makes a function the kernel of each named operator."""

        def add(function: Function) -> Function:
            self.operators += [
                Operator(name, function, writes, random, writes_if=writes_if, broadcasts=self._broadcasts)
                for name in names
            ]
            return function

        return add
