"""The limits on a call, and the means of stopping one."""

from __future__ import annotations

import time
from array import array
from numbers import Integral, Real
from typing import Any

from pte.core.errors import Interrupted, InvalidArgument, InvalidState, MemoryAllocationFailed, TimedOut
from pte.core.forks import mend_after_fork

TOO_MANY_INSTRUCTIONS = "the call needs more than max_instructions={:,}"
# The engine takes the GIL this often, so that Ctrl-C is noticed. Beside a busy Python thread, each time costs 5 ms.
_POLL_SECONDS = 0.1


class MemoryBudget:
    """The bytes that a model has taken, against `max_memory`."""

    def __init__(self, max_memory: Any = None) -> None:
        self.max_memory = _count("max_memory", max_memory)
        self._charges: dict[object, int] = {}

    def charge(self, owner: object, size: int) -> None:
        """Account for bytes before they are allocated. They replace the owner's last, so a retry costs nothing more."""
        if self.max_memory is None:
            return
        total = sum(self._charges.values()) - self._charges.get(owner, 0) + size
        if total > self.max_memory:
            raise MemoryAllocationFailed(
                f"{total:,} bytes are needed, {total - self.max_memory:,} more than max_memory={self.max_memory:,}"
            )
        self._charges[owner] = size

    def copy(self) -> MemoryBudget:
        """For memory that is soon given back."""
        copy = MemoryBudget(self.max_memory)
        copy._charges = self._charges.copy()
        return copy


class CallLimits:
    """Serves one call at a time. The engine calls `check` once `poll_interval[0]` nanoseconds have passed."""

    def __init__(self, budget: MemoryBudget, max_instructions: Any = None, timeout: Any = None) -> None:
        self.budget = budget
        self.max_instructions = _count("max_instructions", max_instructions)
        self._timeout = _seconds(timeout)
        self.poll_interval = array("q", [0])
        # The engine sets this while a signal handler may run in the middle of a step.
        self.is_inside_step = False
        self.start()
        mend_after_fork(self)

    def start(self, timeout: Any = None) -> None:
        """Begin a call. One with no timeout of its own may skip this unless `needs_start`."""
        if self.is_inside_step:
            raise InvalidState("a signal handler cannot call the model that it has interrupted")
        # True until the end, so that the next call starts again if this is cut short.
        self.needs_start = True
        self._cancelled = False
        self._seconds = self._timeout if timeout is None else _seconds(timeout)
        self._deadline = None if self._seconds is None else time.monotonic() + self._seconds
        self.poll_interval[0] = int(1e9 * min(self._seconds or _POLL_SECONDS, _POLL_SECONDS))
        self.needs_start = self._deadline is not None or self._cancelled

    def cancel(self) -> None:
        self._cancelled = self.needs_start = True
        self.poll_interval[0] = 0

    def check(self) -> None:
        """Raises if the call is to stop."""
        if not self.needs_start:
            return
        if self._cancelled:
            raise Interrupted("the call was cancelled")
        if self._deadline is not None:
            left = self._deadline - time.monotonic()
            if left <= 0:
                raise TimedOut(f"the call took longer than timeout={self._seconds:g} seconds")
            self.poll_interval[0] = int(1e9 * min(left, _POLL_SECONDS))

    def after_fork(self) -> None:
        self.is_inside_step = False


def _count(option: str, value: Any) -> int | None:
    if value is not None and (not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 0):
        raise InvalidArgument(f"{option} must be a whole number of at least 0, or None; got {value!r}")
    return None if value is None else int(value)


def _seconds(value: Any) -> float | None:
    if value is not None and (not isinstance(value, Real) or isinstance(value, bool) or not float(value) > 0):
        raise InvalidArgument(f"timeout must be a positive number of seconds, or None; got {value!r}")
    return None if value is None else float(value)
