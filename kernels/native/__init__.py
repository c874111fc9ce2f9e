"""The optional native engine: whether it is here, its instruction sets, and how many threads it should use."""

from __future__ import annotations

import importlib
import os
import sys
from functools import cache
from typing import Any

from pte.core.errors import InvalidArgument
from pte.core.record import record

# Each architecture's instruction sets, best last.
_LADDERS = (
    ("generic", "avx2", "avx512", "avx512vnni"),
    ("generic", "armv7"),
    ("generic", "neon", "neondot", "neoni8mm"),
    ("scalar",),
)
# Each instruction set, with those below it.
_LEVELS = {isa: ladder[: rung + 1] for ladder in _LADDERS for rung, isa in enumerate(ladder)}

_GROUPS, _OWN_GROUP = "/sys/fs/cgroup", "/proc/self/cgroup"


@record(frozen=True)
class Status:
    """`isas` has the instruction sets that this processor runs, best last. `isa` is the one in use.

    "scalar" runs anywhere, but is for other processors than those that have Python, so it is not among the `isas`.
    """

    available: bool
    reason: str = ""
    isa: str = ""
    isas: tuple[str, ...] = ()


def engine() -> Any:
    """The compiled module. `status` says whether there is one."""
    return importlib.import_module(f"{__name__}._engine")


def status() -> Status:
    """`PTE_ISA` lowers the instruction set, and never raises it. One of another architecture means generic."""
    found = _probe()
    wanted = os.environ.get("PTE_ISA")
    if not (wanted and found.available):
        return found
    if wanted not in _LEVELS:
        raise InvalidArgument(f"PTE_ISA must be one of {', '.join(_LEVELS)}; got {wanted!r}")
    if wanted == "scalar":
        return Status(True, "", wanted, found.isas)
    allowed = [isa for isa in found.isas if isa in _LEVELS[wanted]]
    return Status(True, "", allowed[-1], found.isas)


def default_threads() -> int:
    """The processors that this process may use, by its affinity mask and its control group's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([count, *filter(None, map(_quota, _control_groups()))])


@cache
def _probe() -> Status:
    try:
        isas = tuple(isa for isa in engine().instruction_sets() if isa != "scalar")
    except ModuleNotFoundError:
        compiler = "Clang for MinGW-w64 (such as llvm-mingw)" if sys.platform == "win32" else "a C compiler"
        return Status(False, f"it was not built for this copy of pte; run `pip install -e .` with {compiler} present")
    except ImportError as error:
        return Status(False, f"it does not load: {error}")
    return Status(True, "", isas[-1], isas)


def _control_groups() -> list[str]:
    """The folders of this process's groups and of those above them, under either version of control groups."""
    try:
        entries = [line.split(":", 2) for line in _text_of(_OWN_GROUP).splitlines() if line.count(":") >= 2]
    except OSError:
        entries = []
    # Version 2 has one tree and names no controller. Version 1 has a tree for "cpu", or for "cpu,cpuacct".
    paths = {"": "/", "cpu": "/"}
    for _, controllers, path in entries:
        if not controllers:
            paths[""] = path
        elif "cpu" in controllers.split(","):
            paths["cpu"] = paths[controllers] = path
    return [group for tree, path in paths.items() for group in _groups_down_to(os.path.join(_GROUPS, tree), path)]


def _groups_down_to(root: str, path: str) -> list[str]:
    """A container may be told the host's path, while its root is a group part of the way along it."""
    parts = [part for part in path.split("/") if part]
    while parts and not os.path.isdir(os.path.join(root, *parts)):
        del parts[0]
    return [os.path.join(root, *parts[:depth]) for depth in range(len(parts) + 1)]


def _text_of(path: str) -> str:
    """Without `pathlib`, whose import would add a twentieth to a small model's start."""
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def _quota(group: str) -> int | None:
    """Whole processors, rounded up, under either version of control groups."""
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        try:
            quota, period = map(int, " ".join(_text_of(os.path.join(group, name)) for name in files).split())
        except (OSError, ValueError):
            continue  # Absent, or "max".
        if quota > 0 and period > 0:
            return -(-quota // period)
    return None
