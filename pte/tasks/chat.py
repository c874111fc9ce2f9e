"""A conversation, whose cache carries over from turn to turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pte.core.errors import InvalidArgument, InvalidState
from pte.format.loaders import Source
from pte.runtime.module import Module
from pte.tasks.encoder_decoder import EncoderDecoder
from pte.tasks.generation import Generation, TextModel
from pte.tasks.settings import Settings
from pte.tasks.template import ChatTemplate, system_messages


class Chat:
    """`messages` is the conversation so far, and may be edited. The settings are those of `generate`."""

    def __init__(
        self, model: Module | Source, tokenizer: Any = None, system: str | None = None, **settings: Any
    ) -> None:
        self._system, self._settings = system, Settings(**settings)
        self.reset()
        self._model = TextModel(model, tokenizer)
        if isinstance(self._model.decoder, EncoderDecoder):
            raise InvalidArgument("an encoder-decoder holds no conversation; give it one prompt at a time")
        self._template = ChatTemplate(self._model.tokenizer)

    @property
    def context_length(self) -> int:
        """The most tokens of the whole conversation."""
        return self._model.decoder.context_length

    def send(self, message: str, **settings: Any) -> Generation:
        """The reply is generated as it is read, and `messages` has as much of it as was. A refusal changes nothing."""
        if not isinstance(message, str):
            raise InvalidArgument(f"a message must be a string, got {type(message).__name__}")
        chosen = Settings(**settings).over(self._settings).with_defaults(self._model.tokenizer.files)
        question, answer = {"role": "user", "content": message}, {"role": "assistant", "content": ""}
        tokens = self._template.tokens([*self.messages, question])
        self._model.require_fits(tokens, "conversation")
        reply = _Reply(self._model, tokens, chosen, answer, lambda: self._open_answer is answer)
        self._open_answer: object = answer
        self.messages += question, answer
        return reply

    def reset(self) -> None:
        """Begin again, with the same system message."""
        self.messages, self._open_answer = system_messages(self._system), None


class _Reply(Generation):
    """If something else uses the model meanwhile, the conversation is read again."""

    def __init__(
        self,
        model: TextModel,
        prompt: list[int],
        settings: Settings,
        answer: dict[str, str],
        is_open: Callable[[], bool],
    ) -> None:
        super().__init__(model, prompt, settings)
        self._answer, self._is_open = answer, is_open

    def __next__(self) -> str:
        try:
            return super().__next__()
        finally:
            self._answer["content"] = self.text

    def _require_turn(self) -> None:
        if not self._is_open():
            raise InvalidState("the chat has gone on since this reply began, so it cannot be continued")
