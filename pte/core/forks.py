"""Mending, in a child of `fork`, what the parent's other threads had in hand. They do not exist there to finish it."""

import os
import sys
from _thread import get_ident
from _weakrefset import WeakSet

TYPE_CHECKING = False  # Checking a header imports this module, and `typing` would double its time.
if TYPE_CHECKING:
    from typing import Protocol

    class Mendable(Protocol):
        def after_fork(self) -> None:
            """Replace each lock, and take back what its holder may have left half done."""


_mendables: "WeakSet[Mendable]" = WeakSet()
# The id notices a fork by C code that runs no hook, and the hook a child that is given a dead ancestor's id.
_importing_process: int | None = os.getpid()


def has_forked_since_import() -> bool:
    return _importing_process != os.getpid()


def mend_after_fork(mendable: "Mendable") -> None:
    """For as long as the object lives."""
    _mendables.add(mendable)


def _mend() -> None:
    global _importing_process
    _importing_process = None
    _abandon_imports()
    for mendable in list(_mendables):
        mendable.after_fork()


def _abandon_imports() -> None:
    """`pte` imports on first use, and Python would have the child wait for ever for an import that was under way.

    Such a module is forgotten, as one is whose import has failed.
    """
    locks = sys.modules["_frozen_importlib"]._module_locks
    for name, reference in list(locks.items()):
        if getattr(reference(), "owner", None) != get_ident():
            locks.pop(name, None)
            if getattr(getattr(sys.modules.get(name), "__spec__", None), "_initializing", False):
                del sys.modules[name]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_mend)
