"""Models and commands work without what only Linux or POSIX has, and without a writable disk."""

import importlib.util
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest

from tests.builder import MethodBuilder, program_bytes
from tests.cases import Call, write_case
from tests.language_models import EOS, byte_tokenizer, reciter
from tests.platforms.imitation import SYSTEMS
from tests.runtime.programs import floats
from tests.tasks.speech_models import RATE, beeps, plain, write_whisper

# Weights of 4 MiB, which is enough for huge pages, a trimmed heap and pages given back.
WIDTH = 1024


@pytest.mark.parametrize("system", SYSTEMS)
def test_models_and_commands_run_and_write_only_what_was_asked_for(system, tmp_path):
    x, first, second = floats(1, WIDTH), floats(WIDTH, WIDTH, seed=1) / 32, floats(WIDTH, 8, seed=2) / 32
    b = MethodBuilder()
    hidden = b.call("aten::mm.out", b.input("float32", x.shape), first, out=b.tensor("float32", x.shape))
    b.output(b.call("aten::mm.out", hidden, second, out=b.tensor("float32", (1, 8))))
    (tmp_path / "wide.pte").write_bytes(program_bytes(b))
    write_case(tmp_path / "wide.pte", [], [Call("forward", [x], [x @ first @ second])], rtol=1e-4, atol=1e-4)
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "reciter.pte").write_bytes(reciter(b"Hi", [*b" there", EOS]))
    byte_tokenizer().save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "speech").mkdir()
    write_whisper(tmp_path / "speech", plain("Heard"))
    with wave.open(str(tmp_path / "speech.wav"), "wb") as recording:
        recording.setparams((1, 2, RATE, 0, "NONE", ""))
        recording.writeframes((beeps(0, 2) * 2**15).astype("<i2").tobytes())

    arguments = [sys.executable, "-B", "-W", "error", "-m", "tests.platforms.imitation", system, tmp_path]
    child = subprocess.run(arguments, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)

    assert child.returncode == 0, child.stderr
    assert " there\n" in child.stdout
    assert ("Heard\n" in child.stdout) == bool(importlib.util.find_spec("soundfile"))
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), x @ first @ second, rtol=1e-4, atol=1e-4)
