"""Which kinds of argument a kernel's annotations allow.

NumPy would repeat a string, or make one array of a list of tensors, where a kernel expects a number.
"""

import types
import typing
from collections.abc import Sequence
from typing import Any

from pte.core.dtypes import Array

TENSOR, TENSORS, NUMBER, NUMBERS, TEXT = "a tensor", "a list of tensors", "a number", "a list of numbers", "a string"


def kinds_of(hint: Any) -> frozenset[str]:
    if hint == Array:
        return frozenset([TENSOR])
    origin = typing.get_origin(hint)
    if origin in (list, Sequence):
        return frozenset([TENSORS if TENSOR in kinds_of(typing.get_args(hint)[0]) else NUMBERS])
    if origin in (types.UnionType, typing.Union):
        return frozenset().union(*map(kinds_of, typing.get_args(hint)))
    return frozenset([TEXT if hint is str else NUMBER])
