"""Whether this machine can run a method, found by preparing it. No weight is packed."""

from pte.core.cleanup import collector_paused
from pte.core.errors import Error, InvalidExternalData, counted
from pte.core.record import record
from pte.format.containers import parse_spec
from pte.format.data_map import NamedDataMap
from pte.format.program import ProgramFile
from pte.graph.ir import Unliftable
from pte.graph.lifting import lift
from pte.graph.resolved import ResolvedMethod, ResolvedProgram
from pte.memory import MemoryRequirements
from pte.runtime.allocation import requirements
from pte.runtime.backends import choose_backends
from pte.runtime.executable import PreparedMethod
from pte.runtime.preparation import prepare
from pte.runtime.weights import WeightStore
from pte.tools.rehearsal import rehearse
from pte.tools.terminal import byte_count, message_of


@record(frozen=True)
class Assessment:
    """`status` is CAN_RUN, NEEDS_DATA or CANNOT_RUN. Only the first has the last two fields."""

    status: str
    detail: str
    prepared: PreparedMethod | None = None
    needs: MemoryRequirements | None = None


def verdict(status: str, detail: str) -> str:
    return f"{status.lower().replace('_', ' ')}: {detail}"


@collector_paused
def assess(
    file: ProgramFile, method: str, data: NamedDataMap | None, backend: str = "auto", threads: int | None = None
) -> Assessment:
    backends = choose_backends(backend, threads, False)
    try:
        resolved = ResolvedProgram(file, data, {}).method(method)
        caveat = _rehearsed(resolved)
        prepared = prepare(resolved, backends, WeightStore(), {})
    except Error as error:
        reason = message_of(error).removeprefix(f"{method}: ")
        if isinstance(error, InvalidExternalData) and data is None:
            return Assessment("NEEDS_DATA", reason)
        return Assessment("CANNOT_RUN", f"{type(error).__name__}: {reason}")
    needs = requirements(prepared)
    return Assessment("CAN_RUN", f"allocates {byte_count(needs.total)}{caveat}", prepared, needs)


def _rehearsed(resolved: ResolvedMethod) -> str:
    """Raises if any call must fail. The text says what only a call can check."""
    parse_spec(resolved.record.input_spec)
    parse_spec(resolved.record.output_spec)
    try:
        untried = rehearse(lift(resolved.record, resolved.instructions, resolved.state))
    except Unliftable as obstacle:
        return f"; only a call can check its shapes, since {obstacle}"
    return f"; only a call can check the shapes of {counted(untried, 'step')}" if untried else ""
