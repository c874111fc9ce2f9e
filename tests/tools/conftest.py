"""Runs the command in this process, in a folder that holds a few small programs."""

from typing import NamedTuple

import numpy as np
import pytest

from pte.tools.main import main
from tests.backends import engine  # noqa: F401
from tests.builder import MethodBuilder, data_bytes, program_bytes
from tests.format.samples import WEIGHT, add_weight


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def assert_fails(self, start, words="", status=1):
        assert (self.status, self.out) == (status, "")
        assert self.err.startswith(f"{start}: ")
        assert self.err.count("\n") == 1
        assert words in self.err


@pytest.fixture
def command(capsys):
    return lambda *arguments: Result(main(list(arguments)), *capsys.readouterr())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """`add.pte` adds 0..5 to its input, as `external.pte` does with `weights.ptd`. `ones.npy` fits both."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "add.pte").write_bytes(program_bytes(add_weight()))
    b = MethodBuilder()
    x, weight = b.input("float32", (2, 3)), b.external("weight", "float32", (2, 3))
    b.output(b.call("aten::add.out", x, weight, 1, out=b.tensor("float32", (2, 3))))
    (tmp_path / "external.pte").write_bytes(program_bytes(b))
    (tmp_path / "weights.ptd").write_bytes(data_bytes({"weight": WEIGHT}))
    np.save(tmp_path / "ones.npy", np.ones((2, 3), np.float32))
    return tmp_path
