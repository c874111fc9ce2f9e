"""Opening an accelerator, once it has passed its self-test in a child process."""

import importlib
import os
import re
import subprocess
import sys
from functools import cache

from pte.accel.delegation.device import Device
from pte.accel.delegation.libraries import absence, library_path
from pte.core.errors import NotSupported

PASSED, NO_ACCELERATOR = "passed", "there is no accelerator, only a reference device on the CPU"
_NO_CHILD = "its self-test needs a child process, which cannot be started here"
_SELF_TEST_SECONDS = 60
# Such as python3.13t, python3.11-dbg, pythonw.exe, and Red Hat's platform-python3.6.
_PYTHON = re.compile(r"(platform-)?(python|pypy)[\d.]*[a-z]{0,2}(-dbg)?(\.exe)?", re.IGNORECASE)
_CHILD = "import sys; sys.path[:] = sys.argv[2:]; from pte.accel.delegation.selftest import main; main(sys.argv[1])"


def distrust(name: str, named: bool) -> str | None:
    """Why the accelerator is not to be used. A user who names it needs no real one, and no child process."""
    if missing := absence(name):
        return missing
    verdict = _verdict(name, library_path(name))
    return None if verdict == PASSED or (named and verdict in (NO_ACCELERATOR, _NO_CHILD)) else verdict


def trusted_device(name: str, named: bool) -> Device:
    if reason := distrust(name, named):
        raise NotSupported(reason)
    return open_device(name)


def open_device(name: str) -> Device:
    device: Device = importlib.import_module(f"pte.accel.{name}.device").open_device()
    return device


def _executable_is_python() -> bool:
    """In a frozen application, or one that embeds Python, it is the application. Starting that to ask is not safe."""
    name = os.path.basename(os.path.realpath(sys.executable)) if sys.executable else ""
    return bool(_PYTHON.fullmatch(name)) and not getattr(sys, "frozen", False)


@cache
def _verdict(name: str, path: str | None) -> str:
    """Once for each library in a process."""
    if not _executable_is_python():
        return _NO_CHILD
    try:
        child = subprocess.run(
            [sys.executable, "-c", _CHILD, name, *map(str, sys.path)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SELF_TEST_SECONDS,
        )
    except OSError:
        return _NO_CHILD
    except subprocess.TimeoutExpired:
        return f"its self-test did not finish in {_SELF_TEST_SECONDS} seconds"
    if child.returncode or not child.stdout.strip():
        ending = f"signal {-child.returncode}" if child.returncode < 0 else f"status {child.returncode}"
        return ": ".join([f"its self-test ended with {ending}", *child.stderr.strip().splitlines()[-1:]])
    return child.stdout.strip().splitlines()[-1]
