"""Records: what `dataclass(slots=True)` gives, at a tenth of its cost to declare.

Declaring seventy dataclasses took longer than loading a model does. The type checker takes these for dataclasses, and
it alone enforces `frozen`. Classes that users meet are real dataclasses.
"""

from operator import attrgetter
from typing import TYPE_CHECKING

from pte.core.lazy import cached_property

__all__ = ["record", "replace"]

if TYPE_CHECKING:
    from dataclasses import dataclass as record
    from dataclasses import replace
else:

    def record(*, frozen=False, eq=True):
        def declare(cls):
            names = cls._fields = tuple(cls.__annotations__)
            parameters = "".join(f", {name}={name}" if name in vars(cls) else f", {name}" for name in names)
            body = "".join(f"\n self.{name} = {name}" for name in names) or " pass"
            scope = dict(vars(cls))
            exec(f"def __init__(self{parameters}):{body}", {}, scope)
            if not any(isinstance(member, cached_property) for member in scope.values()):
                scope["__slots__"] = names
            dropped = (*names, "__dict__", "__weakref__")
            cls = type(cls.__name__, cls.__bases__, {key: item for key, item in scope.items() if key not in dropped})
            if "__repr__" not in vars(cls):
                cls.__repr__ = _shown
            if eq:
                key = attrgetter("__class__", *names)
                cls.__eq__ = lambda self, other: key(self) == key(other) if type(other) is cls else NotImplemented
                cls.__hash__ = (lambda self: hash(key(self))) if frozen else None
            return cls

        return declare

    def replace(original, /, **changes):
        return type(original)(**{name: getattr(original, name) for name in original._fields} | changes)

    def _shown(self):
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in self._fields)})"
