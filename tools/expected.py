"""A file of the outputs that the source model gave, and which of a call's outputs each array stands for."""

from collections.abc import Sequence

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, counted
from pte.tools.array_files import read_arrays, split_selection

# A source model may compute in another width than its export, but not with another kind of number.
_KINDS = {"b": "bool", "i": "integer", "u": "integer", "f": "float", "c": "complex"}


def read_expected(argument: str) -> dict[str, Array]:
    arrays = read_arrays(*split_selection(argument))
    if not arrays:
        raise InvalidArgument(f"{argument} has no arrays")
    for name, array in arrays.items():
        if array.dtype.kind not in _KINDS:
            which = f"its array {name!r}" if name else "it"
            raise InvalidArgument(
                f"cannot use {argument}: {which} holds {array.dtype}; save numbers, bfloat16 as float32"
            )
    return arrays


def paired(outputs: Sequence[str], arrays: dict[str, Array], source: str) -> dict[str, Array]:
    """The arrays by their outputs' names. Those named as `pte run` names them go by name, and others in order."""
    if arrays.keys() <= set(outputs):
        return arrays
    if len(arrays) != len(outputs) or not arrays.keys().isdisjoint(outputs):
        raise InvalidArgument(
            f"{source} has {counted(len(arrays), 'array')} ({', '.join(arrays) or 'unnamed'}), but the outputs are "
            f"{', '.join(outputs) or 'none'}; save one for each in order, or some under those names"
        )
    return dict(zip(outputs, arrays.values()))


def mismatch(output: Array, expected: Array) -> str | None:
    """Why the two cannot be compared number by number."""
    if output.shape == expected.shape and _KINDS[output.dtype.kind] == _KINDS[expected.dtype.kind]:
        return None
    return f"is {output.dtype} {list(output.shape)}, but {expected.dtype} {list(expected.shape)} was expected"
