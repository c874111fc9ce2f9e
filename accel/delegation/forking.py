"""Keeping drivers out of a child of `fork`, which has none of their threads, and shares their memory and ports."""

import ctypes
import os
import sys
from functools import cache

from pte.core.errors import NotSupported
from pte.core.forks import has_forked_since_import

IN_A_CHILD = 'a driver cannot be used in a forked process; start the process with "spawn", or use the CPU'

_PROCESS = "/proc/self"
_PF_FORKNOEXEC = 0x40
_PROC_PIDTBSDINFO, _PROC_BSDINFO_WORDS, _PROC_FLAG_EXEC = 3, 34, 0x4000


def is_forked() -> bool:
    return has_forked_since_import() or _was_forked_before_import()


def require_unforked() -> None:
    if is_forked():
        raise NotSupported(IN_A_CHILD)


@cache
def _was_forked_before_import() -> bool:
    """The parent may have used the driver through other code, so the system is asked if there was an `exec` since."""
    try:
        return _macos_saw_no_exec() if sys.platform == "darwin" else _linux_saw_no_exec()
    except OSError:
        return False


def _linux_saw_no_exec() -> bool:
    with open(f"{_PROCESS}/stat", "rb") as status:
        # The fields follow the program's name, which may have spaces and brackets.
        flags = int(status.read().rpartition(b")")[2].split()[6])
    if not flags & _PF_FORKNOEXEC:
        return False
    # Android starts every application by forking its zygote, which is made for that.
    return not os.path.basename(os.readlink(f"{_PROCESS}/exe")).startswith("app_process")


def _macos_saw_no_exec() -> bool:
    info = (ctypes.c_uint32 * _PROC_BSDINFO_WORDS)()
    size = ctypes.sizeof(info)
    system = ctypes.CDLL("/usr/lib/libSystem.B.dylib")
    filled = system.proc_pidinfo(os.getpid(), _PROC_PIDTBSDINFO, ctypes.c_uint64(0), info, size)
    return bool(filled == size and not info[0] & _PROC_FLAG_EXEC)
