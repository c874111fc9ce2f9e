"""Timing a call again and again."""

from collections.abc import Callable
from time import perf_counter

_FEWEST_RUNS = 5


def milliseconds(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return (perf_counter() - start) * 1000


def repeat(call: Callable[[], object], runs: int | None, seconds: float, most: int) -> list[float]:
    """Each call's milliseconds: of `runs` calls, or else of about `seconds`' worth."""
    times = [milliseconds(call) for _ in range(runs or _FEWEST_RUNS)]
    end = perf_counter() + seconds - sum(times) / 1000
    while runs is None and len(times) < most and perf_counter() < end:
        times.append(milliseconds(call))
    return times
