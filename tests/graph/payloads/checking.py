"""Running a program with payloads on both paths, and making sure that the graph is one of them."""

from pathlib import Path

import numpy as np

import pte
from pte.graph.payloads import BACKENDS

PAYLOADS = Path(__file__).parents[2] / "data" / "payloads"
DELEGATES = set(BACKENDS)


def loaded(source, backend, **options):
    model = pte.load(source, backend=backend, **options)
    if backend != "reference":
        interpreted = [step.reason for step in model.explain("forward") if DELEGATES.intersection(step.operators)]
        assert not interpreted
    return model


def check(payload, inputs, expected, tolerance=1e-5):
    for backend in ("reference", "auto"):
        outputs = loaded(payload.program(), backend)(*inputs)
        assert [(got.dtype, got.shape) for got in outputs] == [(want.dtype, want.shape) for want in expected]
        for got, want in zip(outputs, expected):
            np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def normal(*sizes):
    return np.random.default_rng(sizes).standard_normal(sizes, np.float32)
