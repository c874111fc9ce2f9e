"""Running one reference kernel on tensors in their places."""

from collections.abc import Sequence
from typing import Any

from pte.core.call_limits import CallLimits
from pte.core.dtypes import decode, numpy_dtype
from pte.core.errors import Error, InvalidArgument, InvalidProgram
from pte.graph.ir import leaves, mapped
from pte.graph.vocabulary import COPY_INDEX
from pte.kernels.invoke import invoke
from pte.kernels.operator import Operator
from pte.runtime.slot import TensorSlot


def call_kernel(
    operator: Operator, args: Sequence[Any], outs: Sequence[Any], many: bool, limits: CallLimits
) -> Sequence[Any]:
    """Store a result in each out that is a slot, and return all the results."""
    if operator.name == COPY_INDEX:
        _make_room_for_row(*args)
    changed = {
        slot: decode(slot.array, slot.scalar_type)
        for position in operator.writes
        for slot in leaves([args[position]])
        if isinstance(slot, TensorSlot)
    }
    arrays = mapped(
        lambda arg: (changed[arg] if arg in changed else arg.read()) if type(arg) is TensorSlot else arg, args
    )
    out_dtype = numpy_dtype(outs[0].scalar_type) if outs and isinstance(outs[0], TensorSlot) else None
    results = invoke(operator, arrays, out_dtype, outs, many, limits)
    if operator.custom and not operator.writes and any(result is None for result in results):
        raise InvalidArgument(f"{operator.name}: the function must return its result, but gave None")
    try:
        for slot, array in changed.items():
            if slot.widened:
                slot.store(array)
        for out, result in zip(outs, results):
            if isinstance(out, TensorSlot) and result is not None:
                out.store(result)
            elif not (result is None or isinstance(result, bool | int | float) or operator.custom or out is None):
                raise InvalidProgram(f"it gives {type(result).__name__}, where the program has a number")
    except Error as error:
        raise error.within(operator.name) from None
    return results


def _make_room_for_row(destination: Any, source: Any, index: Any) -> None:
    if not (
        isinstance(destination, TensorSlot) and isinstance(source, TensorSlot) and isinstance(index, int) and index >= 0
    ):
        raise InvalidProgram(f"{COPY_INDEX} takes two tensors and an index")
    if not destination.static:
        destination.resize((index + 1, *source.array.shape))
