"""Between text and tokens, and decoding as tokens arrive."""

from collections.abc import Sequence
from typing import Any

from pte.core.errors import InvalidArgument
from pte.tasks.codecs import HuggingFace, codec_for
from pte.tasks.extras import import_extra
from pte.tasks.model_files import TOKENIZER_CONFIG, ModelFiles, read


class Tokenizer:
    """From a file, its folder, a `tokenizers.Tokenizer`, or with None the folder of the model at `model_path`."""

    def __init__(self, source: Any, model_path: str | None) -> None:
        self.files = ModelFiles(model_path, source)
        self.config, path = self.files.config(TOKENIZER_CONFIG), self.files.tokenizer
        if source is None and path is None:
            raise InvalidArgument(
                "the model was not loaded from a folder, so the tokenizer must be a path or an object"
            )
        if path is None and not isinstance(source, import_extra("tokenizers").Tokenizer):
            raise InvalidArgument(
                f"the tokenizer must be a path or a tokenizers.Tokenizer, got {type(source).__name__}"
            )
        definition = read(path) if path else source.to_str().encode()
        try:
            self._codec = codec_for(definition, path.name, self.config) if path else HuggingFace(definition)
        except ValueError as error:
            raise InvalidArgument(f"{path or 'this'} {error}") from error
        self.decode, self.token_of, self.name_of = self._codec.decode, self._codec.token_of, self._codec.name_of

    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InvalidArgument(f"the prompt is not valid Unicode: it holds {text[error.start]!a}") from error
        return self._codec.encode(text, add_special_tokens)

    def special_tokens(self) -> dict[str, str]:
        """The `bos_token`, the `eos_token` and the like."""
        entries = {key: value for key, value in self.config.items() if key.endswith("_token")}
        texts = {key: value.get("content") if isinstance(value, dict) else value for key, value in entries.items()}
        return {**self._codec.defaults, **{key: text for key, text in texts.items() if isinstance(text, str)}}

    def stop_tokens(self) -> frozenset[int]:
        token = self.token_of(self.special_tokens().get("eos_token", ""))
        return frozenset(() if token is None else (token,))


class TextStream:
    """The text that each new token adds. A token is decoded after those before it, which decide its leading space."""

    def __init__(self, tokenizer: Tokenizer, prompt: Sequence[int]) -> None:
        self._decode = tokenizer.decode
        self._before = list(prompt)
        self._pending: list[int] = []

    def push(self, token: int) -> str:
        """Empty while the tokens end inside a character."""
        self._pending.append(token)
        piece = self.pending()
        if not piece or piece.endswith("\N{REPLACEMENT CHARACTER}"):
            return ""
        self._before, self._pending = self._pending, []
        return piece

    def pending(self) -> str:
        before, whole = self._decode(self._before), self._decode(self._before + self._pending)
        # Some decoders spoil a whole run of bytes, the earlier ones too, for one that is invalid.
        return whole[len(before) :] if whole.startswith(before) else self._decode(self._pending)


class StopStrings:
    """Text up to the first stop string. An ending that may be the start of one is held back."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops, self._held = stops, ""
        self.is_found = False

    def push(self, piece: str, is_last: bool) -> str:
        text = self._held + piece
        if starts := [text.index(stop) for stop in self._stops if stop in text]:
            self.is_found = True
            return text[: min(starts)]
        may_stop = (at for at in range(len(text)) if any(stop.startswith(text[at:]) for stop in self._stops))
        end = len(text) if is_last else next(may_stop, len(text))
        self._held = text[end:]
        return text[:end]
