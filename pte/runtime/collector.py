"""Keeping Python's cycle collector out of a load."""

import gc
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from pte.core.cleanup import run_then
from pte.core.forks import mend_after_fork

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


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


def collector_paused(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A load makes many objects and keeps them. Searching them for garbage took a third of a large model's time."""

    @wraps(function)
    def paused(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if not gc.isenabled():
            return function(*arguments, **keywords)
        pause = _Pause()
        return run_then(lambda: pause.around(lambda: function(*arguments, **keywords)), pause.end)

    return paused
