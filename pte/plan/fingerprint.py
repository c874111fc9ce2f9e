"""Telling one model, and one build of `pte`, from another: by content, for which a file's status may vouch."""

from __future__ import annotations

import os
import sys
import time
import zlib
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

from pte.format.loaders import DataLoader, file_of

Stamp: TypeAlias = tuple[int, ...]

# The folders whose code decides what a plan is, or what it means.
_FOLDERS = ("accel/cpu", "compiler", "core", "format", "graph", "kernels", "memory", "plan", "runtime")
_CHUNK_BYTES = 4 << 20
# A write within one tick of the last leaves a file's times as they are. Some file systems tick in seconds.
_TICK_NANOSECONDS, _COARSE_TICK_NANOSECONDS = 20_000_000, 2_000_000_000


def stamps_of(loaders: Sequence[DataLoader]) -> tuple[Stamp, ...] | None:
    """The files' sizes, inodes and times. None unless each is a file that is still as it was when it was opened."""
    files = [file for file in map(file_of, loaders) if file]
    # Windows gives the time of creation in place of that of the last change.
    if len(files) < len(loaders) or os.name == "nt":
        return None
    stamps = tuple(_stamp(status) for _, status in files)
    try:
        return stamps if stamps == tuple(_stamp(os.stat(path)) for path, _ in files) else None
    except OSError:
        return None


def will_show_a_write(stamps: Sequence[Stamp]) -> bool:
    """Whether any later write must change the stamps. For a file that was just written, this waits for one tick."""
    for *_, changed in stamps:
        age = abs(time.time_ns() - changed)
        if changed % 10**7 == 0 and age < _COARSE_TICK_NANOSECONDS:
            return False
        time.sleep(max(_TICK_NANOSECONDS - age, 0) / 1e9)
    return True


def content_digest(loaders: Sequence[DataLoader]) -> str:
    import hashlib

    digest = hashlib.sha256(repr([loader.size for loader in loaders]).encode())
    for loader in loaders:
        for offset in range(0, loader.size, _CHUNK_BYTES):
            size = min(_CHUNK_BYTES, loader.size - offset)
            digest.update(loader.load(offset, size))
            loader.release(offset, size)
    return digest.hexdigest()


def build_stamp() -> int:
    """A version number would not do, since a clone changes without one."""
    # On Windows an edit leaves `st_ctime` as it is.
    statuses = [entry.stat() for entry in _source_files()]
    times = array("q", [status.st_ctime_ns for status in statuses] + [status.st_mtime_ns for status in statuses])
    return zlib.crc32(times, zlib.crc32(repr([__file__, sys.modules["pte"].__version__]).encode()))


def build_digest() -> str:
    """The same on every machine that has this build."""
    import hashlib

    digests = []
    for entry in _source_files():
        with open(entry, "rb") as file:
            digests.append(hashlib.sha256(file.read()).digest())
    return hashlib.sha256(b"".join([sys.modules["pte"].__version__.encode(), *sorted(digests)])).hexdigest()


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _source_files() -> Iterator[os.DirEntry[str]]:
    """An application that is frozen or zipped has none."""
    folders = [os.path.join(root, folder) for root in sys.modules["pte"].__path__ for folder in _FOLDERS]
    for folder in folders:
        with suppress(OSError):
            for entry in list(os.scandir(folder)):
                if entry.name.endswith(".py"):
                    yield entry
                elif entry.name not in ("__pycache__", "src") and entry.is_dir():
                    folders.append(entry.path)
