"""What each system says of a fork that came before `pte` was imported, on imitations of those systems."""

import ctypes
import os
import struct
import sys
from types import SimpleNamespace

import pytest

from pte.accel.delegation import forking


@pytest.fixture(autouse=True)
def uncached(monkeypatch):
    monkeypatch.setattr(forking, "_was_forked_before_import", forking._was_forked_before_import.__wrapped__)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no /proc, whose links this imitates")
@pytest.mark.parametrize(
    ("program", "flags", "is_forked"),
    [("python3", 0x400040, True), ("python3", 0x400000, False), ("app_process64", 0x400140, False)],
    ids=["forked", "executed", "an Android application"],
)
def test_linux(monkeypatch, tmp_path, program, flags, is_forked):
    (tmp_path / "stat").write_text(f"71 (a) b 64) R 64 64 64 64 64 {flags} 64 0\n")
    (tmp_path / "exe").symlink_to(f"/system/bin/{program}")
    monkeypatch.setattr(forking, "_PROCESS", tmp_path)
    monkeypatch.setattr(sys, "platform", "linux")
    assert forking.is_forked() is is_forked


def test_a_system_that_does_not_say(monkeypatch, tmp_path):
    monkeypatch.setattr(forking, "_PROCESS", tmp_path)
    monkeypatch.setattr(sys, "platform", "ios")
    assert not forking.is_forked()


@pytest.mark.parametrize(("flags", "filled", "is_forked"), [(0x10, 136, True), (0x4010, 136, False), (0, 0, False)])
def test_macos(monkeypatch, flags, filled, is_forked):
    def proc_pidinfo(process, flavor, argument, buffer, size):
        assert (process, flavor, size, ctypes.sizeof(buffer)) == (os.getpid(), 3, 136, 136)
        struct.pack_into("I", buffer, 0, flags)
        return filled

    monkeypatch.setattr(ctypes, "CDLL", lambda path: SimpleNamespace(proc_pidinfo=proc_pidinfo))
    monkeypatch.setattr(sys, "platform", "darwin")
    assert forking.is_forked() is is_forked
