"""Streaming text from a language model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from time import perf_counter
from typing import Any
from weakref import WeakKeyDictionary

from pte.core.errors import InvalidArgument, InvalidState
from pte.format.loaders import Source
from pte.runtime.chat import chat_prompt
from pte.runtime.language_model import LanguageModel
from pte.runtime.module import Module, load
from pte.runtime.sampling import Sampler
from pte.runtime.tokenizer import TextStream, Tokenizer

# A model has one cache. This marks the generation whose tokens are in it.
_CACHE_OWNERS: WeakKeyDictionary[Module, object] = WeakKeyDictionary()


@dataclass(frozen=True)
class Speed:
    """The tokens that the model read, and the time for that and for choosing the next ones."""

    tokens: int = 0
    seconds: float = 0.0

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.seconds if self.seconds else 0.0


class Generation:
    """An iterator over pieces of text. The model runs only as pieces are asked for.

    `text`, `tokens`, `prefill` and `decoding` cover what has been generated so far. `stop_reason` is None until
    the end, and then "stop_token", "max_tokens" or "context_length".
    """

    def __init__(
        self, model: LanguageModel, tokenizer: Tokenizer, sampler: Sampler, prompt: list[int], max_tokens: int | None
    ) -> None:
        self.prompt_tokens = prompt
        self.tokens: list[int] = []
        self.text = ""
        self.prefill = self.decoding = Speed()
        self.stop_reason: str | None = None
        self._model, self._sampler, self._max_tokens = model, sampler, max_tokens
        self._stop_tokens = model.stop_tokens(tokenizer)
        self._stream = TextStream(tokenizer, prompt)
        self._mark = object()

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        while self.stop_reason is None:
            token = self._choose()
            piece = ""
            if token in self._stop_tokens:
                self.stop_reason = "stop_token"
            else:
                self.tokens.append(token)
                piece = self._stream.push(token)
                self.stop_reason = self._limit_reached()
            if self.stop_reason:
                piece += self._stream.pending()
            if piece:
                self.text += piece
                return piece
        raise StopIteration

    def read(self) -> str:
        """Generate to the end, and return the whole text."""
        for _ in self:
            pass
        return self.text

    def _choose(self) -> int:
        module, text = self._model.module, self.prompt_tokens + self.tokens
        with module._state_lock:
            if not self.tokens:
                module.reset()
                _CACHE_OWNERS[module] = self._mark
            elif _CACHE_OWNERS[module] is not self._mark:
                raise InvalidState("another generation has taken this model's cache; load a model for each")
            start = perf_counter()
            token = self._sampler.choose(self._model.logits(text, len(text) - 1 if self.tokens else 0))
            seconds = perf_counter() - start
        if self.tokens:
            self.decoding = Speed(len(self.tokens), self.decoding.seconds + seconds)
        else:
            self.prefill = Speed(len(text), seconds)
        return token

    def _limit_reached(self) -> str | None:
        if len(self.tokens) == self._max_tokens:
            return "max_tokens"
        return "context_length" if len(self.prompt_tokens) + len(self.tokens) == self._model.context_length else None


def generate(
    model: Module | Source,
    prompt: str,
    *,
    tokenizer: Any,
    max_tokens: int | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    chat: bool = False,
    system: str | None = None,
) -> Generation:
    """Continue `prompt`, or with `chat` or `system` answer it. The model's state is reset first.

    `tokenizer` is a tokenizer.json, its folder, or a `tokenizers.Tokenizer`. The choice of tokens is greedy unless
    `temperature` or `top_p` is given.
    """
    if not isinstance(prompt, str) or not isinstance(system, str | None):
        raise InvalidArgument("the prompt and the system message must be strings")
    if max_tokens is not None and not (isinstance(max_tokens, Integral) and max_tokens >= 1):
        raise InvalidArgument(f"max_tokens must be a whole number of at least 1, got {max_tokens!r}")
    sampler, codec = Sampler(temperature, top_p, seed), Tokenizer(tokenizer)
    chat = chat or system is not None
    # A template writes the special tokens itself.
    tokens = codec.encode(chat_prompt(codec, prompt, system) if chat else prompt, add_special_tokens=not chat)
    language_model = LanguageModel(model if isinstance(model, Module) else load(model))
    tokens = tokens or language_model.first_tokens
    _check_prompt(tokens, language_model)
    return Generation(language_model, codec, sampler, tokens, max_tokens)


def _check_prompt(tokens: list[int], model: LanguageModel) -> None:
    if not tokens:
        raise InvalidArgument("the prompt is empty, and the program names no token to begin with")
    if len(tokens) >= model.context_length:
        raise InvalidArgument(
            f"the prompt has {len(tokens)} tokens, but the model's context length, "
            f"which must hold the answer too, is {model.context_length}"
        )
    if max(tokens) >= model.vocabulary:
        raise InvalidArgument(
            f"the prompt has token {max(tokens)}, but the model knows {model.vocabulary} tokens; "
            "use the tokenizer that it was trained with"
        )
