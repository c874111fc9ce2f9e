"""Choosing the next token from logits."""

import math
import random
from collections.abc import Sequence

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidState
from pte.tasks.settings import Settings

# A running sum is serial, and so slow: draw a block by its total, then a token within the block.
_BLOCK = 512
# exp() of anything less is subnormal in float32, which is slow. A weight this small is never drawn.
_LEAST_EXPONENT = -80.0
# Keeps the reciprocal finite in float32.
_LEAST_TEMPERATURE = 1e-30


class Sampler:
    """The cuts apply in the order of `transformers`: top-k, top-p, min-p."""

    def __init__(self, settings: Settings) -> None:
        self._temperature = float(settings.draws if settings.temperature is None else settings.temperature)
        self._top_k, self._top_p, self._min_p = settings.top_k or 0, float(settings.top_p or 1), settings.min_p or 0
        self._penalty = float(settings.repetition_penalty or 1)
        self._random = random.Random(None if settings.seed is None else int(settings.seed))

    def choose(self, logits: Array, text: Sequence[int] = ()) -> int:
        """The token to follow those of `text`."""
        logits = logits.astype(np.float32, copy=self._penalty != 1)
        if self._penalty != 1:
            repeated = np.array(text, np.intp)
            with np.errstate(all="ignore"):
                logits[repeated] *= np.where(logits[repeated] < 0, self._penalty, 1 / self._penalty)
        best = int(logits.argmax())  # The first NaN, if there is one.
        peak = float(logits[best])
        if not peak > -math.inf:
            raise InvalidState(f"the model's logits are {peak}, so there is no token to choose")
        if self._temperature < _LEAST_TEMPERATURE or peak == math.inf:
            return best
        with np.errstate(all="ignore"):
            weights = logits - np.float32(peak)
            weights *= np.float32(max(1 / self._temperature, _LEAST_TEMPERATURE))
        np.exp(np.maximum(weights, np.float32(_LEAST_EXPONENT), out=weights), out=weights)
        if 0 < self._top_k < len(logits):
            weights[logits < np.partition(logits, -self._top_k)[-self._top_k]] = 0
        mass = self._top_p * float(weights.sum()) if self._top_p < 1 else None
        if self._min_p:
            weights[weights < self._min_p] = 0
        return self._draw(weights) if mass is None else self._draw_from_nucleus(weights, mass)

    def _draw_from_nucleus(self, weights: Array, mass: float) -> int:
        """With no sort: a token is in the nucleus if the heavier ones fall short of `mass`, or else they hold it."""
        drawn = self._draw(weights)
        heavier = np.flatnonzero(weights > weights[drawn])
        rest = weights[heavier]
        return drawn if float(rest.sum()) < mass else int(heavier[self._draw_from_nucleus(rest, mass)])

    def _draw(self, weights: Array) -> int:
        start = _BLOCK * self._pick(np.add.reduceat(weights, np.arange(0, len(weights), _BLOCK)))
        return start + self._pick(weights[start : start + _BLOCK])

    def _pick(self, weights: Array) -> int:
        totals = weights.cumsum(dtype=np.float64)
        return int(totals.searchsorted(self._random.random() * totals[-1], "right"))
