"""How a text is generated: the caller's choices, with defaults from the model's generation_config.json."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from pte.core.errors import InvalidArgument
from pte.tasks.model_files import GENERATION_CONFIG, ModelFiles

_OF_DRAWS = ("temperature", "top_k", "top_p", "min_p")
_CONFIG_KEYS = {"max_tokens": "max_new_tokens", "stop": "stop_strings", "repetition_penalty": "repetition_penalty"}


@dataclass(frozen=True)
class Settings:
    """None is not chosen. docs/language-models.md explains each."""

    max_tokens: int | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None
    repetition_penalty: float | None = None
    stop: str | Sequence[str] | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        _require(self.max_tokens, Integral, 1, math.inf, "max_tokens must be a whole number of at least 1")
        _require(self.temperature, Real, 0, math.inf, "the temperature must be a finite number of at least 0")
        _require(self.top_k, Integral, 0, math.inf, "top-k must be a whole number of at least 0")
        _require(self.top_p, Real, math.ulp(0), 1, "top-p must be above 0 and at most 1")
        _require(self.min_p, Real, 0, 1, "min-p must be from 0 to 1")
        _require(self.repetition_penalty, Real, math.ulp(0), math.inf, "the repetition penalty must be above 0")
        _require(self.seed, Integral, -math.inf, math.inf, "the seed must be an integer")
        if not isinstance(self.stop, Sequence | None) or not all(isinstance(s, str) and s for s in self.stop_strings):
            raise InvalidArgument(f"stop must be a string that is not empty, or a list of them, got {self.stop!r}")

    @property
    def draws(self) -> bool:
        """Whether any choice asks for sampling."""
        return any(getattr(self, name) is not None for name in _OF_DRAWS)

    @property
    def stop_strings(self) -> Sequence[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop or ()

    def over(self, defaults: Settings) -> Settings:
        return replace(defaults, **{name: value for name, value in vars(self).items() if value is not None})

    def with_defaults(self, files: ModelFiles) -> Settings:
        """As in `transformers`, the configuration's way of sampling counts only if there is sampling."""
        config = files.config(GENERATION_CONFIG)
        defaults = {name: config.get(key) for name, key in _CONFIG_KEYS.items()}
        if self.draws or config.get("do_sample"):
            defaults |= {"temperature": 1.0} | {
                name: config[name] for name in _OF_DRAWS if config.get(name) is not None
            }
        try:
            return self.over(Settings(**defaults))
        except InvalidArgument as error:
            raise error.within(str(files.find(GENERATION_CONFIG))) from None


def _require(value: Any, kind: type, least: float, most: float, rule: str) -> None:
    if value is None:
        return
    number: Any = value if isinstance(value, kind) else math.nan
    if not least <= number <= most or number == math.inf:
        raise InvalidArgument(f"{rule}, got {value!r}")
