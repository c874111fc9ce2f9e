"""The exceptions, under ExecuTorch's names and numeric codes, and the wording that their messages share."""


class Error(Exception):
    """Any failure of `pte`. `code` is the number that ExecuTorch gives the same failure."""

    code = 0x01

    def within(self, place: str) -> "Error":
        """This error, with where it happened put before its message."""
        self.args = (f"{place}: {self}",)
        return self


class Internal(Error, RuntimeError):
    """A fault in `pte` itself."""

    code = 0x01


class InvalidState(Error, RuntimeError):
    """The object cannot do this now."""

    code = 0x02


class Interrupted(InvalidState):
    """A call was cancelled, or reached its limit on instructions or time."""


class TimedOut(Interrupted, TimeoutError):
    """A call reached its limit on time."""


class NotSupported(Error, NotImplementedError):
    """The request is valid, but this runtime or this machine cannot serve it."""

    code = 0x10


class InvalidArgument(Error, ValueError, IndexError):
    """A value, shape, name or index is wrong."""

    code = 0x12


class InvalidType(Error, TypeError):
    """A value was read as a type that it does not have."""

    code = 0x13


class OperatorMissing(Error, NotImplementedError):
    """The program calls operators that have no kernel."""

    code = 0x14


class NotFound(Error, LookupError):
    """A named attribute, key or backend is absent."""

    code = 0x20


class MemoryAllocationFailed(Error, MemoryError):
    """An allocator or a buffer is too small."""

    code = 0x21


class AccessFailed(Error, OSError):
    """A file cannot be opened, read or written."""

    code = 0x22


class InvalidProgram(Error, ValueError):
    """The bytes are not a sound program."""

    code = 0x23


class InvalidExternalData(Error, ValueError):
    """External weights are absent, damaged, or do not fit the program."""

    code = 0x24


def require_instance(name: str, value: object, kind: type, *, optional: bool = False) -> None:
    if not (isinstance(value, kind) or (optional and value is None)):
        raise InvalidArgument(f"{name} must be a {kind.__name__}, got {type(value).__name__}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
