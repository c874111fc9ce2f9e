"""Our errors as the built-in kinds that callers of ExecuTorch catch."""

from collections.abc import Iterator
from contextlib import contextmanager

import pte


class Failure(pte.Error, RuntimeError):
    """ExecuTorch's failures are a `RuntimeError`. The specific one is the cause."""


class BadArgument(Failure, ValueError):
    """Since ExecuTorch 1.6, an input of the wrong dtype is a `ValueError` instead. This is both."""


@contextmanager
def as_runtime_error() -> Iterator[None]:
    try:
        yield
    except pte.Error as error:
        if isinstance(error, RuntimeError):
            raise
        failure = (BadArgument if isinstance(error, pte.InvalidArgument) else Failure)(str(error))
        failure.code = error.code
        raise failure from error
