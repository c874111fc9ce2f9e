"""Which backends this machine has, and which of them a `backend=` option selects."""

from numbers import Integral

from pte.accel.cpu import CpuBackend
from pte.core.errors import InvalidArgument, NotSupported
from pte.core.record import record
from pte.graph.backend import Backend
from pte.kernels import native

_NAMES = ("auto", "reference", "native", "mpsgraph", "nnapi")


@record(frozen=True)
class Choice:
    """The backends to ask, best first. Where there is none, `shortfall` says why."""

    backends: tuple[Backend, ...]
    shortfall: str = ""


def available_backends() -> list[str]:
    """The backends that `load` accepts on this machine besides "auto", best first."""
    return ["native", "reference"] if native.status().available else ["reference"]


def choose_backends(name: str, threads: int | None, low_memory: bool) -> Choice | None:
    """None stands for the reference backend, which runs the file's instructions and no graph."""
    if name not in _NAMES:
        raise InvalidArgument(f"backend must be one of {', '.join(map(repr, _NAMES))}; got {name!r}")
    if threads is not None and (not isinstance(threads, Integral) or isinstance(threads, bool) or threads < 1):
        raise InvalidArgument(f"threads must be a positive integer or None, got {threads!r}")
    if name == "reference":
        return None
    if name not in ("auto", "native"):
        raise NotSupported(f"the {name} backend is not available; this machine has {available_backends()}")
    status = native.status()
    if status.available:
        return Choice((CpuBackend(status.isa, int(threads or native.default_threads()), bool(low_memory)),))
    if name == "native":
        raise NotSupported(f"the native backend is not available: {status.reason}")
    return Choice((), f"there is no native engine: {status.reason}")
