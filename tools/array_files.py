"""NumPy's files: read with no pickle, and written whole or not at all."""

import re
import warnings
import zlib
from collections.abc import Mapping
from tokenize import TokenError
from typing import BinaryIO
from zipfile import BadZipFile

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import AccessFailed, InvalidArgument
from pte.core.files import replacing, require_writable

SUFFIXES = (".npy", ".npz")
_NPY_MAGIC, _ZIP_MAGIC = b"\x93NUMPY", b"PK"
# All that NumPy's header parser and `zipfile` raise for a damaged file.
_DAMAGE = (
    ValueError,
    TypeError,
    OverflowError,
    EOFError,
    SyntaxError,
    TokenError,
    RuntimeError,
    BadZipFile,
    zlib.error,
)


def split_selection(argument: str) -> tuple[str, str | None]:
    """The file and the array's name in "FILE.npz:NAME". Any other argument is given back, with no name."""
    found = re.fullmatch(r"(.*\.npz):(.*)", argument, re.IGNORECASE | re.DOTALL)
    return (found[1], found[2]) if found and not argument.lower().endswith(SUFFIXES) else (argument, None)


def read_arrays(path: str, only: str | None = None) -> dict[str, Array]:
    """A .npz file's arrays in their stored order, or `only` one. A .npy file's array has the empty name."""
    try:
        # NumPy warns of headers that Python 2 wrote, and reads them correctly.
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            arrays = _read(file, only)
    except OSError as error:
        raise AccessFailed(f"cannot read {path}: {error.strerror or error}") from error
    except _DAMAGE as error:
        raise InvalidArgument(f"cannot use {path}: {error}") from error
    return {name: array.astype(array.dtype.newbyteorder("="), copy=False) for name, array in arrays.items()}


def _read(file: BinaryIO, only: str | None) -> dict[str, Array]:
    magic = file.read(len(_NPY_MAGIC))
    file.seek(0)
    if magic == _NPY_MAGIC:
        return {"": np.load(file, allow_pickle=False)}
    if not magic.startswith(_ZIP_MAGIC):
        raise InvalidArgument("it is not a NumPy file; write it with numpy.save or numpy.savez")
    with np.load(file, allow_pickle=False) as archive:
        if only is not None and only not in archive.files:
            raise InvalidArgument(f"it has no array {only!r}; it has {', '.join(archive.files) or 'none'}")
        arrays = {name: archive[name] for name in (archive.files if only is None else [only])}
    for name, array in arrays.items():
        if not isinstance(array, np.ndarray):
            raise InvalidArgument(f"its entry {name!r} is not an array")
    return arrays


def check_destination(path: str, count: int) -> None:
    """Refuse, before any work is done, a path that cannot take `count` arrays."""
    if not path.endswith(SUFFIXES):
        raise InvalidArgument(f"the output file must end in .npz or .npy, got {path}")
    if path.endswith(".npy") and count != 1:
        raise InvalidArgument(f"a .npy file holds one array, but there are {count} outputs; use .npz")
    require_writable(path)


def write_arrays(path: str, arrays: Mapping[str, Array]) -> None:
    check_destination(path, len(arrays))
    with replacing(path) as file:
        if path.endswith(".npy"):
            np.save(file, next(iter(arrays.values())))
        else:
            np.savez(file, **arrays)  # type: ignore[arg-type]
