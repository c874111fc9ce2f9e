"""The limits on a program's memory and on each call, and the means of stopping a call."""

import time
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

from pte.core.errors import Interrupted, InvalidArgument, InvalidState, MemoryAllocationFailed, TimedOut

# The engine takes the GIL this often, so that Ctrl-C is noticed. Beside a busy Python thread, each time costs 5 ms.
_PATIENCE_SECONDS = 0.1


class Watch:
    """Serves one call at a time. The engine calls `check` once `patience[0]` nanoseconds have passed."""

    def __init__(self, max_memory: Any = None, max_instructions: Any = None, timeout: Any = None) -> None:
        self.max_memory = _count("max_memory", max_memory)
        self.max_instructions = _count("max_instructions", max_instructions)
        self._timeout = _seconds(timeout)
        self._memory = 0
        self.patience = array("q", [0])
        # The engine sets this while a signal handler may run in the middle of a step.
        self.is_inside_step = False
        self.start()

    def start(self, timeout: Any = None) -> None:
        """Begin a call. One with no timeout of its own may skip this unless `needs_start`."""
        if self.is_inside_step:
            raise InvalidState("a signal handler cannot call the model that it has interrupted")
        self._seconds = self._timeout if timeout is None else _seconds(timeout)
        self._deadline = None if self._seconds is None else time.monotonic() + self._seconds
        self._instructions = 0
        self.needs_start = self._deadline is not None or self.max_instructions is not None
        self._cancelled = False
        self.patience[0] = int(1e9 * min(self._seconds or _PATIENCE_SECONDS, _PATIENCE_SECONDS))

    def cancel(self) -> None:
        self._cancelled = self.needs_start = True
        self.patience[0] = 0

    def check(self, instructions: int = 0) -> None:
        """Raises if the call is to stop, or may not run that many more of the file's instructions."""
        if not self.needs_start:
            return
        if self._cancelled:
            raise Interrupted("the call was cancelled")
        self._instructions += instructions
        if self.max_instructions is not None and self._instructions > self.max_instructions:
            raise Interrupted(f"the call needs more than max_instructions={self.max_instructions:,}")
        if self._deadline is not None:
            left = self._deadline - time.monotonic()
            if left <= 0:
                raise TimedOut(f"the call took longer than timeout={self._seconds:g} seconds")
            self.patience[0] = int(1e9 * min(left, _PATIENCE_SECONDS))

    def charge(self, size: int) -> None:
        """Account for bytes before they are allocated. A negative size gives them back."""
        total = self._memory + size
        if self.max_memory is not None and total > self.max_memory:
            raise MemoryAllocationFailed(
                f"{total:,} bytes are needed, {total - self.max_memory:,} more than max_memory={self.max_memory:,}"
            )
        self._memory = total

    @contextmanager
    def lending(self) -> Iterator[None]:
        """What is charged inside is given back afterwards."""
        charged = self._memory
        try:
            yield
        finally:
            self._memory = charged


def _count(option: str, value: Any) -> int | None:
    if value is not None and (not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 0):
        raise InvalidArgument(f"{option} must be a whole number of at least 0, or None; got {value!r}")
    return None if value is None else int(value)


def _seconds(value: Any) -> float | None:
    if value is not None and (not isinstance(value, Real) or isinstance(value, bool) or not float(value) > 0):
        raise InvalidArgument(f"timeout must be a positive number of seconds, or None; got {value!r}")
    return None if value is None else float(value)
