"""Running one reference kernel on tensors in their places."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import decode, numpy_dtype
from pte.core.errors import Error, InvalidArgument, InvalidProgram
from pte.core.watch import Watch
from pte.graph.calls import COPY_INDEX
from pte.graph.ir import leaves, mapped
from pte.kernels.invoke import invoke
from pte.kernels.operator import Operator
from pte.runtime.cell import Cell


def call_kernel(
    operator: Operator, args: Sequence[Any], outs: Sequence[Any], many: bool, watch: Watch
) -> Sequence[Any]:
    """Store a result in each out that is a cell, and return all the results."""
    if operator.name == COPY_INDEX:
        _make_room_for_row(*args)
    changed = {
        cell: decode(cell.array, cell.scalar_type)
        for position in operator.writes
        for cell in leaves([args[position]])
        if isinstance(cell, Cell)
    }
    arrays = mapped(lambda arg: (changed[arg] if arg in changed else arg.read()) if type(arg) is Cell else arg, args)
    out_dtype = numpy_dtype(outs[0].scalar_type) if outs and isinstance(outs[0], Cell) else None
    results = invoke(operator, arrays, out_dtype, outs, many, watch)
    if operator.custom and not operator.writes and any(result is None for result in results):
        raise InvalidArgument(f"{operator.name}: the function must return its result, but gave None")
    try:
        for cell, array in changed.items():
            if cell.widened:
                cell.store(array)
        for out, result in zip(outs, results):
            if isinstance(out, Cell) and result is not None:
                out.store(result)
            elif not (result is None or isinstance(result, bool | int | float) or operator.custom or out is None):
                raise InvalidProgram(f"it gives {type(result).__name__}, where the program has a number")
    except Error as error:
        raise error.within(operator.name) from None
    return results


def is_true(condition: Any) -> bool:
    if isinstance(condition, Cell) and condition.dtype == np.bool_:
        return bool(condition.array.all())
    if not isinstance(condition, bool):
        raise InvalidProgram("a jump's condition is neither a bool nor a bool tensor")
    return condition


def _make_room_for_row(destination: Any, source: Any, index: Any) -> None:
    if not (isinstance(destination, Cell) and isinstance(source, Cell) and isinstance(index, int) and index >= 0):
        raise InvalidProgram(f"{COPY_INDEX} takes two tensors and an index")
    if not destination.static:
        destination.resize((index + 1, *source.array.shape))
