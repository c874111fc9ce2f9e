"""The Objective-C runtime through ctypes: the one path by which a message is sent, and who owns what it returns.

Every pointer that `send` returns lasts until the enclosing `pool` ends. An `Object` keeps one for longer.
"""

import ctypes
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from pte.accel.delegation.forking import is_forked, require_unforked
from pte.accel.delegation.libraries import absence, library_path
from pte.core.errors import InvalidArgument, InvalidState, NotSupported
from pte.core.record import cached_property, record

Self = TypeVar("Self", bound="Object")

# Metal finds no device in a command-line process unless CoreGraphics is loaded.
LIBRARIES = {"libobjc": "/usr/lib/libobjc.A.dylib"} | {
    name: f"/System/Library/Frameworks/{name}.framework/{name}"
    for name in ("Foundation", "CoreGraphics", "Metal", "MetalPerformanceShaders", "MetalPerformanceShadersGraph")
}
# The library, the result and the arguments.
FUNCTIONS = {
    "objc_getClass": ("libobjc", "#", "*"),
    "sel_registerName": ("libobjc", ":", "*"),
    "objc_autoreleasePoolPush": ("libobjc", "^v", ""),
    "objc_autoreleasePoolPop": ("libobjc", "v", "^v"),
    "MTLCreateSystemDefaultDevice": ("Metal", "@", ""),
    "MPSSupportsMTLDevice": ("MetalPerformanceShaders", "B", "@"),
}
_C_TYPES: dict[str, Any] = dict.fromkeys(("@", "#", ":", "^v", "^q", "^@"), ctypes.c_void_p) | {
    "v": None,
    "*": ctypes.c_char_p,
    "B": ctypes.c_bool,
    "I": ctypes.c_uint32,
    "q": ctypes.c_int64,
    "Q": ctypes.c_uint64,
    "f": ctypes.c_float,
    "d": ctypes.c_double,
}
# ctypes would wrap an integer that is outside its type.
_RANGES = {"I": range(2**32), "q": range(-(2**63), 2**63), "Q": range(2**64)}


@record(frozen=True, eq=False)
class Message:
    """A method of `owner`: `+` or `-` and its selector, then the type encodings of its result and its arguments."""

    owner: str
    name: str
    result: str
    arguments: str = ""
    may_be_nil: bool = False

    @property
    def selector(self) -> str:
        return self.name[1:]

    @cached_property
    def is_owned(self) -> bool:
        """By Cocoa's rule for names: whether the caller must release the result."""
        return self.selector.startswith(("alloc", "new", "init", "retain"))

    @property
    def may_be_absent(self) -> bool:
        """Only MPSGraph's methods are younger than MPSGraph, and a command buffer forwards some that it disowns."""
        return self.owner.startswith("MPSGraph")

    def check(self, args: Any) -> None:
        for code, arg in zip(codes(self.arguments), args, strict=True):
            if code in _RANGES and int(arg) not in _RANGES[code]:
                raise InvalidArgument(f"{arg} is outside {_RANGES[code].start} to {_RANGES[code].stop - 1}")


ALLOC = Message("NSObject", "+alloc", "@")
RETAIN = Message("NSObject", "-retain", "@")
RELEASE = Message("NSObject", "-release", "v")
AUTORELEASE = Message("NSObject", "-autorelease", "@")
RESPONDS = Message("NSObject", "-respondsToSelector:", "B", ":")
INSTANCES_RESPOND = Message("NSObject", "+instancesRespondToSelector:", "B", ":")


@cache
def codes(encoding: str) -> tuple[str, ...]:
    """One code for each argument: "^@Q" has two."""
    return tuple(" ".join(encoding).replace("^ ", "^").split())


def prototype(result: str, arguments: str) -> Any:
    return ctypes.CFUNCTYPE(_C_TYPES[result], *(_C_TYPES[code] for code in codes(arguments)))


class Runtime:
    def __init__(self, path: str) -> None:
        is_system = path == LIBRARIES["MetalPerformanceShadersGraph"]
        try:
            loaded = {name: ctypes.CDLL(system if is_system else path) for name, system in LIBRARIES.items()}
            self.functions = {
                name: prototype(*types)((name, loaded[home])) for name, (home, *types) in FUNCTIONS.items()
            }
            self._send = ctypes.cast(loaded["libobjc"].objc_msgSend, ctypes.c_void_p).value
        except (OSError, AttributeError) as error:
            raise NotSupported(f"MPSGraph's libraries do not load: {error}") from error
        self._bound: dict[Message, tuple[Any, int]] = {}

    def bound(self, message: Message) -> tuple[Any, int]:
        """objc_msgSend under the method's own prototype, since arm64 passes variadic arguments differently."""
        if message not in self._bound:
            function = prototype(message.result, f"@:{message.arguments}")(self._send)
            self._bound[message] = function, self.functions["sel_registerName"](message.selector.encode())
        return self._bound[message]

    def call(self, receiver: int, message: Message, *args: Any) -> Any:
        function, selector = self.bound(message)
        return function(receiver, selector, *args)


def runtime() -> Runtime:
    require_unforked()
    return _loaded_runtime()


@cache
def _loaded_runtime() -> Runtime:
    """A process has one, which is the first to load."""
    if reason := absence("mpsgraph"):
        raise NotSupported(f"MPSGraph is not available: {reason}")
    return Runtime(str(library_path("mpsgraph")))


@contextmanager
def pool() -> Iterator[None]:
    """An autorelease pool. Python's threads have none of their own, so each call into the binding makes one."""
    token = runtime().functions["objc_autoreleasePoolPush"]()
    try:
        yield
    finally:
        runtime().functions["objc_autoreleasePoolPop"](token)


def class_named(name: str) -> int:
    found: int | None = runtime().functions["objc_getClass"](name.encode())
    if not found:
        raise NotSupported(f"this system has no {name}")
    return found


def send(receiver: "Object | int | None", message: Message, *args: Any) -> Any:
    """With no receiver, the message goes to its owner: to the class, or for an initialiser to a new instance."""
    message.check(args)
    call, is_initialiser = runtime().call, message.name.startswith("-init")
    target = class_named(message.owner) if receiver is None else _plain(receiver)
    plain = [*map(_plain, args)]
    question = INSTANCES_RESPOND if is_initialiser else RESPONDS
    if message.may_be_absent and not call(target, question, runtime().bound(message)[1]):
        raise NotSupported(f"this system's {message.owner} has no {message.selector}")
    result = call(call(target, ALLOC) if is_initialiser else target, message, *plain)
    if message.result == "@" and not result and not message.may_be_nil:
        raise InvalidState(f"{message.owner} gave nothing for {message.selector}")
    return call(result, AUTORELEASE) if result and message.is_owned else result


class Object:
    """One reference to an Objective-C object, released by `close`, at the end of a `with` block, or when collected."""

    _pointer: int
    _release: "weakref.finalize[Any, Any]"

    @classmethod
    def from_pointer(cls: type[Self], pointer: int) -> Self:
        """A new reference to a live object of this class, which the caller vouches for."""
        if not pointer:
            raise InvalidArgument(f"a {cls.__name__} cannot be made from a null pointer")
        wrapper = cls.__new__(cls)
        wrapper._hold(pointer)
        return wrapper

    @property
    def pointer(self) -> int:
        if not self._release.alive:
            raise InvalidState(f"this {type(self).__name__} is closed")
        return self._pointer

    def as_object(self) -> "Object":
        return Object.from_pointer(self.pointer)

    def close(self) -> None:
        self._release()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise NotSupported(f"a {type(self).__name__} cannot be copied or pickled")

    def _hold(self, pointer: int) -> None:
        release = weakref.finalize(self, _release, runtime().call(pointer, RETAIN))
        # Descriptors are frozen, so this goes around their __setattr__.
        vars(self).update(_pointer=pointer, _release=release)

    def _ask(self, message: Message, *args: Any) -> Any:
        """For a result that is no object."""
        with pool():
            return send(self, message, *args)


def _release(pointer: int) -> None:
    if not is_forked():
        with pool():  # A deallocation may autorelease.
            runtime().call(pointer, RELEASE)


def _plain(arg: Any) -> Any:
    return arg.pointer if isinstance(arg, Object) else arg
