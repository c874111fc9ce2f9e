"""Closing, cleaning up, and restarting the collector, in a way that Ctrl-C cannot prevent.

`KeyboardInterrupt` may be raised at any line, also inside a `finally` or a context manager written in Python. Only a
`with` on a lock is safe from it.
"""

from __future__ import annotations

import gc
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from pte.core.forks import mend_after_fork

Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])
Self = TypeVar("Self")


class Closable(ABC):
    """Leaving a `with` block closes it."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def run_then(action: Callable[[], Result], cleanup: Callable[[], object]) -> Result:
    """`cleanup` runs twice, in case the first is cut short. It must allow that, and an `action` that never began."""
    try:
        try:
            return action()
        finally:
            cleanup()
    finally:
        cleanup()


def collector_paused(function: Function) -> Function:
    """A load makes many objects and keeps them. Searching them for garbage took a third of a large model's time."""

    @wraps(function)
    def paused(*arguments: Any, **keywords: Any) -> Any:
        if not gc.isenabled():
            return function(*arguments, **keywords)
        pause = _Pause()
        return run_then(lambda: pause.around(lambda: function(*arguments, **keywords)), pause.end)

    return cast(Function, paused)


class _Pause:
    def __init__(self) -> None:
        self._is_on = False
        mend_after_fork(self)

    def around(self, action: Callable[[], Result]) -> Result:
        self._is_on = True
        gc.disable()
        return action()

    def end(self) -> None:
        if self._is_on:
            gc.enable()
            self._is_on = False

    after_fork = end
