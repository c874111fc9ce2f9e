"""The engine on Windows: what is said of its absence, and its threads."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pte.kernels import native
from tests.kernels.native.test_pool import Layer


def test_without_the_engine_the_advice_names_clang(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setitem(sys.modules, "pte.kernels.native._engine", None)
    assert "llvm-mingw" in native._probe.__wrapped__().reason


def thread_count():
    snapshot_of_threads, kernel = 4, ctypes.WinDLL("kernel32")
    kernel.CreateToolhelp32Snapshot.restype = ctypes.c_void_p
    snapshot = ctypes.c_void_p(kernel.CreateToolhelp32Snapshot(snapshot_of_threads, 0))
    # A THREADENTRY32, which begins with its size and has the thread's process in its fourth word.
    entry, count = (ctypes.c_uint32 * 7)(28), 0
    has_entry = kernel.Thread32First(snapshot, entry)
    while has_entry:
        count += entry[3] == os.getpid()
        has_entry = kernel.Thread32Next(snapshot, entry)
    kernel.CloseHandle(snapshot)
    return count


def start_and_end_workers():
    layer = Layer(4)
    alone = thread_count()
    layer.check(calls=5)
    assert thread_count() == alone + 3
    layer.model.close()
    assert thread_count() == alone


@pytest.mark.skipif(sys.platform != "win32", reason="this asks Windows for its threads")
def test_workers_start_with_the_first_call_and_end_with_the_model(engine):
    """In a new process, where no other model holds the pool."""
    script = "from tests.platforms.test_windows import *; start_and_end_workers()"
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=True)
