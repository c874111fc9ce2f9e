"""A table from operators to the functions that handle them: rewrites, or a backend's lowerings."""

from collections.abc import Callable
from typing import Any, TypeVar

from pte.kernels.operator import Operator
from pte.kernels.signatures import Handler
from pte.kernels.table import full_name

Function = TypeVar("Function", bound=Callable[..., Any])


class Handlers:
    """It begins with the functions of the given tables."""

    def __init__(self, *tables: "Handlers") -> None:
        self.by_name: dict[str, Callable[..., Any]] = {}
        self.by_trait: dict[str, Callable[..., Any]] = {}
        self._found: dict[str, Handler | None] = {}
        for table in tables:
            self.by_name |= table.by_name
            self.by_trait |= table.by_trait

    def on(self, *names: str, trait: str | None = None) -> Callable[[Function], Function]:
        """A decorator. Each string has one or more names, which may be short, and each the first of its definition.

        With a `trait`, such as "copies", it also handles the operators that have that trait and no handler by name.
        """

        def add(function: Function) -> Function:
            for name in map(full_name, " ".join(names).split()):
                assert name not in self.by_name, f"{name} has two handlers in one table"
                self.by_name[name] = function
            if trait:
                self.by_trait[trait] = function
            return function

        return add

    def find(self, operator: Operator) -> Handler | None:
        name = operator.canonical
        if name not in self._found:
            by_trait = (function for trait, function in self.by_trait.items() if getattr(operator, trait))
            function = self.by_name.get(name) or next(by_trait, None)
            self._found[name] = Handler(function, operator.arguments) if function else None
        return self._found[name]
