"""A line on a terminal that says what a command is busy with. A pipe gets none, and neither does quick work."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_INTERVAL_SECONDS = 0.5


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """Nothing may be printed inside."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    done, start = threading.Event(), time.monotonic()

    def keep_showing() -> None:
        line = ""
        while not done.wait(_INTERVAL_SECONDS):
            line = f"{activity}... {time.monotonic() - start:.0f} s"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=keep_showing, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
