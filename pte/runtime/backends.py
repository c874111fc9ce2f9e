"""Which backends this machine has, and which of them a `backend=` option selects."""

from __future__ import annotations

from numbers import Integral

from pte.core.errors import InvalidArgument, NotSupported
from pte.core.record import record
from pte.kernels import native
from pte.plan.targets import DELEGATES, CompileOptions, Tiles

_NAMES = ("auto", "reference", "native", *DELEGATES)


@record(frozen=True)
class Backends:
    """What to compile for, and the engine to run on, if any. With no `options`, the file's instructions run."""

    options: CompileOptions | None
    isa: str = ""
    threads: int = 1


def available_backends() -> list[str]:
    """The backends that `load` accepts on this machine besides "auto", best first."""
    delegates = [name for name in DELEGATES if not unavailability(name)]
    return [*delegates, *["native"] * native.status().available, "reference"]


def unavailability(delegate: str) -> str | None:
    """Why a delegate cannot be named. Where its library is present, this runs its self-test."""
    from pte.accel.delegation.libraries import absence

    if missing := absence(delegate):
        return missing
    from pte.accel.delegation.trust import distrust

    return distrust(delegate, named=True)


def choose_backends(name: str, threads: int | None, low_memory: bool, try_delegates: bool = True) -> Backends:
    """Without `try_delegates`, "auto" means the CPU."""
    if name not in _NAMES:
        raise InvalidArgument(f"backend must be one of {', '.join(map(repr, _NAMES))}; got {name!r}")
    if threads is not None:
        require_positive("threads", threads)
    if name == "reference":
        return Backends(None)
    status = native.status()
    reason = unavailability(name) if name in DELEGATES else status.reason if name == "native" else None
    if reason:
        raise NotSupported(f"the {name} backend is not available: {reason}")
    delegates: tuple[str, ...] = (name,) if name in DELEGATES else ()
    if name == "auto" and try_delegates:
        from pte.accel.delegation.libraries import is_expected

        delegates = tuple(filter(is_expected, DELEGATES))
    if not status.available:
        no_engine = f"there is no native engine: {status.reason}"
        return Backends(CompileOptions(None, False, no_engine, delegates, name in DELEGATES))
    engine = native.engine()
    tiles = Tiles(*engine.instruction_sets()[status.isa])
    options = CompileOptions(tiles, bool(low_memory), "", delegates, name in DELEGATES)
    return Backends(options, status.isa, min(int(threads or native.default_threads()), engine.THREAD_LIMIT))


def require_positive(option: str, value: object) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise InvalidArgument(f"{option} must be a positive integer, got {value!r}")
