"""The options of `load`, as one record that a module keeps, shares with its clones, and pickles."""

from __future__ import annotations

import mmap
import os
from typing import TYPE_CHECKING, Any

from pte.core.errors import InvalidArgument, require_instance
from pte.core.record import record, replace

if TYPE_CHECKING:
    from pte.format.program import ProgramVerification
    from pte.runtime.custom import Kernels
    from pte.runtime.observation import Observer
    from pte.runtime.tracing import EventTracer


@record(frozen=True, eq=False)
class LoadOptions:
    """docs/interface.md explains each."""

    data: Any = None
    backend: str = "auto"
    threads: int | None = None
    verification: ProgramVerification | None = None
    operators: Kernels | None = None
    low_memory: bool = False
    max_memory: int | None = None
    max_instructions: int | None = None
    timeout: float | None = None
    event_tracer: EventTracer | None = None
    cache: Any = None
    concurrency: int = 1

    def lasting(self) -> LoadOptions:
        if not isinstance(self.cache, str | os.PathLike | None) or self.cache == "":
            raise InvalidArgument(f"cache must be the path of a folder, or None; got {self.cache!r}")
        return replace(self, data=lasting(self.data), cache=lasting(self.cache))

    def for_pickle(self) -> dict[str, Any]:
        """The keywords that load a copy, which has no tracer."""
        default, given = LoadOptions(), replace(self, data=sendable(self.data), event_tracer=None)
        names = (name for name in LoadOptions.__annotations__ if getattr(given, name) is not getattr(default, name))
        return {name: getattr(given, name) for name in names}


def lasting(source: Any) -> Any:
    """A path stays right when the working directory changes."""
    if isinstance(source, list | tuple):
        return list(map(lasting, source))
    return os.path.abspath(source) if isinstance(source, str | os.PathLike) else source


def sendable(source: Any) -> Any:
    """Views and mappings do not pickle."""
    if isinstance(source, list):
        return list(map(sendable, source))
    return bytes(source) if isinstance(source, memoryview | mmap.mmap) else source


def observer_for(event_tracer: EventTracer | None, method: str) -> Observer | None:
    if event_tracer is None:
        return None
    from pte.runtime.tracing import EventSource, EventTracer

    require_instance("event_tracer", event_tracer, EventTracer)
    return EventSource(event_tracer, method)
