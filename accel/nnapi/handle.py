"""Who owns an NNAPI object. NNAPI counts no references, so each is freed here, after all that depend on it."""

import threading
import weakref
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar, NoReturn, TypeVar

from pte.accel.delegation.forking import is_forked, require_unforked
from pte.accel.nnapi.codes import Result
from pte.accel.nnapi.library import Library
from pte.core.errors import InvalidArgument, InvalidState, InvalidType

Self = TypeVar("Self", bound="Handle")

# Re-entrant, since a collection can release an object at any point.
_COUNTS = threading.RLock()


class _Shared:
    """The C object. `before_free` unwinds just before it is freed, and `after_free` just after."""

    def __init__(self, library: Library, kind: str, address: int) -> None:
        self.library, self.kind, self.address = library, kind, address
        self.before_free, self.after_free = ExitStack(), ExitStack()
        self.buffers: list[object] = []
        self.holders = 1

    def release(self) -> None:
        if is_forked():
            return  # The object is the parent's.
        with _COUNTS:
            self.holders -= 1
            if self.holders:
                return
        self.before_free.close()
        self.library.call(f"{self.kind}_free", self.address)
        self.buffers.clear()
        self.after_free.close()


class Handle:
    """Closed by `close`, by `with`, or when it is collected."""

    _KIND: ClassVar[str]

    def _own(self, library: Library, address: int) -> None:
        self._library, self._shared = library, _Shared(library, self._KIND, address)
        self._release = weakref.finalize(self, self._shared.release)

    @property
    def handle(self) -> int:
        """The C pointer, which is good until this is closed."""
        if not self._release.alive:
            raise InvalidState(f"this NNAPI {self._KIND} is closed")
        return self._shared.address

    @property
    def is_valid(self) -> bool:
        return self._release.alive

    def close(self) -> None:
        """Objects that were made from this one stay usable."""
        self._release()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise InvalidType(f"an NNAPI {self._KIND} cannot be copied or pickled")

    @contextmanager
    def _held(self) -> Iterator[int]:
        """The pointer, which not even another thread's `close` frees meanwhile."""
        require_unforked()  # Before the lock, which a thread of the parent may have held.
        with _COUNTS:
            address = self.handle
            self._shared.holders += 1
        try:
            yield address
        finally:
            self._shared.release()

    def _call(self, function: str, *args: Any, accept: Collection[Result] = ()) -> None:
        with self._held() as address:
            self._library.call(f"{self._KIND}_{function}", address, *args, accept=accept)

    def _get(self, function: str, *args: Any, accept: Collection[Result] = ()) -> int:
        with self._held() as address:
            return int(self._library.get(f"{self._KIND}_{function}", address, *args, accept=accept))

    def _depend_on(self, other: "Handle") -> None:
        with _COUNTS:
            self._shared.after_free.callback(other._shared.release)
            other._shared.holders += 1


@contextmanager
def held(handle: Handle, kind: type[Handle]) -> Iterator[int]:
    """The pointer of an argument. C cannot tell one kind of object from another."""
    if not isinstance(handle, kind):
        raise InvalidArgument(f"expected an NNAPI {kind.__name__}, got {type(handle).__name__}")
    with handle._held() as address:
        yield address
