"""The calls that a module can run at once. Each has a lane, with memory and limits of its own."""

from __future__ import annotations

from _thread import RLock
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from pte.core.call_limits import CallLimits
from pte.core.cleanup import run_then
from pte.core.forks import mend_after_fork
from pte.runtime.caller import Caller

if TYPE_CHECKING:
    from pte.runtime.catalog import Holding
    from pte.runtime.held import HeldCaller

Result = TypeVar("Result")


class Lane:
    """Whoever uses the callers or `limits` holds `lock`."""

    def __init__(self, limits: CallLimits) -> None:
        self.limits = limits
        self.callers: dict[str, Caller] = {}
        self.held_callers: dict[Holding, HeldCaller] = {}
        self.after_fork()
        mend_after_fork(self)

    def after_fork(self) -> None:
        self.lock = RLock()


class Dispatcher:
    """Gives each call a lane that is free. While none is, calls wait in line."""

    def __init__(self, lanes: list[Lane]) -> None:
        # The first comes last, as the methods with state can use no other.
        self._lanes = lanes[::-1]
        self.after_fork()
        mend_after_fork(self)

    def after_fork(self) -> None:
        from queue import SimpleQueue

        self._line = RLock()
        self._claims: dict[Lane, object] = {}
        self._vacated: SimpleQueue[None] = SimpleQueue()

    def run(self, job: Callable[[Lane], Result]) -> Result:
        claim = object()

        def claim_and_run() -> Result:
            with self._line:
                while (lane := next((lane for lane in self._lanes if lane not in self._claims), None)) is None:
                    self._vacated.get()
                self._claims[lane] = claim
            with lane.lock:
                return job(lane)

        return run_then(claim_and_run, lambda: self._release(claim))

    def _release(self, claim: object) -> None:
        for lane in self._lanes:
            if self._claims.get(lane) is claim:
                del self._claims[lane]
        # Only the head of the line waits here, so one signal is enough.
        if self._vacated.empty():
            self._vacated.put(None)
