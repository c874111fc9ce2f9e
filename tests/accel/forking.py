"""Running a check in a child of `fork`, and a program that forks before it imports what loads a driver."""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from tests.runtime.lines import passes_in_a_child

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")

_LOAD_AFTER_A_FORK = """
import os, sys
backend, library, imported, path = sys.argv[1:]
__import__(imported)
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))

def refuse_the_driver(event, args):
    assert event != "subprocess.Popen" and (event, args) != ("ctypes.dlopen", (library,)), (event, args)

sys.addaudithook(refuse_the_driver)
import pte
assert backend not in pte.available_backends()
assert backend not in {step.backend for step in pte.load(path).explain()}
try:
    pte.load(path, backend=backend)
except pte.NotSupported as error:
    print(error)
"""


def in_a_child(check):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of a fork beside threads.
        assert passes_in_a_child(check)


def error_of_a_load_after_a_fork(backend, library, imported):
    """Fails if the child loads the library, or starts a self-test."""
    model = Path(__file__).parents[1] / "data" / "programs" / "cnn.pte"
    command = [sys.executable, "-c", _LOAD_AFTER_A_FORK, backend, str(library), imported, model]
    process = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert process.returncode == 0, process.stderr
    return process.stdout
