"""Building the stand-in for MPSGraph: real classes in GNU's Objective-C runtime, whose methods are NumPy's work."""

import ctypes
import importlib
import platform
import shutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent


def obstacle():
    """Why it cannot be built here, or None."""
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        return "the MPSGraph stand-in needs Linux on x86-64 or AArch64"
    if not shutil.which("gcc"):
        return "the MPSGraph stand-in needs gcc"
    found = subprocess.run(["gcc", "-print-file-name=libobjc.so"], capture_output=True, text=True).stdout.strip()
    return None if Path(found).is_absolute() else "the MPSGraph stand-in needs GNU's Objective-C runtime (libobjc-dev)"


def build(folder):
    library = Path(folder) / "libmpsgraph_standin.so"
    names = [f'-DFOLDER="{FOLDER.resolve().parents[3]}"', f'-DLIBRARY="{library}"']
    flags = ["-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["gcc", *flags, *names, FOLDER / "shim.c", "-lobjc", "-o", library], check=True)
    return library


def start(library):
    """The library calls this when it is first used."""
    for part in ("system", "graph", "operations", "images"):
        importlib.import_module(f"{__package__}.{part}")
    importlib.import_module(f"{__package__}.runtime").register(ctypes.CDLL(library))
