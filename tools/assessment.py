"""Whether this machine can run a method, found by preparing it. No weight is packed."""

from pte.core.errors import Error, InvalidExternalData, counted
from pte.core.record import record
from pte.format.containers import parse_spec
from pte.format.data_map import NamedDataMap
from pte.format.program import ProgramFile
from pte.graph.ir import Unliftable
from pte.graph.lifting import lift
from pte.memory import MemoryRequirements
from pte.runtime.backends import choose_backends
from pte.runtime.collector import collector_paused
from pte.runtime.compiler import prepare
from pte.runtime.executable import Prepared
from pte.runtime.listing import Listing
from pte.runtime.provision import requirements
from pte.tools.rehearsal import rehearse
from pte.tools.terminal import byte_count, message_of


@record(frozen=True)
class Assessment:
    """`status` is CAN_RUN, NEEDS_DATA or CANNOT_RUN. Only the first has the last two fields."""

    status: str
    detail: str
    prepared: Prepared | None = None
    needs: MemoryRequirements | None = None


def verdict(status: str, detail: str) -> str:
    return f"{status.lower().replace('_', ' ')}: {detail}"


@collector_paused
def assess(
    file: ProgramFile, method: str, data: NamedDataMap | None, backend: str = "auto", threads: int | None = None
) -> Assessment:
    choice = choose_backends(backend, threads, False)
    try:
        listing = Listing.read(file, method, data, {})
        caveat = _rehearsed(listing)
        prepared = prepare(listing, choice, named=True)
    except Error as error:
        reason = message_of(error).removeprefix(f"{method}: ")
        if isinstance(error, InvalidExternalData) and data is None:
            return Assessment("NEEDS_DATA", reason)
        return Assessment("CANNOT_RUN", f"{type(error).__name__}: {reason}")
    needs = requirements(listing, prepared)
    return Assessment("CAN_RUN", f"allocates {byte_count(needs.total)}{caveat}", prepared, needs)


def _rehearsed(listing: Listing) -> str:
    """Raises if any call must fail. The text says what only a call can check."""
    parse_spec(listing.record.input_spec)
    parse_spec(listing.record.output_spec)
    try:
        untried = rehearse(lift(listing.record, listing.instructions, listing.state))
    except Unliftable as obstacle:
        return f"; only a call can check its shapes, since {obstacle}"
    return f"; only a call can check the shapes of {counted(untried, 'step')}" if untried else ""
