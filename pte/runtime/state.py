"""A module's state by name."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import count
from typing import Any

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, NotFound
from pte.core.tensor import Tensor
from pte.plan.interface import TensorBounds
from pte.runtime.arguments import TensorSpec
from pte.runtime.executable import Executable
from pte.runtime.slot import TensorSlot


def state_slots(
    methods: Iterable[Executable], sharing: Container[str]
) -> tuple[dict[str, TensorSlot], dict[str, TensorSlot]]:
    """The named state and the unnamed, under the keys that docs/interface.md describes. Users store those."""
    named: dict[str, TensorSlot] = {}
    unnamed: dict[str, TensorSlot] = {}
    shared: set[int] = set()
    for method in sorted(methods, key=lambda method: method.name != "forward"):
        numbers = count()
        for tensor, slot in zip(method.interface.state, method.state):
            if method.name in sharing and tensor.shared_offset is not None:
                if tensor.shared_offset in shared:
                    continue
                shared.add(tensor.shared_offset)
            if name := tensor.name:
                named[f"{method.name}:{name}" if name in named else name] = slot
            else:
                unnamed[f"{method.name}#{next(numbers)}"] = slot
    return named, unnamed


def assign(slots: Mapping[str, TensorSlot], values: Mapping[str, Any]) -> None:
    """Write every value or, if one does not fit, none."""
    checked = {}
    for key, value in values.items():
        slot = slots[key]
        bounds = TensorBounds(slot.scalar_type, slot.shape, (True,) * len(slot.shape))
        checked[key] = TensorSpec(f"state {key!r}", bounds).stored(value).copy()
    for key, stored in checked.items():
        slots[key].array[...] = stored


def restore(slots: Mapping[str, TensorSlot], values: Mapping[str, Any]) -> None:
    if not isinstance(values, Mapping):
        raise InvalidArgument(f"a state dict maps keys to arrays, got {type(values).__name__}")
    problems = [
        f"{problem} {', '.join(map(repr, keys))}"
        for problem, keys in (
            ("lacks", [key for key in slots if key not in values]),
            ("has unknown", [key for key in values if key not in slots]),
        )
        if keys
    ]
    if problems:
        raise InvalidArgument(f"the state dict {' and '.join(problems)}")
    assign(slots, values)


class _UnknownState(NotFound, KeyError):
    """A `KeyError` too, as `Mapping.get` and `in` require."""

    def __str__(self) -> str:
        return str(self.args[0])


class NamedState(Mapping[str, Array]):
    """Live views of the named state. Assigning to a name copies into it."""

    def __init__(
        self, slots: dict[str, TensorSlot], assign: Callable[[dict[str, TensorSlot], dict[str, Any]], None]
    ) -> None:
        self._slots, self._assign = slots, assign

    def __getitem__(self, name: str) -> Array:
        slot = self._slot(name)
        array = Tensor(slot.array, slot.scalar_type).as_array()
        # A converted copy would swallow writes.
        array.flags.writeable = not slot.widened
        return array

    def __setitem__(self, name: str, value: Any) -> None:
        self._assign({name: self._slot(name)}, {name: value})

    def __iter__(self) -> Iterator[str]:
        return iter(self._slots)

    def __len__(self) -> int:
        return len(self._slots)

    def _slot(self, name: str) -> TensorSlot:
        if name not in self._slots:
            raise _UnknownState(f"no state is named {name!r}; the names are {list(self._slots)}")
        return self._slots[name]
