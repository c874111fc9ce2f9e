"""Builds the stand-in for NNAPI's library, and reads its counters."""

import ctypes
import subprocess
from collections import Counter
from pathlib import Path

from pte.accel.nnapi import Operation

SOURCES = sorted((Path(__file__).parent / "stand_in").glob("*.c"))


def build(path, without=()):
    """`without` names functions that the library is not to have, as on an older Android."""
    renames = [f"-D{name}=absent_{name}" for name in without]
    options = ["-std=gnu11", "-O0" if without else "-O1", "-Wall", "-Wextra", "-shared", "-fPIC", *renames]
    subprocess.run(["cc", *options, *SOURCES, "-o", path, "-lm"], check=True)
    return StandIn(path)


class StandIn:
    def __init__(self, path):
        self.path, self.library = str(path), ctypes.CDLL(str(path))

    @property
    def live_objects(self):
        return self.library.stand_in_live_objects()

    def take_violations(self):
        return self.library.stand_in_take_violations()

    def take_runs(self):
        """How often each operation has run since the last call, by name."""
        return +Counter({operation.name: self.library.stand_in_take_runs(operation) for operation in Operation})
