"""The simple interface: load a file and call it."""

from __future__ import annotations

import mmap
import os
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from pte.core.dtypes import Array
from pte.core.errors import NotFound, NotSupported
from pte.core.watch import Watch
from pte.format.data_map import FlatTensorDataMap, NamedDataMap, merge_data_maps
from pte.format.loaders import DataLoader, Source, as_loader
from pte.format.program import ProgramVerification
from pte.graph.calls import require_operators
from pte.graph.storage import require_external_data
from pte.memory import BufferMemoryAllocator, HierarchicalAllocator, MemoryManager
from pte.memory.buffers import anonymous
from pte.runtime.backends import choose_backends
from pte.runtime.caller import Caller, copy_of
from pte.runtime.cell import Cell
from pte.runtime.collector import collector_paused
from pte.runtime.compiler import prepare
from pte.runtime.custom import Kernels, custom_operators
from pte.runtime.executable import Prepared, Step
from pte.runtime.listing import Listing
from pte.runtime.meta import MethodMeta
from pte.runtime.method import Method, reset_state
from pte.runtime.program import Program, observer_for
from pte.runtime.provision import requirements
from pte.runtime.state import SHARED_ARENA, NamedState, restore, sharing_methods, state_cells

if TYPE_CHECKING:
    from typing_extensions import Self

    from pte.runtime.tracing import EventTracer, TensorLog


class Module:
    """A program with its memory and state. Calls from several threads take turns."""

    @collector_paused
    def __init__(
        self,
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
    ) -> None:
        self._watch = Watch(max_memory, max_instructions, timeout)
        self._program = Program.load(source, verification)
        self._source, self._tracer = _lasting(source), event_tracer
        self._options = {
            "data": _lasting(data),
            "backend": backend,
            "threads": threads,
            "verification": verification,
            "operators": operators,
            "low_memory": low_memory,
            "max_memory": max_memory,
            "max_instructions": max_instructions,
            "timeout": timeout,
        }
        self._choice = choose_backends(backend, threads, low_memory)
        self._opened = ExitStack()
        self._data, self._custom = _data_map(data, self._opened), custom_operators(operators)
        self._callers: dict[str, Caller] = {}
        self._lock = threading.RLock()
        _modules.add(self)
        names = self.method_names
        records = [self._program._file.method(name) for name in names]
        require_operators(records, self._custom)
        require_external_data(records, self._data)
        self._listings: dict[str, Listing] = {}
        for name in names:
            # A method that needs an absent backend says so when it is called, and leaves the others usable.
            with suppress(NotFound, NotSupported):
                self._listing(name)
        self._sharing = sharing_methods(list(self._listings.values()))
        self._stateful = [name for name, listing in self._listings.items() if listing.state]
        if "forward" in names:
            self._caller("forward")
        elif names and not self._listings:
            self._caller(names[0])

    @property
    def method_names(self) -> list[str]:
        return list(self._program._file.method_names)

    def method_meta(self, name: str = "forward") -> MethodMeta:
        return self._program.method_meta(name)

    def execute(self, name: str, /, *inputs: Any, **keywords: Any) -> list[Any]:
        """Call a method. The outputs are the caller's own; `out=` gives an array, or a list of them, to fill.

        `timeout=` stops the call after that many seconds.
        """
        with self._lock:
            return self._caller(name).call(inputs, keywords)

    def forward(self, /, *inputs: Any, **keywords: Any) -> list[Any]:
        """Call the method "forward"."""
        with self._lock:
            return (self._callers.get("forward") or self._caller("forward")).call(inputs, keywords)

    __call__ = forward

    def explain(self, name: str = "forward") -> list[Step]:
        """The steps of a call: their operators, their backend and, for one that fell back, the reason."""
        with self._lock:
            return self._caller(name).method.explain()

    def trace(self, /, *inputs: Any, method: str = "forward", **keywords: Any) -> dict[str, Array]:
        """The tensors between the steps of a call, in order. The call is made on a copy of the state."""
        return self._traced(method, inputs, keywords).tensors

    def _traced(self, name: str, inputs: Sequence[Any], keywords: dict[str, Any]) -> TensorLog:
        from pte.runtime.tracing import TensorLog

        log = TensorLog()
        with self._lock:
            state, listing = self._caller(name).method._state, self._listing(name)
            prepared = prepare(listing, self._choice, named=True)
            with self._watch.lending(), self._program._bind(listing, prepared, None, self._watch, log) as method:
                for (_, copy), (_, cell) in zip(method._state, state):
                    copy.resize(cell.shape)
                    copy.array[...] = cell.array
                Caller(method).call(inputs, keywords)
        return log

    def reset(self) -> None:
        """Set all state to its first value, or to zero where the file has none."""
        with self._lock:
            reset_state(caller.method for caller in self._callers.values())

    @property
    def state(self) -> NamedState:
        """The named state tensors, as live arrays."""
        return NamedState(self._state_cells()[0], lambda: self._lock)

    def state_dict(self) -> dict[str, Array]:
        """A copy of all state, unnamed tensors included."""
        with self._lock:
            named, unnamed = self._state_cells()
            return {key: copy_of(cell) for key, cell in (named | unnamed).items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restore what `state_dict` gave. If anything does not fit, nothing changes."""
        with self._lock:
            named, unnamed = self._state_cells()
            restore(named | unnamed, state)

    def cancel(self) -> None:
        """Stop the call that is running, if one is. It raises `Interrupted`."""
        self._watch.cancel()

    def close(self) -> None:
        """Wait for a running call, then let go of files, memory, threads and devices. Outputs and views stay valid."""
        with self._lock:
            # A signal handler holds the lock of the call that it has interrupted.
            self._watch.cancel()
            self._program.close()
            self._callers, self._listings, self._data = {}, {}, None
            self._source, self._options = None, {}
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """The copy loads the same source with the same options, so its state is at the start."""
        self._program._file.require_open()
        return partial(type(self), **{key: _sendable(item) for key, item in self._options.items()}), (
            _sendable(self._source),
        )

    def __repr__(self) -> str:
        return f"<Module {self._program._file.loader.name!r}: {self.method_names}>"

    def _state_cells(self) -> tuple[dict[str, Cell], dict[str, Cell]]:
        with self._lock:
            return state_cells([self._caller(name).method for name in self._stateful], self._sharing)

    def _listing(self, name: str) -> Listing:
        if not isinstance(name, str) or name not in self._listings:
            self._listings[name] = Listing.read(self._program._file, name, self._data, self._custom)
        return self._listings[name]

    def _caller(self, name: str) -> Caller:
        if not isinstance(name, str) or name not in self._callers:
            listing = self._listing(name)
            if name in self._sharing:
                self._load_sharing_methods()
            else:
                self._callers[name] = Caller(self._bound(listing, prepare(listing, self._choice), None))
        return self._callers[name]

    def _bound(self, listing: Listing, prepared: Prepared, manager: MemoryManager | None) -> Method:
        observer = observer_for(self._tracer, listing.record.name)
        return self._program._bind(listing, prepared, manager, self._watch, observer)

    def _load_sharing_methods(self) -> None:
        """All at once, because loading a method resets its state."""
        listings = [self._listings[name] for name in self._sharing]
        # These mappings take no memory until they are touched, which is after the watch has agreed.
        shared = anonymous(max(listing.record.arena_sizes[SHARED_ARENA] for listing in listings))
        methods = []
        for listing in listings:
            prepared = prepare(listing, self._choice)
            needs = requirements(listing, prepared)
            arenas = [shared if index == SHARED_ARENA else anonymous(size) for index, size in enumerate(needs.planned)]
            allocator = BufferMemoryAllocator(anonymous(needs.method + needs.temp))
            methods.append(self._bound(listing, prepared, MemoryManager(allocator, HierarchicalAllocator(arenas))))
        reset_state(methods)
        self._callers |= {method.name: Caller(method) for method in methods}


_modules: weakref.WeakSet[Module] = weakref.WeakSet()


def _unlock_modules() -> None:
    """A thread that was in a call at a fork does not exist in the child, and would hold its lock for ever."""
    for module in _modules:
        module._lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_modules)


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
) -> Module:
    """Load a program from a path, bytes or a loader. `forward` is made ready now, other methods on first use."""
    return Module(
        source,
        data=data,
        backend=backend,
        threads=threads,
        verification=verification,
        operators=operators,
        low_memory=low_memory,
        max_memory=max_memory,
        max_instructions=max_instructions,
        timeout=timeout,
        event_tracer=event_tracer,
    )


def _lasting(source: Any) -> Any:
    """A path stays right when the working directory changes."""
    if isinstance(source, list | tuple):
        return list(map(_lasting, source))
    return os.path.abspath(source) if isinstance(source, str | os.PathLike) else source


def _sendable(source: Any) -> Any:
    """Views and mappings do not pickle."""
    if isinstance(source, list):
        return list(map(_sendable, source))
    return bytes(source) if isinstance(source, memoryview | mmap.mmap) else source


def _data_map(data: Any, opened: ExitStack) -> NamedDataMap | None:
    sources = data if isinstance(data, list | tuple) else [] if data is None else [data]
    owned = [s if isinstance(s, NamedDataMap | DataLoader) else opened.enter_context(as_loader(s)) for s in sources]
    maps = [source if isinstance(source, NamedDataMap) else FlatTensorDataMap.load(source) for source in owned]
    return merge_data_maps(maps) if maps else None
