"""Where each accelerator's library is. Asking imports no binding."""

import ctypes
import os
import sys
from functools import cache

from pte.accel.delegation.forking import IN_A_CHILD, is_forked


def library_path(name: str) -> str | None:
    """`PTE_MPSGRAPH_LIBRARY` and `PTE_NNAPI_LIBRARY` take the place of the system's. None where there is neither."""
    if chosen := _chosen_path(name):
        return chosen
    if name == "nnapi":
        return "libneuralnetworks.so"
    framework = "/System/Library/Frameworks/MetalPerformanceShadersGraph.framework/MetalPerformanceShadersGraph"
    return framework if sys.platform in ("darwin", "ios") else None


def is_expected(name: str) -> bool:
    """Whether the library should be here. `explain` says nothing of one that should not.

    Apple's is slow to load and makes `fork` unsafe, so it is not tried until a region needs it.
    """
    return bool(library_path(name) if name == "mpsgraph" else _chosen_path(name) or not absence(name))


def absence(name: str) -> str | None:
    """Why the library does not load, or may not in this process, or None if it does."""
    path = library_path(name)
    if path is None:
        return "it needs macOS or iOS"
    return IN_A_CHILD if is_forked() else _load_failure(path)


def _chosen_path(name: str) -> str | None:
    return os.environ.get(f"PTE_{name.upper()}_LIBRARY")


@cache
def _load_failure(path: str) -> str | None:
    try:
        ctypes.CDLL(path)
    except OSError as error:
        return f"its library does not load: {error}"
    return None
