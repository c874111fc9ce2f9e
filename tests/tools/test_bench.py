"""`pte bench`, on a clock that the tests drive."""

import itertools
import json

import pytest

from pte.tools.bench import Latency


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Each reading is an eighth of a second after the last."""
    clock = itertools.count(0, 0.125).__next__
    for module in ("bench", "repeating"):
        monkeypatch.setattr(f"pte.tools.{module}.perf_counter", clock)


def test_latency_is_the_median_the_least_and_the_ninth_decile():
    assert Latency.of([*range(20, 0, -1)]) == Latency(median=10.5, min=1, p90=18)
    assert Latency.of([3.0]) == Latency(3.0, 3.0, 3.0)


def test_json_has_the_times_and_the_memory(command):
    result = command("bench", "add.pte", "--runs", "3", "--threads", "1", "--backend", "reference", "--json")
    found = json.loads(result.out)
    assert (found["runs"], found["threads"], found["steps"]) == (3, 1, {"reference": 1})
    assert (found["load_ms"], found["latency_ms"]) == (125, {"median": 125, "min": 125, "p90": 125})
    assert found["memory_bytes"]["planned"] == [64]
    assert found["peak_rss_bytes"] is None or found["peak_rss_bytes"] > 10**6


def test_by_default_it_runs_until_the_time_is_up(command):
    result = command("bench", "external.pte", "ones.npy", "--data", "weights.ptd")
    assert result.status == 0
    assert "median 125.000 ms, min 125.000 ms, p90 125.000 ms (9 runs)" in result.out
