"""A method with some inputs held fixed, so that what depends on them alone is computed once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from pte.core.cleanup import collector_paused
from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, counted
from pte.plan.interface import TensorInput
from pte.runtime.allocation import instantiate
from pte.runtime.caller import Caller
from pte.runtime.catalog import Catalog
from pte.runtime.executable import Executable
from pte.runtime.instance import Instance, PlannedMethod
from pte.runtime.options import observer_for
from pte.runtime.structured_call import structured_call

HeldInputs = Mapping[int, Array | None]


class HeldMethod:
    """`Module.hold` makes one. Call it with the other inputs, flat and in order."""

    def __init__(self, name: str, call: Callable[[tuple[Any, ...], dict[str, Any]], list[Any]]) -> None:
        self._name, self._call = name, call

    def __call__(self, /, *inputs: Any, **keywords: Any) -> list[Any]:
        """It takes `out=`, `timeout=` and `last_rows=` as `Module.execute` does."""
        return self._call(inputs, keywords)

    def __repr__(self) -> str:
        return f"<HeldMethod {self._name!r}>"


class HeldCaller:
    """The instance for a set of held inputs, whichever arrays they are. It works on the state of `plain`.

    A method that has no plan has no `hoisted` instance either, and then each call does all the work.
    """

    def __init__(self, catalog: Catalog, plain: Caller, held: tuple[int, ...]) -> None:
        self._plain = plain
        self.hoisted = _hoisted(catalog, plain.method, held) if held and isinstance(plain.method, Instance) else None
        # What the instance's kept values were computed from: the inputs, and the version of the state.
        self._ready_for: tuple[HeldInputs, int] | None = None

    def call(self, held: HeldInputs, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        plain, ready, self._ready_for = self._plain, self._ready_for, None
        is_ready = ready is not None and ready[0] is held and ready[1] == plain.state_version
        plain.note_state_change()
        if self.hoisted:
            self.hoisted.set_refresh(not is_ready)
        outputs = structured_call(self.hoisted or plain.method, inputs, keywords, held, are_set=is_ready)
        if self.hoisted:
            self._ready_for = held, plain.state_version
        return outputs


@collector_paused
def _hoisted(catalog: Catalog, plain: Instance, held: tuple[int, ...]) -> Instance | None:
    with catalog.lock:
        method = catalog.holding(plain.name, held)
        if not isinstance(method, PlannedMethod):
            return None
        instance = instantiate(method, plain.limits, observer_for(catalog.options.event_tracer, plain.name), held=held)
    assert isinstance(instance, Instance)
    instance.borrow_state(plain)
    return instance


def copies_to_hold(method: Executable, inputs: Any) -> HeldInputs:
    if not isinstance(inputs, Mapping):
        raise InvalidArgument(f"hold takes a dictionary of inputs by their number, got {type(inputs).__name__}")
    declared, held = method.interface.inputs, {}
    for index, value in inputs.items():
        if not (isinstance(index, Integral) and 0 <= int(index) < len(declared)):
            raise InvalidArgument(f"{method.name} has {counted(len(declared), 'input')}, so {index!r} is not one")
        given = declared[index := int(index)]
        if isinstance(given, TensorInput) and given.is_written:
            raise InvalidArgument(f"{method.label(index)} is changed by the method, so it cannot be held")
        stored = method.accept(value, index)
        held[index] = None if stored is None else stored.copy()
    return dict(sorted(held.items()))
