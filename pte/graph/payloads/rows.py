"""A table with a function for each kind of node. A function's annotations say what arguments it can take."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Rows(dict[str, Callable[..., Any]]):
    def on(self, names: str) -> Callable[[Function], Function]:
        """A decorator, for one or more names with spaces between them."""

        def add(function: Function) -> Function:
            for name in names.split():
                assert name not in self, f"{name} has two rows"
                self[name] = function
            return function

        return add
