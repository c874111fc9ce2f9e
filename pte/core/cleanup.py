"""Cleaning up in a way that Ctrl-C cannot prevent.

`KeyboardInterrupt` may be raised at any line, also inside a `finally` or a context manager written in Python. Only a
`with` on a lock is safe from it.
"""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def run_then(action: Callable[[], Result], cleanup: Callable[[], object]) -> Result:
    """`cleanup` runs twice, in case the first is cut short. It must allow that, and an `action` that never began."""
    try:
        try:
            return action()
        finally:
            cleanup()
    finally:
        cleanup()
