"""Which backends this machine has, and which of them a `backend=` option selects."""

from numbers import Integral

from pte.accel.cpu import CpuBackend
from pte.accel.delegation.libraries import DELEGATES, absence, is_expected
from pte.core.errors import InvalidArgument, NotSupported
from pte.core.record import record
from pte.graph.backend import Backend
from pte.graph.ir import Graph
from pte.kernels import native

_NAMES = ("auto", "reference", "native", *DELEGATES)


@record(frozen=True)
class Choice:
    """The backends to ask. With no engine, `shortfall` says why. A `named` delegate's failures are the caller's."""

    cpu: Backend | None
    shortfall: str = ""
    delegates: tuple[str, ...] = ()
    named: bool = False

    def backends_for(self, graph: Graph) -> list[Backend]:
        """Best first."""
        backends = [self.cpu] if self.cpu else []
        if self.delegates:
            from pte.accel.delegation.backend import DelegateBackend

            backends[:0] = [DelegateBackend(name, graph, self.named) for name in self.delegates]
        return backends


def available_backends() -> list[str]:
    """The backends that `load` accepts on this machine besides "auto", best first."""
    delegates = [name for name in DELEGATES if not unavailability(name)]
    return [*delegates, *["native"] * native.status().available, "reference"]


def unavailability(delegate: str) -> str | None:
    """Why a delegate cannot be named. Where its library is present, this runs its self-test."""
    if missing := absence(delegate):
        return missing
    from pte.accel.delegation.trust import distrust

    return distrust(delegate, named=True)


def choose_backends(name: str, threads: int | None, low_memory: bool) -> Choice | None:
    """None stands for the reference backend, which runs the file's instructions and no graph."""
    if name not in _NAMES:
        raise InvalidArgument(f"backend must be one of {', '.join(map(repr, _NAMES))}; got {name!r}")
    if threads is not None and (not isinstance(threads, Integral) or isinstance(threads, bool) or threads < 1):
        raise InvalidArgument(f"threads must be a positive integer or None, got {threads!r}")
    if name == "reference":
        return None
    status = native.status()
    reason = unavailability(name) if name in DELEGATES else status.reason if name == "native" else None
    if reason:
        raise NotSupported(f"the {name} backend is not available: {reason}")
    cpu = (
        CpuBackend(status.isa, int(threads or native.default_threads()), bool(low_memory)) if status.available else None
    )
    delegates = tuple(delegate for delegate in DELEGATES if name in ("auto", delegate) and is_expected(delegate))
    return Choice(cpu, "" if cpu else f"there is no native engine: {status.reason}", delegates, name in DELEGATES)
