"""A program: its methods' descriptions, their memory needs, and loading them."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

from pte.core.errors import Error, NotFound, require_instance
from pte.core.watch import Watch
from pte.format.data_map import NamedDataMap
from pte.format.header import HeaderStatus, check_header
from pte.format.loaders import DataLoader, Source, as_loader
from pte.format.program import ProgramFile, ProgramVerification
from pte.memory import BufferMemoryAllocator, MemoryManager, MemoryRequirements
from pte.runtime.backends import choose_backends
from pte.runtime.collector import collector_paused
from pte.runtime.compiler import prepare
from pte.runtime.custom import Kernels, custom_operators
from pte.runtime.executable import Prepared
from pte.runtime.interpreter import Instructions
from pte.runtime.listing import Listing
from pte.runtime.meta import MethodMeta, item_at
from pte.runtime.method import Method
from pte.runtime.provision import has_misaligned_arena, provided, requirements
from pte.runtime.weights import WeightStore

if TYPE_CHECKING:
    from typing_extensions import Self

    from pte.runtime.observation import Observer
    from pte.runtime.tracing import EventTracer


class Program:
    """An opened `.pte` file. It owns the packed weights of all its methods."""

    def __init__(self, file: ProgramFile, weights: WeightStore, owns_loader: bool = False) -> None:
        self._file, self._owns_loader = file, owns_loader
        self._weights = weights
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
        choice = choose_backends(backend, threads, low_memory)
        listing = self._listing(name, named_data_map, operators)
        return requirements(listing, prepare(listing, choice))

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
        watch = Watch(max_memory, max_instructions, timeout)
        choice = choose_backends(backend, threads, low_memory)
        listing = self._listing(name, named_data_map, operators)
        if choice is not None and has_misaligned_arena(memory_manager):
            prepared: Prepared = Instructions(listing, "a planned buffer is not aligned to 8 bytes")
        else:
            prepared = prepare(listing, choice)
        return self._bind(listing, prepared, memory_manager, watch, observer)

    def close(self) -> None:
        """Close the program's methods, and its loader unless that was the caller's. Outputs and views stay valid."""
        for method in list(self._methods):
            method.close()
        self._weights.clear()
        self._file.close(with_loader=self._owns_loader)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _listing(self, name: str, data: NamedDataMap | None, operators: Kernels | None) -> Listing:
        require_instance("named_data_map", data, NamedDataMap, optional=True)
        return Listing.read(self._file, name, data, custom_operators(operators))

    def _bind(
        self,
        listing: Listing,
        prepared: Prepared,
        manager: MemoryManager | None,
        watch: Watch,
        observer: Observer | None = None,
    ) -> Method:
        try:
            with provided(listing, prepared, manager, self._weights, watch) as memory:
                method = Method(listing, prepared, memory, observer)
        except Error as error:
            raise error.within(listing.record.name) from error.__cause__
        self._methods.add(method)
        return method


def observer_for(event_tracer: EventTracer | None, method: str) -> Observer | None:
    if event_tracer is None:
        return None
    from pte.runtime.tracing import EventSource, EventTracer

    require_instance("event_tracer", event_tracer, EventTracer)
    return EventSource(event_tracer, method)
