"""Streaming text from a language model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

from pte.core.errors import InvalidArgument, InvalidState, NotSupported
from pte.core.scalar_type import ShapeDynamism
from pte.format.loaders import Source
from pte.runtime.module import Module, load
from pte.tasks.context import Context
from pte.tasks.decoder import Decoder, token_array
from pte.tasks.encoder_decoder import EncoderDecoder, hears_speech, is_encoder_decoder
from pte.tasks.language_model import LanguageModel
from pte.tasks.model_files import GENERATION_CONFIG
from pte.tasks.sampling import Sampler
from pte.tasks.settings import Settings
from pte.tasks.template import ChatTemplate, Message, system_messages
from pte.tasks.tokenizer import StopStrings, TextStream, Tokenizer


@dataclass(frozen=True)
class Speed:
    """The tokens that the model read, and the time for that and for choosing the next ones."""

    tokens: int = 0
    seconds: float = 0.0

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self.seconds if self.seconds else 0.0


class TextModel:
    """A program with its tokenizer."""

    def __init__(self, model: Module | Source, tokenizer: Any) -> None:
        module = model if isinstance(model, Module) else load(model)
        if hears_speech(module):
            raise InvalidArgument("the program takes speech, not text; use `pte transcribe` or pte.transcribe")
        language_model = None if is_encoder_decoder(module) else LanguageModel(module)
        self.tokenizer = Tokenizer(tokenizer, module.path)
        decoder: Decoder = language_model or EncoderDecoder(module, self.tokenizer.files)
        self.decoder, self.context = decoder, Context(decoder)
        # `get_eos_ids` has them all. `get_eos_id` copies a configuration, which may lack the end of a chat's turn.
        listed = decoder.constants("get_eos_ids") or [*decoder.constants("get_eos_id"), *self.tokenizer.stop_tokens()]
        self.stop_tokens = frozenset([*listed, *self.tokenizer.files.integers(GENERATION_CONFIG, "eos_token_id")])

    def require_fits(self, tokens: list[int], called: str) -> None:
        decoder = self.decoder
        if not tokens:
            raise InvalidArgument(f"the {called} is empty, and the program names no token to begin with")
        if isinstance(decoder, EncoderDecoder):
            bound = decoder.source.sizes[-1]
            if len(tokens) > bound:
                raise InvalidArgument(f"the {called} has {len(tokens)} tokens, but the encoder takes at most {bound}")
            if len(tokens) < bound and decoder.source.shape_dynamism is ShapeDynamism.STATIC:
                raise NotSupported(f"the encoder takes exactly {bound} tokens; export it with a dynamic length")
        elif len(tokens) >= decoder.context_length:
            raise InvalidArgument(
                f"the {called} has {len(tokens)} tokens, but the model's context length, "
                f"which must hold the answer too, is {decoder.context_length}"
            )
        if max(tokens) >= decoder.vocabulary:
            raise InvalidArgument(
                f"the {called} has token {max(tokens)}, but the model knows {decoder.vocabulary} tokens; "
                "use the tokenizer that it was trained with"
            )


class Generation:
    """An iterator over pieces of text. The model runs only as pieces are asked for.

    `text`, `tokens`, `prefill` and `decoding` cover what has been generated so far. `stop_reason` is None until
    the end, and then "stop_token", "stop_string", "max_tokens" or "context_length".
    """

    def __init__(self, model: TextModel, prompt: list[int], settings: Settings) -> None:
        self.prompt_tokens = prompt
        self.tokens: list[int] = []
        self.text = ""
        self.prefill = self.decoding = Speed()
        self.stop_reason: str | None = None
        self._model, self._sampler, self._max_tokens = model, Sampler(settings), settings.max_tokens
        self._beginning = [model.decoder.start_token] if isinstance(model.decoder, EncoderDecoder) else prompt
        self._stream, self._stops = TextStream(model.tokenizer, self._beginning), StopStrings(settings.stop_strings)

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        while self.stop_reason is None:
            token = self._choose()
            piece, reason = "", None
            if token in self._model.stop_tokens:
                reason = "stop_token"
            else:
                self.tokens.append(token)
                piece, reason = self._stream.push(token), self._limit_reached()
            piece = self._stops.push(piece + self._stream.pending() if reason else piece, is_last=bool(reason))
            self.stop_reason = "stop_string" if self._stops.is_found else reason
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
        context, text = self._model.context, self._beginning + self.tokens
        with context.turns.lock:
            self._require_turn()
            start, before = perf_counter(), context.tokens_read
            if not self.tokens and isinstance(context.decoder, EncoderDecoder):
                context.decoder.encode(token_array(context.decoder.source, self.prompt_tokens))
                before -= len(self.prompt_tokens) - len(text)
            token = self._sampler.choose(context.logits(text), text)
            seconds, count = perf_counter() - start, context.tokens_read - before
        if self.tokens:
            self.decoding = Speed(len(self.tokens), self.decoding.seconds + seconds)
        else:
            self.prefill = Speed(count, seconds)
        return token

    def _require_turn(self) -> None:
        if self.tokens and not self._model.context.is_latest:
            raise InvalidState("another generation has taken this model's cache; give each a clone of the model")

    def _limit_reached(self) -> str | None:
        if len(self.tokens) == self._max_tokens:
            return "max_tokens"
        is_full = len(self._beginning) + len(self.tokens) >= self._model.decoder.context_length
        return "context_length" if is_full else None


def generate(
    model: Module | Source,
    prompt: str | Sequence[Message],
    *,
    tokenizer: Any = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    repetition_penalty: float | None = None,
    stop: str | Sequence[str] | None = None,
    seed: int | None = None,
    chat: bool = False,
    system: str | None = None,
) -> Generation:
    """Continue `prompt`. Answer it if it is a list of messages, or with `chat` or `system`. The state is reset first.

    `tokenizer` is a file, its folder, or a `tokenizers.Tokenizer`; by default it is found beside the model. What is not
    chosen comes from generation_config.json there, and without that the likeliest token is taken.
    """
    if not isinstance(prompt, str | list | tuple):
        raise InvalidArgument("the prompt and the system message must be strings, or the prompt a list of messages")
    opening = system_messages(system)
    settings = Settings(max_tokens, temperature, top_k, top_p, min_p, repetition_penalty, stop, seed)
    text_model = TextModel(model, tokenizer)
    if isinstance(prompt, str) and not (chat or opening):
        tokens = text_model.tokenizer.encode(prompt, add_special_tokens=True)
    else:
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        tokens = ChatTemplate(text_model.tokenizer).tokens([*opening, *messages])
    tokens = tokens or text_model.decoder.constants("get_bos_id")
    text_model.require_fits(tokens, "prompt")
    return Generation(text_model, tokens, settings.with_defaults(text_model.tokenizer.files))
