"""Sources of a file's bytes: a buffer, a file read on demand, or a mapping."""

from __future__ import annotations

import io
import mmap
import os
import stat
import weakref
from _thread import RLock
from abc import abstractmethod
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

from pte.core.cleanup import Closable
from pte.core.errors import AccessFailed, InvalidArgument, InvalidState, InvalidType, MemoryAllocationFailed
from pte.core.forks import mend_after_fork

if TYPE_CHECKING:
    from typing_extensions import Buffer

Path: TypeAlias = "str | os.PathLike[str]"
Source: TypeAlias = "Path | Buffer | DataLoader"


class DataLoader(Closable):
    """Hands out ranges of bytes. `name` is what messages call it. A subclass defines `_read`."""

    def __init__(self, name: str, size: int) -> None:
        self.name = name
        self.size = size
        self._closed = False

    def load(self, offset: int, size: int) -> memoryview:
        """`size` bytes from `offset`, read-only."""
        if self._closed:
            raise InvalidState(f"the loader of {self.name} is closed")
        if offset < 0 or size < 0 or offset + size > self.size:
            raise InvalidArgument(f"cannot read {size:,} bytes at {offset:,} of {self.name}, which has {self.size:,}")
        return self._read(offset, size)

    def head(self) -> bytes:
        """The bytes that say what kind of file this is."""
        from pte.format.header import HEAD_SIZE

        return bytes(self.load(0, min(self.size, HEAD_SIZE)))

    def release(self, offset: int, size: int) -> None:
        """Say that a range will not be needed soon. Views of it stay valid."""

    def close(self) -> None:
        """Refuse further loads and let go of the source. Views handed out stay valid."""
        self._closed = True

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}, {self.size:,} bytes>"

    @abstractmethod
    def _read(self, offset: int, size: int) -> memoryview:
        """A read-only view of a range that is known to be inside the source."""


class BufferDataLoader(DataLoader):
    """Bytes that are already in memory. They are not copied, and must not change while they are in use."""

    def __init__(self, data: Buffer, name: str = "the buffer") -> None:
        self._view = memoryview(data).toreadonly() if type(data) is mmap.mmap else _byte_view(data)
        super().__init__(name, len(self._view))

    def close(self) -> None:
        super().close()
        self._view = memoryview(b"")

    def __reduce__(self) -> tuple[Any, ...]:
        return BufferDataLoader, (bytes(self.load(0, self.size)), self.name)

    def _read(self, offset: int, size: int) -> memoryview:
        return self._view[offset : offset + size]


class MmapDataLoader(BufferDataLoader):
    """A file mapped read-only: the system reads each page when it is first touched."""

    def __init__(self, path: Path) -> None:
        name, file, self._status = _open_regular_file(path)
        size = self._status.st_size
        with file:
            try:
                self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size else None
            except (OSError, ValueError, OverflowError) as error:
                raise AccessFailed(f"cannot map {name}: {error}; try FileDataLoader") from error
        super().__init__(b"" if self._mapping is None else self._mapping, name)
        self._path = os.path.abspath(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._path,)

    def release(self, offset: int, size: int) -> None:
        # Only whole pages: a neighbour may be using the two at the ends.
        start = -(-max(offset, 0) // mmap.PAGESIZE) * mmap.PAGESIZE
        end = min(offset + size, self.size) // mmap.PAGESIZE * mmap.PAGESIZE
        mapping = self._mapping
        if hasattr(mmap, "MADV_DONTNEED") and mapping is not None and start < end:
            with suppress(OSError):  # Linux keeps the pages of a process that has locked its memory.
                mapping.madvise(mmap.MADV_DONTNEED, start, end - start)

    def close(self) -> None:
        # The mapping itself goes with its last view.
        super().close()
        self._mapping = None


class FileDataLoader(DataLoader):
    """A file that is read on demand, each range into memory of its own."""

    def __init__(self, path: Path) -> None:
        name, self._file, self._status = _open_regular_file(path)
        super().__init__(name, self._status.st_size)
        self._lock = RLock()
        weakref.finalize(self, self._file.close)
        self._path = os.path.abspath(name)
        mend_after_fork(self)

    def after_fork(self) -> None:
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._path,)

    def close(self) -> None:
        with self._lock:
            super().close()
            self._file.close()

    def _read(self, offset: int, size: int) -> memoryview:
        try:
            view = memoryview(bytearray(size))
        except (MemoryError, OverflowError) as error:
            raise MemoryAllocationFailed(f"no memory to read {size:,} bytes of {self.name}") from error
        done = 0
        try:
            with self._lock:
                while done < size and (count := self._read_into(view[done:], offset + done)):
                    done += count
        except (OSError, ValueError) as error:
            raise AccessFailed(f"cannot read {self.name}: {error}") from error
        if done < size:
            raise AccessFailed(f"{self.name} has become shorter since it was opened")
        return view.toreadonly()

    def _read_into(self, view: memoryview, offset: int) -> int:
        """Forked processes share the file's position, so it is used only on a system that has no `fork`."""
        if hasattr(os, "preadv"):
            return os.preadv(self._file.fileno(), [view], offset)
        self._file.seek(offset)
        return self._file.readinto(view)


def file_of(loader: DataLoader) -> tuple[str, os.stat_result] | None:
    """The file whose bytes a loader gives, and its status when it was opened. A subclass may give other bytes."""
    return (loader._path, loader._status) if type(loader) is MmapDataLoader or type(loader) is FileDataLoader else None


def as_loader(source: Source) -> DataLoader:
    """A loader for a path (which is mapped), for a bytes-like object, or the loader itself."""
    if isinstance(source, DataLoader):
        return source
    if isinstance(source, str | os.PathLike):
        return MmapDataLoader(source)
    try:
        return BufferDataLoader(source)
    except InvalidType as error:
        raise InvalidType(f"expected a path, bytes or a data loader, got {type(source).__name__}") from error


def _byte_view(data: Buffer) -> memoryview:
    """A mapped file whose plans are cached never needs the header's module."""
    from pte.format.header import byte_view

    return byte_view(data)


def _open_regular_file(path: Path) -> tuple[str, io.FileIO, os.stat_result]:
    try:
        name = os.fsdecode(path)
    except TypeError as error:
        raise InvalidType(f"expected a path, got {type(path).__name__}") from error
    try:
        # Asked before opening, since opening a pipe waits for its writer.
        mode = os.stat(name).st_mode
        file = io.FileIO(name) if stat.S_ISREG(mode) else None
    except OSError as error:
        raise AccessFailed(f"cannot open {name}: {error.strerror}") from error
    except ValueError as error:
        raise AccessFailed(f"cannot open {name!r}: {error}") from error
    if file is not None:
        return name, file, os.fstat(file.fileno())
    if stat.S_ISDIR(mode):
        raise AccessFailed(f"{name} is a directory, not a file")
    raise AccessFailed(f"{name} is a pipe or a device, not a regular file; save it to a file, or pass its bytes")
