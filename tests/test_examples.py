"""The examples, run as a user runs them."""

import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient

import pte

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


@pytest.fixture
def samples():
    with np.load(EXAMPLES / "digits.npz") as arrays:
        return dict(arrays)


def test_the_classifier_gives_pytorchs_probabilities(samples):
    model = pte.load(EXAMPLES / "digits.pte")
    probabilities = np.concatenate([model(image[None])[0] for image in samples["images"]])
    np.testing.assert_allclose(probabilities, samples["probabilities"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("arguments", "digit"), [((), 7), (("4",), 4)])
def test_classify_digits_draws_the_image_and_reads_it(run, arguments, digit):
    *drawing, answer = run("classify_digits.py", *arguments)
    assert [len(row) for row in drawing] == [16] * 8
    assert answer.startswith(f"The model reads {digit} (")


def test_fixed_memory_gives_pytorchs_answers(run, samples):
    assert run("fixed_memory.py")[-1].endswith(str(samples["probabilities"].argmax(1).tolist()))


def test_the_service_answers_requests_from_several_threads(samples):
    app = runpy.run_path(str(EXAMPLES / "serve_digits.py"))["app"]
    with TestClient(app) as client, ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda image: client.post("/digit", json={"pixels": image[0].tolist()}), samples["images"])
        assert [reply.json()["digit"] for reply in replies] == samples["probabilities"].argmax(1).tolist()
        assert client.post("/digit", json={"pixels": [[0.0] * 8] * 7}).status_code == 422
