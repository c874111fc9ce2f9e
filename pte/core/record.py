"""Records: what `dataclass(slots=True)` gives, at a twentieth of its cost to declare.

Declaring seventy dataclasses took longer than loading a model does. The type checker takes these for dataclasses, and
it alone enforces `frozen`. Classes that users meet are real dataclasses.
"""

from functools import cache
from itertools import count
from operator import attrgetter
from types import FunctionType
from typing import TYPE_CHECKING

__all__ = ["cached_property", "record", "replace"]

_RARE = 10

if TYPE_CHECKING:
    from dataclasses import dataclass as record
    from dataclasses import replace
    from functools import cached_property
else:

    class cached_property:
        """As in `functools`, but without the lock that it has before Python 3.12, which a fork can leave held."""

        def __init__(self, compute):
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))

    def record(*, frozen=False, eq=True):
        def declare(cls):
            names = tuple(cls.__annotations__)
            defaults = {name: vars(cls)[name] for name in names if name in vars(cls)}
            scope = {key: item for key, item in vars(cls).items() if key not in (*names, "__dict__", "__weakref__")}
            made = count()

            def first_init(self, *values, **named):
                """Compiling a real `__init__` costs as much as fifty calls of this, and most records are rare."""
                fields = defaults | dict(zip(names, values)) | named
                is_plain = len(values) <= len(names) == len(fields) and named.keys() <= set(names[len(values) :])
                if next(made) < _RARE and is_plain:
                    for name, value in fields.items():
                        setattr(self, name, value)
                else:
                    declared.__init__ = _initializer(cls.__name__, names, tuple(defaults.values()))
                    declared.__init__(self, *values, **named)

            scope = {"__repr__": _shown, **scope, "_fields": names, "__init__": first_init}
            if not any(isinstance(member, cached_property) for member in scope.values()):
                scope["__slots__"] = names
            if eq:
                key = attrgetter("__class__", *names)
                scope["__eq__"] = lambda a, b: key(a) == key(b) if type(b) is declared else NotImplemented
                scope["__hash__"] = (lambda self: hash(key(self))) if frozen else None
            declared = type(cls.__name__, cls.__bases__, scope)
            return declared

        return declare

    def replace(original, /, **changes):
        return type(original)(**{name: getattr(original, name) for name in original._fields} | changes)

    def _initializer(owner, names, defaults):
        code = _assignments(len(names)).replace(co_varnames=("self", *names), co_names=names)
        function = FunctionType(code, {}, "__init__", defaults)
        function.__qualname__ = owner
        return function

    @cache
    def _assignments(length):
        """The code that stores this many arguments. Compiling is slow, so records with as many fields share it."""
        names, scope = [f"field{number}" for number in range(length)], {}
        body = "".join(f"\n self.{name} = {name}" for name in names) or " pass"
        exec(f"def __init__(self, {', '.join(names)}):{body}", {}, scope)
        return scope["__init__"].__code__

    def _shown(self):
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in self._fields)})"
