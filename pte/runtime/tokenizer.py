"""Between text and tokens: a Hugging Face tokenizer, the files beside it, and decoding as tokens arrive."""

import importlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from pte.core.errors import AccessFailed, InvalidArgument, NotFound, NotSupported
from pte.core.record import cached_property

_TOKENIZER, _CONFIG, _TEMPLATE = "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"


def import_extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.partition(".")[0]
        raise NotSupported(f"generating text needs {package}; run `pip install -e '.[llm]'`") from error


class Tokenizer:
    """From a tokenizer.json, its folder, or a `tokenizers.Tokenizer`, which has no files beside it."""

    def __init__(self, source: Any) -> None:
        library = import_extra("tokenizers")
        self._path: Path | None = None
        if isinstance(source, library.Tokenizer):
            definition = source.to_str().encode()
        elif isinstance(source, str | os.PathLike):
            self._path = Path(source, _TOKENIZER) if os.path.isdir(source) else Path(source)
            definition = _read(self._path)
        else:
            raise InvalidArgument(
                f"the tokenizer must be a path or a tokenizers.Tokenizer, got {type(source).__name__}"
            )
        try:
            self._codec = _codec(library, definition)
        except ValueError as error:
            raise InvalidArgument(f"{self._path or 'this'} is not a Hugging Face {_TOKENIZER}: {error}") from error

    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InvalidArgument(f"the prompt is not valid Unicode: it holds {text[error.start]!a}") from error
        return list(self._codec.encode(text, add_special_tokens=add_special_tokens).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._codec.decode(tokens, skip_special_tokens=True))

    def special_tokens(self) -> dict[str, str]:
        """The configuration's `bos_token`, `eos_token` and the like."""
        entries = {key: value for key, value in self._config.items() if key.endswith("_token")}
        texts = {key: value.get("content") if isinstance(value, dict) else value for key, value in entries.items()}
        return {key: text for key, text in texts.items() if isinstance(text, str)}

    def stop_tokens(self) -> frozenset[int]:
        token = self._codec.token_to_id(self.special_tokens().get("eos_token", ""))
        return frozenset(() if token is None else (token,))

    def chat_template(self) -> str:
        if self._path is None:
            raise NotFound("a chat needs the template that lies beside the tokenizer, so pass the tokenizer's path")
        if path := self._beside(_TEMPLATE):
            try:
                return _read(path).decode("utf-8-sig")
            except UnicodeDecodeError as error:
                raise InvalidArgument(f"{path} is not UTF-8 text") from error
        template = self._config.get("chat_template")
        if isinstance(template, list):
            named = (entry for entry in template if isinstance(entry, dict) and entry.get("name") == "default")
            template = next(named, {}).get("template")
        if not isinstance(template, str):
            raise NotFound(
                f"there is no chat template beside {self._path}; "
                f"copy the model's {_TEMPLATE}, or its {_CONFIG} with a chat_template, into that folder"
            )
        return template

    @cached_property
    def _config(self) -> dict[str, Any]:
        if not (path := self._beside(_CONFIG)):
            return {}
        try:
            config = json.loads(_read(path))
        except (ValueError, RecursionError) as error:
            raise InvalidArgument(f"{path} is not JSON: {error}") from error
        if not isinstance(config, dict):
            raise InvalidArgument(f"{path} does not hold a JSON object")
        return config

    def _beside(self, name: str) -> Path | None:
        """If any file has the tokenizer's prefix, those without it are some other model's."""
        if self._path is None:
            return None
        folder, prefix = self._path.parent, self._path.name.removesuffix(_TOKENIZER)
        if not any(os.path.isfile(folder / (prefix + other)) for other in (_CONFIG, _TEMPLATE)):
            prefix = ""
        return folder / (prefix + name) if os.path.isfile(folder / (prefix + name)) else None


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


def _codec(library: ModuleType, definition: bytes) -> Any:
    """Without truncation or padding, which would change the prompt unseen. Versions 0 and 1 differ."""
    if library.__version__.startswith("0."):
        codec = library.Tokenizer.from_buffer(definition)
        codec.no_truncation()
        codec.no_padding()
        return codec
    codec = library.Tokenizer.from_str(definition.decode())
    codec.truncation = codec.padding = None
    return codec.compile()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise AccessFailed(f"cannot read {path}: {error.strerror}") from error
