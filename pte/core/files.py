"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pte.core.errors import AccessFailed, Error


def require_writable(path: str) -> None:
    """Refuse, before any work is done, a path that cannot become a file."""
    target = os.path.realpath(path)
    if not os.path.isdir(os.path.dirname(target)):
        raise AccessFailed(f"cannot write {path}: its directory does not exist")
    if os.path.exists(target) and not os.path.isfile(target):
        raise AccessFailed(f"cannot write {path}: it is not a regular file")


def would_replace(path: str, other: str) -> bool:
    """Whether writing `path` is writing the existing file `other`, under any spelling or link."""
    try:
        # As `replacing` resolves it. The system alone would not find "absent/../file".
        return os.path.samefile(os.path.realpath(path), other)
    except OSError:
        return False


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A draft that replaces the file in one step. If anything fails, the file stays as it was."""
    require_writable(path)
    target = Path(os.path.realpath(path))
    try:
        with tempfile.TemporaryDirectory(prefix=".pte-", dir=target.parent) as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except Error:
        raise
    except OSError as error:
        raise AccessFailed(f"cannot write {path}: {error.strerror or error}") from error
