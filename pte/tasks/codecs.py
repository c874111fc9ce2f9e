"""The three kinds of tokenizer file, each through its own library."""

import base64
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from pte.tasks.extras import import_extra

# A line of a tiktoken file: a token's bytes in base 64, and its rank.
_RANK_LINE = re.compile(rb"[A-Za-z0-9+/]+=* \d+\r?\n")
# Such a file says neither how text is split nor which tokens are special. These are Llama 3's.
_WORDS = "|".join(
    [
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
        r"[^\r\n\p{L}\p{N}]?\p{L}+",
        r"\p{N}{1,3}",
        r" ?[^\s\p{L}\p{N}]+[\r\n]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)
_AFTER_THE_RANKS = {
    "<|begin_of_text|>": 0,
    "<|end_of_text|>": 1,
    "<|start_header_id|>": 6,
    "<|end_header_id|>": 7,
    "<|eom_id|>": 8,
    "<|eot_id|>": 9,
    "<|python_tag|>": 10,
}


class Codec(ABC):
    """`defaults` has the `bos_token` and `eos_token` that the file implies."""

    defaults: Mapping[str, str] = {}

    @abstractmethod
    def encode(self, text: str, add_special_tokens: bool) -> list[int]: ...

    @abstractmethod
    def decode(self, tokens: Sequence[int]) -> str:
        """Special and unknown tokens add no text."""

    @abstractmethod
    def token_of(self, name: str) -> int | None: ...

    @abstractmethod
    def name_of(self, token: int) -> str:
        """Of a special token."""


def codec_for(definition: bytes, name: str, config: Mapping[str, Any]) -> Codec:
    """Raises `ValueError` with what the file is not. `config` is the tokenizer's configuration."""
    if name.endswith(".json") or definition.lstrip()[:1] == b"{":
        return HuggingFace(definition)
    return (Tiktoken if _RANK_LINE.match(definition) else SentencePiece)(definition, config)


class HuggingFace(Codec):
    """Without truncation or padding, which would change the prompt unseen. Versions 0 and 1 differ."""

    def __init__(self, definition: bytes) -> None:
        library = import_extra("tokenizers")
        try:
            if library.__version__.startswith("0."):
                self._codec = library.Tokenizer.from_buffer(definition)
                self._codec.no_truncation()
                self._codec.no_padding()
            else:
                codec = library.Tokenizer.from_str(definition.decode())
                codec.truncation = codec.padding = None
                self._codec = codec.compile()
        except ValueError as error:
            raise ValueError(f"is not a Hugging Face tokenizer.json: {error}") from error

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        return list(self._codec.encode(text, add_special_tokens=add_special_tokens).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._codec.decode(tokens, skip_special_tokens=True))

    def token_of(self, name: str) -> int | None:
        token: int | None = self._codec.token_to_id(name)
        return token

    def name_of(self, token: int) -> str:
        return self._codec.id_to_token(token) or ""


class _BareVocabulary(Codec):
    """A file that knows only ordinary text. The configuration adds tokens, and says which go around a prompt."""

    def __init__(self, specials: Mapping[str, int], config: Mapping[str, Any]) -> None:
        try:
            added = {int(token): entry for token, entry in config.get("added_tokens_decoder", {}).items()}
            self._tokens = {text: token for text, token in specials.items() if token not in added}
            self._tokens |= {entry["content"]: token for token, entry in added.items() if entry["content"]}
            self._shown = {token: entry["content"] for token, entry in added.items() if not entry.get("special")}
            self._pattern = re.compile(f"({'|'.join(map(re.escape, sorted(self._tokens, key=len, reverse=True)))})")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError("has a tokenizer_config.json whose added_tokens_decoder is damaged") from error
        self._names = {token: name for name, token in self._tokens.items()}
        bos, eos = (self._tokens.get(self.defaults.get(key, "")) for key in ("bos_token", "eos_token"))
        self._before = [bos] if bos is not None and config.get("add_bos_token", True) else []
        # A vocabulary with no token to begin a text, such as T5's, ends each with one.
        self._after = [eos] if eos is not None and config.get("add_eos_token", bos is None) else []

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        tokens: list[int] = []
        for part in filter(None, self._pattern.split(text) if self._tokens else [text]):
            tokens += [self._tokens[part]] if part in self._tokens else self._encode_ordinary(part)
        return [*self._before, *tokens, *self._after] if add_special_tokens else tokens

    def token_of(self, name: str) -> int | None:
        return self._tokens.get(name)

    def name_of(self, token: int) -> str:
        return self._names.get(token, "")

    @abstractmethod
    def _encode_ordinary(self, text: str) -> list[int]: ...


class SentencePiece(_BareVocabulary):
    def __init__(self, definition: bytes, config: Mapping[str, Any]) -> None:
        model = self._model = import_extra("sentencepiece").SentencePieceProcessor()
        try:
            model.load_from_serialized_proto(definition)
        except (RuntimeError, ValueError) as error:
            raise ValueError("is not a Hugging Face, SentencePiece or tiktoken tokenizer") from error
        ends = {"bos_token": model.bos_id(), "eos_token": model.eos_id()}
        self.defaults = {key: model.id_to_piece(token) for key, token in ends.items() if token >= 0}
        super().__init__({model.id_to_piece(t): t for t in range(len(model)) if model.is_control(t)}, config)

    def decode(self, tokens: Sequence[int]) -> str:
        model = self._model
        shown = (token for token in tokens if token in self._shown or (token < len(model) and token not in self._names))
        return str(model.decode_pieces([self._shown.get(token) or model.id_to_piece(token) for token in shown]))

    def _encode_ordinary(self, text: str) -> list[int]:
        return list(self._model.encode(text))


class Tiktoken(_BareVocabulary):
    def __init__(self, definition: bytes, config: Mapping[str, Any]) -> None:
        try:
            lines = map(bytes.split, filter(None, definition.splitlines()))
            ranks = {base64.b64decode(token, validate=True): int(rank) for token, rank in lines}
        except ValueError as error:
            raise ValueError(f"is a damaged tiktoken file: {error}") from error
        # The library panics on a byte that it has no token for.
        if set(ranks.values()) != set(range(len(ranks))) or not all(bytes([byte]) in ranks for byte in range(256)):
            raise ValueError("is a damaged tiktoken file: a rank or a single byte is missing")
        self._encoding = import_extra("tiktoken").Encoding("", pat_str=_WORDS, mergeable_ranks=ranks, special_tokens={})
        self._pieces = {rank: piece for piece, rank in ranks.items()}
        self.defaults = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>"}
        super().__init__({text: len(ranks) + offset for text, offset in _AFTER_THE_RANKS.items()}, config)
        self._pieces |= {token: text.encode(errors="replace") for token, text in self._shown.items()}

    def decode(self, tokens: Sequence[int]) -> str:
        return b"".join(self._pieces.get(token, b"") for token in tokens).decode(errors="replace")

    def _encode_ordinary(self, text: str) -> list[int]:
        return list(self._encoding.encode_ordinary(text))
