"""Whether a device has earned a region: it must agree with the CPU, and be clearly faster."""

from collections.abc import Callable, Sequence
from time import perf_counter

from pte.accel.delegation.device import Piece
from pte.core.dtypes import Array
from pte.graph.ir import Value
from pte.graph.tolerance import difference, tolerance_for

_ROUNDS = 3
# The best of three varies by about a tenth on a busy machine, and a tie is not worth a second copy of the weights.
_LARGEST_SHARE = 0.8


def disagreement(results: Sequence[Array], expected: Sequence[Array], piece: Piece) -> str | None:
    values = [*piece.inputs, *(out for node in piece.nodes for out in node.outputs if isinstance(out, Value))]
    allowed = tolerance_for([node.operator for node in piece.nodes], {value.scalar_type for value in values})
    error = difference(list(results), list(expected))
    return None if error <= allowed else f"its first result differs from the CPU's by {error:.2g}, past {allowed:g}"


def race(on_device: Callable[[], None], on_cpu: Callable[[], None]) -> tuple[bool, str]:
    """Both have run once already, so neither is timed cold."""
    rounds = [(_seconds(on_device), _seconds(on_cpu)) for _ in range(_ROUNDS)]
    device, cpu = map(min, zip(*rounds))
    times = f"{device * 1e3:.3g} ms against the CPU's {cpu * 1e3:.3g}"
    is_faster = device < _LARGEST_SHARE * cpu
    return is_faster, f"it agrees with the CPU, {'and is' if is_faster else 'but is not clearly'} faster: {times}"


def _seconds(run: Callable[[], None]) -> float:
    start = perf_counter()
    run()
    return perf_counter() - start
