"""A program's methods, each prepared once: from a cache if one has its plan, and else by compiling."""

from __future__ import annotations

import weakref
from _thread import RLock
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pte.core.errors import InvalidState
from pte.core.forks import mend_after_fork
from pte.core.record import cached_property
from pte.format.loaders import DataLoader, Source, as_loader
from pte.runtime.backends import Backends, choose_backends
from pte.runtime.executable import PreparedMethod
from pte.runtime.instance import PlannedMethod
from pte.runtime.options import LoadOptions, lasting

if TYPE_CHECKING:
    from pte.format.data_map import NamedDataMap
    from pte.format.program import ProgramFile
    from pte.graph.resolved import ResolvedProgram
    from pte.kernels.operator import Operator
    from pte.plan.entry import Entry
    from pte.runtime.weights import WeightStore

# A method, and the inputs that a caller holds fixed.
Holding = tuple[str, tuple[int, ...]]


class Catalog:
    """A module and its clones share one, and hold `lock` to use it. It closes when the last of its `users` leaves.

    The file is parsed, and the compiler imported, only when something is asked that the cache cannot answer.
    """

    def __init__(self, source: Source, options: LoadOptions, backends: Backends | None = None) -> None:
        self.loader = as_loader(source)
        self.source, self.options = lasting(source), options.lasting()
        self.users: weakref.WeakSet[object] = weakref.WeakSet()
        self.after_fork()
        mend_after_fork(self)
        self._own_loaders = [] if isinstance(source, DataLoader) else [self.loader]
        self._methods: dict[str, PreparedMethod] = {}
        self._holding: dict[Holding, PreparedMethod] = {}
        self._entry: Entry | None = None
        self._is_closed = False
        if options.verification is not None or options.cache is None:
            self.require_program()
        try_delegates = options.cache is None
        self.backends = backends or choose_backends(options.backend, options.threads, options.low_memory, try_delegates)
        self.data = self._data_map(options.data)
        self.custom: Mapping[str, Operator] = {}
        if options.operators is not None:
            from pte.runtime.custom import custom_operators

            self.custom = custom_operators(options.operators)

    def after_fork(self) -> None:
        self.lock = RLock()

    def open(self) -> None:
        """Finds the plans in the cache or, failing that, sees that no operator or weight is missing."""
        compiled_for = self.backends.options
        if self.options.cache and compiled_for and not compiled_for.delegates and not self.options.event_tracer:
            from pte.runtime.caching import entry_for

            self._entry = entry_for(self)
        if self._entry is None:
            self.resolved.require_operators_and_weights()
        if self.options.verification is not None and self.file.is_verified:
            # Resolving a method reads its payloads.
            list(self.resolved.usable_methods())
        self.method_names = (self._entry or self.file).method_names

    def require_program(self) -> None:
        self.file.require_open()

    @cached_property
    def file(self) -> ProgramFile:
        from pte.format.program import ProgramFile, ProgramVerification

        self.require_open()
        level = self.options.verification
        return ProgramFile(self.loader, ProgramVerification.MINIMAL if level is None else level)

    @cached_property
    def resolved(self) -> ResolvedProgram:
        from pte.graph.resolved import ResolvedProgram

        return ResolvedProgram(self.file, self.data, self.custom)

    @property
    def sharing(self) -> tuple[str, ...]:
        return (self._entry or self.resolved).sharing

    @property
    def stateful(self) -> tuple[str, ...]:
        return (self._entry or self.resolved).stateful

    @property
    def can_run_any(self) -> bool:
        return bool(self._entry and self._entry.methods) or any(True for _ in self.resolved.usable_methods())

    def is_cached(self, name: str) -> bool:
        return self._entry is not None and isinstance(name, str) and name in self._entry.methods

    def method(self, name: str) -> PreparedMethod:
        self.require_open()
        if not isinstance(name, str) or name not in self._methods:
            if self._entry and self.is_cached(name):
                self._methods[name] = PlannedMethod(*self._entry.method(name), self.backends, self.custom)
            else:
                self._methods[name] = self.compile(name, observed=self.options.event_tracer is not None)
        return self._methods[name]

    def holding(self, name: str, held: tuple[int, ...]) -> PreparedMethod:
        """The method, compiled to skip what depends on these inputs alone. In a cache it has an entry of its own."""
        if (name, held) not in self._holding:
            entry = None
            if self._entry:
                from pte.runtime.caching import entry_for

                entry = entry_for(self, (name, held))
            if entry and name in entry.methods:
                self._holding[name, held] = PlannedMethod(*entry.method(name), self.backends, self.custom)
            else:
                self._holding[name, held] = self.compile(name, self.options.event_tracer is not None, held=held)
        return self._holding[name, held]

    def compile(
        self, name: str, observed: bool = False, traced: bool = False, held: tuple[int, ...] = ()
    ) -> PreparedMethod:
        from pte.runtime.preparation import prepare

        return prepare(self.resolved.method(name), self.backends, self._store, self.custom, observed, traced, held)

    def forget_file(self) -> None:
        """Once the cache has the plans, the records that they were made from only take memory."""
        for name in ("file", "resolved", "_store"):
            vars(self).pop(name, None)

    def require_open(self) -> None:
        if self._is_closed:
            raise InvalidState(f"{self.loader.name} is closed")

    def leave(self, user: object) -> None:
        with self.lock:
            self.users.discard(user)
            if self.users:
                return
            self._is_closed = True
            self.source, self.options, self.data, self._entry, self._methods = None, LoadOptions(), None, None, {}
            self._holding = {}
            self.forget_file()
            for loader in self._own_loaders:
                loader.close()

    @cached_property
    def _store(self) -> WeightStore:
        from pte.runtime.weights import WeightStore

        return WeightStore()

    def _data_map(self, data: Any) -> NamedDataMap | None:
        sources = data if isinstance(data, list | tuple) else [] if data is None else [data]
        if not sources:
            return None
        from pte.format.data_map import FlatTensorDataMap, NamedDataMap, merge_data_maps

        maps = []
        for source in sources:
            if not isinstance(source, NamedDataMap | DataLoader):
                self._own_loaders.append(source := as_loader(source))
            maps.append(source if isinstance(source, NamedDataMap) else FlatTensorDataMap.load(source))
        return merge_data_maps(maps)
