"""A line on a terminal that says what a command is busy with. A pipe gets none, and neither does quick work."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pte.core.cleanup import Closable

_INTERVAL_SECONDS = 0.5


class StatusLine(Closable):
    """Each text replaces the last. Show an empty one before printing anything else."""

    def __init__(self) -> None:
        self.is_seen = bool(sys.stderr and sys.stderr.isatty())
        self._width = 0

    def show(self, text: str) -> None:
        if self.is_seen and (text or self._width):
            print(f"\r{text:{self._width}}" + "\r" * (not text), end="", file=sys.stderr, flush=True)
        self._width = len(text)

    def close(self) -> None:
        self.show("")


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """Nothing may be printed inside."""
    status = StatusLine()
    if not status.is_seen:
        yield
        return
    done, start = threading.Event(), time.monotonic()

    def keep_showing() -> None:
        with status:
            while not done.wait(_INTERVAL_SECONDS):
                status.show(f"{activity}... {time.monotonic() - start:.0f} s")

    thread = threading.Thread(target=keep_showing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
