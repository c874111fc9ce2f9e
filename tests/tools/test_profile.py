"""`pte profile`, and the line that shows progress."""

import io
import json
import sys
import time

import pytest

from pte.tools import progress
from tests.builder import program_bytes
from tests.runtime.test_tracing import layer


@pytest.fixture(autouse=True)
def program(folder):
    (folder / "layer.pte").write_bytes(program_bytes(layer()))


@pytest.mark.parametrize("backend", ["auto", "reference"])
def test_steps_have_their_shapes_and_work(command, folder, backend):
    arguments = ("layer.pte", "--shape", "3,6", "--runs", "4", "--backend", backend)
    report = json.loads(command("profile", *arguments, "--json", "--trace", "trace.json").out)
    first = report["steps"][0]
    assert (first["input_shapes"], first["multiply_adds"]) == ([[3, 6], first["input_shapes"][1]], 3 * 6 * 5)
    assert sum(row["ms"] for row in report["operators"]) == pytest.approx(report["total_ms"])
    assert len(json.loads((folder / "trace.json").read_text())["traceEvents"]) == 4 * len(report["steps"])
    text = command("profile", *arguments).out
    assert "GFLOP/s" in text
    assert "3x5 -> 3x5" in text


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_sees_long_work_and_is_left_clean(monkeypatch):
    monkeypatch.setattr(progress, "_INTERVAL_SECONDS", 0.001)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with progress.progress("loading"):
        while not terminal.getvalue():
            time.sleep(0.001)
    *_, shown, erased, end = terminal.getvalue().split("\r")
    assert (shown[:10], erased, end) == ("loading...", " " * len(shown), "")


def test_a_pipe_sees_no_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_INTERVAL_SECONDS", 0.001)
    with progress.progress("loading"):
        time.sleep(0.05)
    assert capsys.readouterr() == ("", "")
