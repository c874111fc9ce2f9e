"""The files that Hugging Face keeps beside a model: its tokenizer and its configurations."""

import json
import os
from pathlib import Path
from typing import Any

from pte.core.errors import AccessFailed, InvalidArgument

TOKENIZERS = ("tokenizer.json", "tokenizer.model", "spiece.model")
TOKENIZER_CONFIG, CHAT_TEMPLATE = "tokenizer_config.json", "chat_template.jinja"
GENERATION_CONFIG, PREPROCESSOR_CONFIG = "generation_config.json", "preprocessor_config.json"
_COMPANIONS = (TOKENIZER_CONFIG, CHAT_TEMPLATE, GENERATION_CONFIG, PREPROCESSOR_CONFIG)


class ModelFiles:
    """`tokenizer` is a file, a folder, or None for the model's folder. `model` is None if that has no path."""

    def __init__(self, model: str | None, tokenizer: Any) -> None:
        self.tokenizer: Path | None = None
        self._place: tuple[Path, str] | None = None
        self._configs: dict[str, dict[str, Any]] = {}
        prefix = f"{Path(model).stem}-" if model else ""
        if tokenizer is None and model:
            tokenizer = Path(model).parent
        if isinstance(tokenizer, str | os.PathLike):
            path = self.tokenizer = (
                _tokenizer_in(Path(tokenizer), prefix) if os.path.isdir(tokenizer) else Path(tokenizer)
            )
            ending = next(filter(path.name.endswith, TOKENIZERS), "")
            self._place = _place(path.parent, path.name.removesuffix(ending))
        elif model:
            self._place = _place(Path(model).parent, prefix)

    def find(self, name: str) -> Path | None:
        """Beside the tokenizer, or beside the model if the tokenizer has no path."""
        path = self._place and self._place[0] / (self._place[1] + name)
        return path if path and os.path.isfile(path) else None

    def config(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        if name not in self._configs:
            self._configs[name] = _read_config(path) if (path := self.find(name)) else {}
        return self._configs[name]

    def integers(self, name: str, key: str) -> list[int]:
        """A setting that is absent, a whole number, or a list of them."""
        value = self.config(name).get(key)
        values = value if isinstance(value, list) else [] if value is None else [value]
        if not all(type(item) is int for item in values):
            raise InvalidArgument(f"{key} in {self.find(name)} must be whole numbers")
        return values


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise AccessFailed(f"cannot read {path}: {error.strerror}") from error


def _read_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(read(path))
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{path} is not JSON: {error}") from error
    if not isinstance(config, dict):
        raise InvalidArgument(f"{path} does not hold a JSON object")
    return config


def _tokenizer_in(folder: Path, model_prefix: str) -> Path:
    candidates = (folder / (prefix + name) for prefix in (model_prefix, "") for name in TOKENIZERS)
    if path := next(filter(os.path.isfile, candidates), None):
        return path
    raise AccessFailed(f"{folder} has no tokenizer.json or tokenizer.model; copy the model's there, or name its path")


def _place(folder: Path, prefix: str) -> tuple[Path, str]:
    """If any file has the prefix, those without it are some other model's."""
    return folder, prefix if any(os.path.isfile(folder / (prefix + name)) for name in _COMPANIONS) else ""
