"""Whisper's way of decoding one window of sound: its prompt, the tokens that it may not say, and its timestamps."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from pte.core.dtypes import Array, numpy_dtype
from pte.core.errors import InvalidArgument, InvalidState
from pte.tasks.context import Context
from pte.tasks.encoder_decoder import EncoderDecoder
from pte.tasks.model_files import GENERATION_CONFIG
from pte.tasks.tokenizer import Tokenizer

SECONDS_PER_TIMESTAMP = 0.02
# Whisper's own test for a window with no speech: the model says so, and is unsure of the text that it gave.
_NO_SPEECH_PROBABILITY, _UNSURE_LOG_PROBABILITY = 0.6, -1.0


@dataclass(frozen=True)
class Heard:
    """A window's tokens, without the prompt and the end. There are none if it holds no speech."""

    tokens: list[int]
    language: int | None


class Whisper:
    """Tokens below `end` are text, and those from `first_timestamp` on are times."""

    def __init__(self, model: EncoderDecoder, tokenizer: Tokenizer) -> None:
        self._model, self._tokenizer, self._context = model, tokenizer, Context(model)
        names = ("endoftext", "startoftranscript", "translate", "transcribe", "notimestamps")
        self.end, self._start, self._translate, self._transcribe, self._no_timestamps = map(self._special, names)
        self.first_timestamp, self._no_speech = self._no_timestamps + 1, self._no_timestamps - 1
        files = tokenizer.files
        self._never, self._never_first = (
            [token for token in files.integers(GENERATION_CONFIG, key) if 0 <= token < model.vocabulary]
            for key in ("suppress_tokens", "begin_suppress_tokens")
        )
        self._latest_start = next(iter(files.integers(GENERATION_CONFIG, "max_initial_timestamp_index")), 50)
        self.is_multilingual = bool(files.config(GENERATION_CONFIG).get("is_multilingual", True))

    def language_token(self, code: str) -> int | None:
        """None for a model that knows only English."""
        token = self._tokenizer.token_of(f"<|{code}|>") if code.isascii() else None
        if not self.is_multilingual and code == "en":
            return None
        if not self.is_multilingual:
            raise InvalidArgument(f"this model knows only English, not {code!r}")
        if token is None or not self._start < token < self._translate:
            raise InvalidArgument(f"the model knows no language {code!r}; use a code such as en, de or zh")
        return token

    def hear(self, features: Array, language: int | None, translate: bool, timestamps: bool) -> Heard:
        """The language is detected if the model knows several and none is given."""
        with self._context.turns.lock:
            self._model.encode(features.astype(numpy_dtype(self._model.source.scalar_type), copy=False))
            self._context.forget()
            logits = self._logits([self._start])
            may_be_silent = math.exp(logits[self._no_speech] - _log_sum_exp(logits)) > _NO_SPEECH_PROBABILITY
            prompt = [self._start]
            if self.is_multilingual:
                language = language or self._start + 1 + int(logits[self._start + 1 : self._translate].argmax())
                prompt += language, self._translate if translate else self._transcribe
            tokens, sureness = self._decode(
                prompt if timestamps else [*prompt, self._no_timestamps], timestamps, may_be_silent
            )
        return Heard([] if may_be_silent and sureness < _UNSURE_LOG_PROBABILITY else tokens, language)

    def _decode(self, prompt: list[int], timestamps: bool, is_scored: bool) -> tuple[list[int], float]:
        """The likeliest tokens and, if they are scored, the mean logarithm of their probabilities."""
        tokens: list[int] = []
        total = 0.0
        while len(prompt) + len(tokens) < self._model.context_length:
            logits = self._logits(prompt + tokens)
            logits[self._never if tokens else self._never + self._never_first] = -np.inf
            if timestamps:
                self._apply_timestamp_rules(logits, tokens)
            token = int(logits.argmax())
            total += float(logits[token]) - _log_sum_exp(logits) if is_scored else 0
            if token == self.end:
                break
            tokens.append(token)
        return tokens, total / (len(tokens) + 1)

    def _apply_timestamp_rules(self, logits: Array, tokens: list[int]) -> None:
        """A segment is a time, text, and a later time. The next starts no earlier."""
        first, times = self.first_timestamp, logits[self.first_timestamp :]
        logits[self._no_timestamps] = -np.inf
        if not tokens:
            logits[:first] = times[self._latest_start + 1 :] = -np.inf
            return
        latest = next(token for token in reversed(tokens) if token >= first) - first
        if tokens[-1] < first:
            times[: latest + 1] = -np.inf
        elif len(tokens) == 1 or tokens[-2] >= first:
            times[:] = -np.inf
        else:
            logits[: self.end] = times[:latest] = -np.inf
        # A time's probability is spread over its neighbours, so their sum is what competes with a word.
        if _log_sum_exp(times) > logits[:first].max():
            logits[:first] = -np.inf

    def _logits(self, tokens: list[int]) -> Array:
        logits = self._context.logits(tokens).astype(np.float32, copy=False)
        if not math.isfinite(peak := logits.max()):
            raise InvalidState(f"the model's logits are {peak}, so there is no token to choose")
        return logits

    def _special(self, name: str) -> int:
        token = self._tokenizer.token_of(f"<|{name}|>")
        if token is None or token + 1 >= self._model.vocabulary:
            raise InvalidArgument(
                f"the tokenizer is not this Whisper model's: it has no <|{name}|> that the model knows"
            )
        return token


def _log_sum_exp(logits: Array) -> float:
    peak = float(logits.max())
    return peak if peak == -math.inf else peak + math.log(np.exp(logits - peak).sum())
