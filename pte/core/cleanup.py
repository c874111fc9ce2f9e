"""Closing, and cleaning up in a way that Ctrl-C cannot prevent.

`KeyboardInterrupt` may be raised at any line, also inside a `finally` or a context manager written in Python. Only a
`with` on a lock is safe from it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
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
