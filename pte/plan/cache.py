"""A folder of compiled programs, each of which is to a `.pte` what a `.pyc` is to a source file.

`CONTENT-OPTIONS.plan` is an entry. It is named for a hash of the program and its external weights, so it is found
wherever those are copied to. `PATHS.source` remembers that hash with the files' stamps, which saves reading them again.
"""

from __future__ import annotations

import os
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

from pte.core.errors import AccessFailed
from pte.format.loaders import DataLoader, file_of
from pte.plan import fingerprint
from pte.plan.entry import Entry
from pte.plan.sealed import remove_all, seal, unseal

_NAME_DIGITS = 32


class CacheSlot:
    """The place in a folder for these files' plans. `options` is all else that the plans depend on.

    `check` is called before the files are hashed, so that a large one that is no program is refused at once.
    """

    def __init__(
        self, folder: str, loaders: Sequence[DataLoader], options: object, engine: str, check: Callable[[], None]
    ) -> None:
        self._folder, self._loaders, self._check = folder, loaders, check
        self._stamps = fingerprint.stamps_of(loaders)
        content, build = self._digests()
        self._content = content
        chosen = repr((options, sys.byteorder)).encode()
        self.path = os.path.join(folder, f"{content[:_NAME_DIGITS]}-{zlib.crc32(chosen):08x}.plan")
        # Another build's entry has the same name, and so is replaced.
        self._key = repr((content, build, engine)).encode() + chosen

    def read(self) -> Entry | None:
        found = unseal(self.path, self._key)
        return found and Entry(found[0], *found[1])

    def write(self, compile: Callable[[BinaryIO], tuple[Any, ...]]) -> None:
        """`compile` writes the weights, and returns the other arguments of `Entry`."""

        def checked(file: BinaryIO) -> tuple[Any, ...]:
            index = compile(file)
            is_unchanged = self._stamps is not None and self._stamps == fingerprint.stamps_of(self._loaders)
            if not (is_unchanged or self._content == fingerprint.content_digest(self._loaders)):
                raise AccessFailed(f"{self._loaders[0].name} has changed while it was compiled")
            return index

        try:
            os.makedirs(self._folder, exist_ok=True)
            seal(self.path, self._key, checked)
        except AccessFailed:
            raise
        except OSError as error:
            raise AccessFailed(f"cannot write to the cache {self._folder}: {error.strerror or error}") from error

    def _digests(self) -> tuple[str, str]:
        """Of the files and of this build."""
        paths = [file and file[0] for file in map(file_of, self._loaders)]
        if None in paths:
            self._check()
            return fingerprint.content_digest(self._loaders), fingerprint.build_digest()
        key, build_stamp = repr(paths).encode(), fingerprint.build_stamp()
        note = os.path.join(self._folder, f"{zlib.crc32(key):08x}.source")
        found = unseal(note, key)
        old_stamps, old_content, old_build_stamp, build = found[1] if found else (None, "", None, "")
        del found  # Windows would not replace the note while it is mapped.
        content = old_content
        if self._stamps is None or self._stamps != old_stamps:
            self._check()
            if self._stamps and not fingerprint.will_show_a_write(self._stamps):
                self._stamps = None
            content = fingerprint.content_digest(self._loaders)
        if build_stamp != old_build_stamp:
            build = fingerprint.build_digest()
        if (self._stamps, content, build_stamp) != (old_stamps, old_content, old_build_stamp):
            # A folder that cannot be written may still have the entry.
            with suppress(OSError):
                os.makedirs(self._folder, exist_ok=True)
                if old_content and old_content != content:
                    remove_all(self._folder, f"{old_content[:_NAME_DIGITS]}-")
                seal(note, key, lambda _: (self._stamps, content, build_stamp, build), durable=False)
        return content, build
