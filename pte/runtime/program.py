"""A program: its methods' descriptions, their memory needs, and loading them."""

from __future__ import annotations

import weakref
from _thread import RLock
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pte.core.call_limits import CallLimits, MemoryBudget
from pte.core.cleanup import Closable, collector_paused, run_then
from pte.core.errors import NotFound, require_instance
from pte.core.forks import mend_after_fork
from pte.format.data_map import NamedDataMap
from pte.format.header import HeaderStatus, check_header
from pte.format.loaders import DataLoader, Source, as_loader
from pte.format.program import ProgramFile, ProgramVerification
from pte.graph.resolved import ResolvedMethod, ResolvedProgram
from pte.memory import BufferMemoryAllocator, MemoryManager, MemoryRequirements
from pte.runtime.allocation import instantiate, needs_interpreter, requirements
from pte.runtime.backends import Backends, choose_backends
from pte.runtime.custom import Kernels, custom_operators
from pte.runtime.executable import PreparedMethod, reset_state
from pte.runtime.meta import MethodMeta, item_at
from pte.runtime.method import Method
from pte.runtime.options import observer_for
from pte.runtime.preparation import interpreted, prepare
from pte.runtime.weights import WeightStore

if TYPE_CHECKING:
    from pte.runtime.tracing import EventTracer


class Program(Closable):
    """An opened `.pte` file. It owns the packed weights of all its methods."""

    def __init__(self, file: ProgramFile, weights: WeightStore, owns_loader: bool = False) -> None:
        self._file, self._owns_loader = file, owns_loader
        self._weights = weights
        self._loads = _Loads(weights)
        self._methods: weakref.WeakSet[Method] = weakref.WeakSet()

    @classmethod
    def load(
        cls,
        loader: Source,
        verification: ProgramVerification | None = None,
        *,
        weight_allocator: BufferMemoryAllocator | None = None,
    ) -> Program:
        """Open a program from a loader, a path or bytes. Packed weights go into `weight_allocator`, if given."""
        require_instance("weight_allocator", weight_allocator, BufferMemoryAllocator, optional=True)
        level = ProgramVerification.MINIMAL if verification is None else verification
        return cls(
            ProgramFile(as_loader(loader), level), WeightStore(weight_allocator), not isinstance(loader, DataLoader)
        )

    @staticmethod
    def check_header(data: Any) -> HeaderStatus:
        return check_header(data)

    @property
    def num_methods(self) -> int:
        return len(self._file.method_names)

    def get_method_name(self, index: int) -> str:
        return item_at(self._file.method_names, index, self._file.loader.name, "method")

    def get_named_data_map(self) -> NamedDataMap:
        if self._file.named_data is None:
            raise NotFound(f"{self._file.loader.name} has no named data")
        return self._file.named_data

    def method_meta(self, name: str) -> MethodMeta:
        return MethodMeta(self._file.method(name))

    @collector_paused
    def memory_requirements(
        self,
        name: str = "forward",
        *,
        named_data_map: NamedDataMap | None = None,
        backend: str = "auto",
        threads: int | None = None,
        operators: Kernels | None = None,
        low_memory: bool = False,
    ) -> MemoryRequirements:
        """What `load_method` with the same options will take from each allocator. Nothing is packed."""
        backends = choose_backends(backend, threads, low_memory)
        return requirements(self._prepared(name, named_data_map, operators, backends, observed=False)[1])

    @collector_paused
    def load_method(
        self,
        name: str = "forward",
        memory_manager: MemoryManager | None = None,
        event_tracer: EventTracer | None = None,
        named_data_map: NamedDataMap | None = None,
        *,
        backend: str = "auto",
        threads: int | None = None,
        operators: Kernels | None = None,
        low_memory: bool = False,
        max_memory: int | None = None,
        max_instructions: int | None = None,
        timeout: float | None = None,
    ) -> Method:
        """Make a method ready to run, in the manager's memory or else in memory of its own."""
        require_instance("memory_manager", memory_manager, MemoryManager, optional=True)
        observer = observer_for(event_tracer, name)
        limits = CallLimits(MemoryBudget(max_memory), max_instructions, timeout)
        backends = choose_backends(backend, threads, low_memory)
        resolved, prepared = self._prepared(name, named_data_map, operators, backends, observer is not None)
        if backends.options and needs_interpreter(prepared, memory_manager):
            prepared = interpreted(resolved, self._weights, "a planned buffer is not aligned to 8 bytes")

        def load() -> Method:
            executable = instantiate(prepared, limits, observer, memory_manager)
            reset_state([executable], is_zero=memory_manager is None)
            self._methods.add(method := Method(resolved.record, executable))
            return method

        return self._loads.all_or_nothing(load, memory_manager)

    def close(self) -> None:
        """Close the program's methods, and its loader unless that was the caller's. Outputs and views stay valid."""
        with self._loads.lock:
            for method in list(self._methods):
                method.close()
            self._file.close(with_loader=self._owns_loader)
            self._weights.keep_only(0)

    def _prepared(
        self, name: str, data: NamedDataMap | None, operators: Kernels | None, backends: Backends, observed: bool
    ) -> tuple[ResolvedMethod, PreparedMethod]:
        require_instance("named_data_map", data, NamedDataMap, optional=True)
        custom = custom_operators(operators)
        method = ResolvedProgram(self._file, data, custom).method(name)
        return method, prepare(method, backends, self._weights, custom, observed)


class _Loads:
    """Lets one load at a time take from a program's allocators, which get everything back if it does not finish."""

    def __init__(self, weights: WeightStore) -> None:
        self._weights, self.lock = weights, RLock()
        self._marks: tuple[int, list[tuple[BufferMemoryAllocator, int]]] | None = None
        mend_after_fork(self)

    def all_or_nothing(self, load: Callable[[], Method], manager: MemoryManager | None) -> Method:
        allocators = [self._weights.allocator, *((manager.method_allocator, manager.temp_allocator) if manager else ())]

        def attempt() -> Method:
            self._marks = len(self._weights), [(allocator, allocator.used) for allocator in allocators if allocator]
            method = load()
            self._marks = None
            return method

        with self.lock:
            return run_then(attempt, self._take_back)

    def after_fork(self) -> None:
        self.lock = RLock()
        self._take_back()

    def _take_back(self) -> None:
        if self._marks:
            self._weights.keep_only(self._marks[0])
            for allocator, used in self._marks[1]:
                allocator.rewind(used)
            self._marks = None
