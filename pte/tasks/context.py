"""Keeping track of the tokens in a model's cache, so that it reads only those that are new."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from threading import RLock
from weakref import WeakKeyDictionary

from pte.core.dtypes import Array
from pte.core.forks import mend_after_fork
from pte.runtime.module import Module
from pte.tasks.decoder import Decoder


class Turns:
    """A module has one cache. Whoever uses it holds `lock`, and `latest` marks the last context that did."""

    def __init__(self) -> None:
        self.latest: object = None
        self.after_fork()
        mend_after_fork(self)

    def after_fork(self) -> None:
        self.lock = RLock()


_TURNS: WeakKeyDictionary[Module, Turns] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Call:
    start: int
    tokens: Sequence[int]
    checksum: int


class Context:
    """`tokens_read` counts all that the model has been given."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder, self.turns = decoder, _TURNS.setdefault(decoder.module, Turns())
        self.tokens_read = 0
        self._mark = object()
        self._tokens: list[int] = []
        self._calls: list[_Call] = []
        self._version: int | None = None
        # Whether the cache holds `_tokens` and no more. A call that was cut short may have added to it.
        self._is_exact = False

    @property
    def is_latest(self) -> bool:
        return self.turns.latest is self._mark

    def forget(self) -> None:
        self._version = None

    def logits(self, tokens: list[int]) -> Array:
        """The scores of the token that follows these."""
        decoder, module = self.decoder, self.decoder.module
        with self.turns.lock:
            self.turns.latest = self._mark
            # Until the cache is known to begin with `_tokens`, an interruption must lead to a fresh start.
            is_ours, self._version = self._version == module.state_version, None
            if not (is_ours and decoder.has_cache and self._rewind_to(_shared_length(self._tokens, tokens[:-1]))):
                self._tokens, self._calls = [], []
                module.reset()
            self._is_exact = False
            try:
                while (start := len(self._tokens)) < len(tokens):
                    count = decoder.chunk_length(start, len(tokens) - start) if decoder.has_cache else len(tokens)
                    logits = self._read(tokens[start : start + count], start)
                    self._tokens = tokens[: start + count]
                self._calls.append(_Call(len(tokens) - count, tokens[-count:], _checksum(logits)))
                self._is_exact = True
                return logits
            finally:
                self._version = module.state_version

    def _rewind_to(self, length: int) -> bool:
        """A KV cache can be written over from any position, but a ring cache or a recurrent state cannot.

        No file says which it has. So the last call that chose a token up to there is made again, and must give the
        very same logits.
        """
        if self._is_exact and length == len(self._tokens):
            return True
        self._tokens = self._tokens[:length]
        calls = self._calls = [call for call in self._calls if call.start <= length]
        if not calls or len(calls[-1].tokens) >= length:
            return False
        if _checksum(self._read(calls[-1].tokens, calls[-1].start)) != calls[-1].checksum:
            return False
        if calls[-1].start == length:
            calls.pop()
        return True

    def _read(self, tokens: Sequence[int], start: int) -> Array:
        self.tokens_read += len(tokens)
        return self.decoder.read(tokens, start)


def _shared_length(old: list[int], new: list[int]) -> int:
    if new[: len(old)] == old:
        return len(old)
    return next((at for at, (a, b) in enumerate(zip(old, new)) if a != b), len(new))


def _checksum(logits: Array) -> int:
    """A recurrent state or a lost key changes every logit, so the first few thousand tell."""
    return zlib.crc32(logits[:4096].tobytes())
