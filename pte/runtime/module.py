"""The simple interface: load a file and call it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from pte.core.call_limits import CallLimits, MemoryBudget
from pte.core.cleanup import Closable, collector_paused
from pte.core.errors import InvalidArgument, InvalidState
from pte.format.loaders import file_of
from pte.memory.buffers import anonymous
from pte.plan.interface import SHARED_ARENA
from pte.runtime.allocation import instantiate
from pte.runtime.backends import require_positive
from pte.runtime.caller import Caller
from pte.runtime.catalog import Catalog
from pte.runtime.executable import reset_state
from pte.runtime.lanes import Dispatcher, Lane
from pte.runtime.options import LoadOptions, observer_for, sendable

if TYPE_CHECKING:
    from _thread import RLock

    from typing_extensions import Self

    from pte.core.dtypes import Array
    from pte.format.data_map import NamedDataMap
    from pte.format.loaders import Source
    from pte.format.program import ProgramVerification
    from pte.runtime.custom import Kernels
    from pte.runtime.held import HeldCaller, HeldMethod
    from pte.runtime.meta import MethodMeta
    from pte.runtime.slot import TensorSlot
    from pte.runtime.state import NamedState
    from pte.runtime.steps import Step
    from pte.runtime.tracing import EventTracer, TensorLog

Result = TypeVar("Result")

_MAX_CONCURRENCY = 1024


def load(
    source: Source,
    *,
    data: Source | NamedDataMap | Sequence[Source | NamedDataMap] | None = None,
    backend: str = "auto",
    threads: int | None = None,
    verification: ProgramVerification | None = None,
    operators: Kernels | None = None,
    low_memory: bool = False,
    max_memory: int | None = None,
    max_instructions: int | None = None,
    timeout: float | None = None,
    event_tracer: EventTracer | None = None,
    cache: str | os.PathLike[str] | None = None,
    concurrency: int = 1,
) -> Module:
    """Load a program from a path, bytes or a loader. `forward` is made ready now, other methods on first use."""
    return Module(**locals())


class Module(Closable):
    """A program with its memory and state. It takes the options of `load`."""

    _lanes: list[Lane]

    @collector_paused
    def __init__(self, source: Source, **options: Any) -> None:
        self._begin(catalog := Catalog(source, LoadOptions(**options)))
        catalog.open()
        self._load_forward()
        if catalog.method_names and "forward" not in catalog.method_names and not catalog.can_run_any:
            self._caller(self._first, catalog.method_names[0])

    @property
    def method_names(self) -> list[str]:
        return list(self._catalog.method_names)

    @property
    def path(self) -> str | None:
        """The absolute path of the file, unless the program came from memory."""
        file = file_of(self._catalog.loader)
        return file and file[0]

    def method_meta(self, name: str = "forward") -> MethodMeta:
        from pte.runtime.meta import MethodMeta

        with self._catalog.lock:
            self._require_open()
            return MethodMeta(self._catalog.file.method(name))

    def execute(self, name: str, /, *inputs: Any, **keywords: Any) -> list[Any]:
        """Call a method. The outputs are the caller's own; `out=` gives an array, or a list of them, to fill.

        `timeout=` stops the call after that many seconds. `last_rows=` asks for only the end of the first output.
        """
        return self._in_turn(name, lambda caller: caller.call(inputs, keywords))

    def forward(self, /, *inputs: Any, **keywords: Any) -> list[Any]:
        """Call the method "forward"."""
        if self._dispatcher:
            return self.execute("forward", *inputs, **keywords)
        lane = self._first
        with lane.lock:
            return (lane.callers.get("forward") or self._caller(lane, "forward")).call(inputs, keywords)

    __call__ = forward

    def hold(self, inputs: Mapping[int, Any], method: str = "forward") -> HeldMethod:
        """The method with copies of these inputs, by their number. What depends on them alone is computed once."""
        from pte.runtime.held import HeldMethod, copies_to_hold

        with self._state_lock:
            held = copies_to_hold(self._caller(self._first, method).method, inputs)
            self._held_caller(method, tuple(held))

        def call(others: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
            with self._state_lock:
                return self._held_caller(method, tuple(held)).call(held, others, keywords)

        return HeldMethod(method, call)

    def explain(self, name: str = "forward") -> list[Step]:
        """The steps of a call: their operators, their backend and, for one that fell back, the reason."""
        return self._in_turn(name, lambda caller: caller.method.explain())

    def trace(self, /, *inputs: Any, method: str = "forward", **keywords: Any) -> dict[str, Array]:
        """The tensors between the steps of a call, in order. The call is made on a copy of the state."""
        return self._traced(method, inputs, keywords).tensors

    def clone(self) -> Self:
        """A module with the same plans and weights, memory of its own, and a copy of the state."""
        twin = object.__new__(type(self))
        # A subclass may have attributes of its own.
        vars(twin).update(vars(self))
        with self._state_lock:
            self._require_open()
            twin._begin(self._catalog)
            twin._load_forward()
            for name, caller in self._first.callers.items():
                if caller.method.state:
                    twin._caller(twin._first, name).method.copy_state(caller.method)
        return twin

    def reset(self) -> None:
        """Set all state to its first value, or to zero where the file has none."""
        with self._state_lock:
            self._note_state_change()
            reset_state(caller.method for caller in self._first.callers.values())

    @property
    def state(self) -> NamedState:
        """The named state tensors, as live arrays."""
        from pte.runtime.state import NamedState

        return NamedState(self._state_slots()[0], self._assign_state)

    @property
    def state_version(self) -> int:
        """A number that grows when a call, a reset or an assignment may have changed the state."""
        with self._state_lock:
            return sum(caller.state_version for caller in self._first.callers.values())

    def state_dict(self) -> dict[str, Array]:
        """A copy of all state, unnamed tensors included."""
        with self._state_lock:
            named, unnamed = self._state_slots()
            return {key: slot.copy() for key, slot in (named | unnamed).items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore what `state_dict` gave. If anything does not fit, nothing changes."""
        from pte.runtime.state import restore

        with self._state_lock:
            named, unnamed = self._state_slots()
            self._note_state_change()
            restore(named | unnamed, state)

    def cancel(self) -> None:
        """Stop the calls that are running, if any are. Each raises `Interrupted`."""
        for lane in self._lanes:
            lane.limits.cancel()

    def close(self) -> None:
        """Wait for running calls, then let go of files, memory, threads and devices. Outputs and views stay valid."""
        for lane in self._lanes:
            with lane.lock:
                self._is_closed = True
                # A signal handler holds the lock of the call that it has interrupted.
                lane.limits.cancel()
                callers, lane.callers = lane.callers, {}
                for caller in callers.values():
                    caller.method.close()
                held_callers, lane.held_callers = lane.held_callers, {}
                for hoisted in filter(None, (caller.hoisted for caller in held_callers.values())):
                    hoisted.close()
        self._catalog.leave(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy loads the same source with the same options, so its state is at the start."""
        self._require_open()
        return partial(type(self), **self._catalog.options.for_pickle()), (sendable(self._catalog.source),)

    def __repr__(self) -> str:
        return f"<Module {self._catalog.loader.name!r}: {self.method_names}>"

    @property
    def _state_lock(self) -> RLock:
        """The first lane has all the state."""
        return self._first.lock

    def _begin(self, catalog: Catalog) -> None:
        options = catalog.options
        require_positive("concurrency", options.concurrency)
        if options.concurrency > _MAX_CONCURRENCY:
            raise InvalidArgument(f"concurrency must be at most {_MAX_CONCURRENCY:,}, got {options.concurrency:,}")
        budget = MemoryBudget(options.max_memory)
        self._catalog, self._is_closed = catalog, False
        self._lanes = [
            Lane(CallLimits(budget, options.max_instructions, options.timeout)) for _ in range(options.concurrency)
        ]
        self._first = self._lanes[0]
        self._dispatcher = Dispatcher(self._lanes) if self._lanes[1:] else None
        catalog.users.add(self)

    def _load_forward(self) -> None:
        if "forward" in self._catalog.method_names and not self._caller(self._first, "forward").method.state:
            for lane in self._lanes:
                self._caller(lane, "forward")

    def _require_open(self) -> None:
        if self._is_closed:
            raise InvalidState(f"{self._catalog.loader.name} is closed")

    def _in_turn(self, name: str, job: Callable[[Caller], Result]) -> Result:
        if self._dispatcher and not self._has_state(name):
            return self._dispatcher.run(lambda lane: job(self._caller(lane, name)))
        with self._first.lock:
            return job(self._caller(self._first, name))

    def _has_state(self, name: str) -> bool:
        for lane in self._lanes if isinstance(name, str) else ():
            if caller := lane.callers.get(name):
                return bool(caller.method.state)
        with self._catalog.lock:
            self._require_open()
            return bool(collector_paused(self._catalog.method)(name).interface.state)

    def _caller(self, lane: Lane, name: str) -> Caller:
        if not isinstance(name, str) or name not in lane.callers:
            self._load(lane, name)
        return lane.callers[name]

    @collector_paused
    def _load(self, lane: Lane, name: str) -> None:
        """Methods that share state are loaded all at once, because loading a method resets its state."""
        catalog = self._catalog
        with catalog.lock:
            self._require_open()
            methods, shared = [catalog.method(name)], None
            if (
                any(tensor.shared_offset is not None for tensor in methods[0].interface.state)
                and name in catalog.sharing
            ):
                methods = list(map(catalog.method, catalog.sharing))
                # The mapping takes no memory until it is touched, which is after the budget has agreed.
                shared = anonymous(max(method.arenas[SHARED_ARENA].file_size for method in methods))
            loaded = [
                instantiate(
                    method, lane.limits, observer_for(catalog.options.event_tracer, method.interface.name), None, shared
                )
                for method in methods
            ]
        reset_state(loaded, is_zero=True)
        lane.callers |= {method.name: Caller(method) for method in loaded}

    def _held_caller(self, name: str, held: tuple[int, ...]) -> HeldCaller:
        from pte.runtime.held import HeldCaller

        lane = self._first
        if (name, held) not in lane.held_callers:
            lane.held_callers[name, held] = HeldCaller(self._catalog, self._caller(lane, name), held)
        return lane.held_callers[name, held]

    def _note_state_change(self) -> None:
        for caller in self._first.callers.values():
            caller.note_state_change()

    def _assign_state(self, slots: Mapping[str, TensorSlot], values: Mapping[str, Any]) -> None:
        from pte.runtime.state import assign

        with self._state_lock:
            self._note_state_change()
            assign(slots, values)

    def _state_slots(self) -> tuple[dict[str, TensorSlot], dict[str, TensorSlot]]:
        from pte.runtime.state import state_slots

        with self._state_lock, self._catalog.lock:
            self._require_open()
            methods = [self._caller(self._first, name).method for name in self._catalog.stateful]
            return state_slots(methods, self._catalog.sharing)

    def _traced(self, name: str, inputs: Sequence[Any], keywords: dict[str, Any]) -> TensorLog:
        from pte.core.cleanup import run_then
        from pte.runtime.tracing import TensorLog

        log, limits = TensorLog(), self._first.limits
        with self._state_lock:
            original, budget = self._caller(self._first, name).method, limits.budget

            def call() -> None:
                limits.budget = budget.copy()
                with self._catalog.lock:
                    method = instantiate(self._catalog.compile(name, observed=True, traced=True), limits, log)
                method.copy_state(original)
                run_then(lambda: Caller(method).call(inputs, keywords), method.close)

            run_then(call, lambda: setattr(limits, "budget", budget))
        return log
