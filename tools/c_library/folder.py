"""Writing a library's folder: whole or not at all, and never over a file that is the user's."""

import hashlib
import os
import tempfile
from collections.abc import Collection
from pathlib import Path

from pte.core.errors import AccessFailed, Error, InvalidArgument
from pte.tools.c_library.engine import engine_files
from pte.tools.c_library.example import example_files
from pte.tools.c_library.interface import header
from pte.tools.c_library.layout import Library
from pte.tools.c_library.tables import source
from pte.tools.c_library.weights import write_weights


def write_library(library: Library, folder: str) -> list[str]:
    """Gives the examples that were there already, and have been kept because someone has changed them."""
    name, examples, target = library.name, example_files(library), Path(os.path.realpath(folder))
    texts = {f"{name}.h": header(library).encode(), f"{name}.c": source(library).encode()}
    try:
        nearest = next(place for place in (target, *target.parents) if place.exists())
        with tempfile.TemporaryDirectory(prefix=".pte-", dir=nearest) as drafts:
            draft = Path(drafts, "library")
            for path, text in (texts | engine_files(library) | examples).items():
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                (draft / path).write_bytes(text)
            with open(draft / f"{name}_weights.c", "wb") as file:
                write_weights(library, file)
            return _publish(draft, target, f".{name}.written", examples)
    except Error:
        raise
    except OSError as error:
        raise AccessFailed(f"cannot write {folder}: {error.strerror or error}") from error


def _publish(draft: Path, target: Path, record: str, examples: Collection[str]) -> list[str]:
    """The `record` has a hash of each file, by which the next run knows those that it may replace."""
    hashes = {path.relative_to(draft).as_posix(): _hash_of(path) for path in sorted(draft.rglob("*")) if path.is_file()}
    (draft / record).write_bytes("".join(f"{digest}  {path}\n" for path, digest in hashes.items()).encode())
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(target)
        return []
    ours = (target / record).read_bytes().split() if (target / record).exists() else []
    present = {path: _hash_of(target / path) for path in hashes if (target / path).exists()}
    foreign = [path for path, digest in present.items() if digest != hashes[path] and digest.encode() not in ours]
    if lost := [path for path in foreign if path not in examples]:
        raise InvalidArgument(f"{target / lost[0]} is not as pte wrote it, and would be lost; name another folder")
    paths = [path for path in (*hashes, record) if path not in foreign]
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
    for path in paths:
        (draft / path).replace(target / path)
    return foreign


def _hash_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
