"""Choosing tokens."""

import numpy as np
import pytest

import pte
from pte.tasks.sampling import Sampler
from pte.tasks.settings import Settings

TOKENS = [700, 3, 1299, 512]
LOGITS = np.full(1300, -np.inf, np.float32)
LOGITS[TOKENS] = np.log([0.4, 0.3, 0.2, 0.1]) + 100


def sampler_with(**settings):
    return Sampler(Settings(**{"seed": 0} | settings))


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({}, [1, 0, 0, 0]),
        ({"temperature": 0, "top_p": 0.9}, [1, 0, 0, 0]),
        ({"temperature": 1e-45}, [1, 0, 0, 0]),
        ({"temperature": 1}, [4, 3, 2, 1]),
        ({"temperature": 0.5}, [16, 9, 4, 1]),
        ({"temperature": 1e300}, [1, 1, 1, 1]),
        ({"top_p": 1e-9}, [1, 0, 0, 0]),
        ({"top_p": 0.5}, [4, 3, 0, 0]),
        ({"top_p": 0.75}, [4, 3, 2, 0]),
        ({"temperature": 0.5, "top_p": 0.75}, [16, 9, 0, 0]),
        ({"top_k": 3}, [4, 3, 2, 0]),
        ({"top_k": 0}, [4, 3, 2, 1]),
        ({"top_k": 10**6}, [4, 3, 2, 1]),
        ({"top_k": 2, "top_p": 0.5}, [1, 0, 0, 0]),
        ({"min_p": 0.6}, [4, 3, 0, 0]),
        ({"min_p": 1}, [1, 0, 0, 0]),
        ({"min_p": 0.6, "top_p": 0.5}, [4, 3, 0, 0]),
        ({"min_p": 0.6, "temperature": 0.5}, [1, 0, 0, 0]),
    ],
)
def test_tokens_are_drawn_in_proportion(settings, weights):
    sampler, logits = sampler_with(**settings), LOGITS.copy()
    counts = np.bincount([sampler.choose(logits) for _ in range(3000)], minlength=len(logits))
    assert set(np.flatnonzero(counts)) == {token for token, weight in zip(TOKENS, weights) if weight}
    np.testing.assert_allclose(counts[TOKENS] / 3000, np.divide(weights, sum(weights)), atol=0.03)
    np.testing.assert_array_equal(logits, LOGITS)


def test_an_overflowed_logit_wins():
    assert sampler_with(temperature=1).choose(np.array([1, np.inf, 2], np.float16)) == 1


@pytest.mark.parametrize("logits", [[1, np.nan], [-np.inf, -np.inf]])
def test_logits_that_choose_nothing_are_an_error(logits):
    with pytest.raises(pte.InvalidState, match="no token to choose"):
        sampler_with().choose(np.array(logits, np.float32))


@pytest.mark.parametrize(
    ("logits", "penalty", "chosen"), [([4, 3], 1.3, 0), ([4, 3], 1.4, 1), ([-3, -4], 1.3, 0), ([-3, -4], 1.4, 1)]
)
def test_a_repeated_token_is_penalised_once(logits, penalty, chosen):
    given = np.array(logits, np.float32)
    assert sampler_with(repetition_penalty=penalty).choose(given, [0, 0, 0]) == chosen
    assert given.tolist() == logits


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("temperature", [-1, np.nan, np.inf, "1"]),
        ("top_p", [0, 1.5]),
        ("top_k", [-1, 0.5]),
        ("min_p", [-0.1, 1.5]),
        ("repetition_penalty", [0, np.inf]),
        ("stop", ["", [""], [1], 5]),
        ("seed", [0.5]),
    ],
)
def test_wrong_settings_are_refused(name, values):
    for value in values:
        with pytest.raises(pte.InvalidArgument, match="must be"):
            Settings(**{name: value})
