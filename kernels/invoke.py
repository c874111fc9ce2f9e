"""Calling a kernel, with whatever it refuses turned into an error that names the operator."""

from collections.abc import Sequence
from typing import Any

from pte.core.call_limits import CallLimits
from pte.core.cleanup import run_then
from pte.core.dtypes import DType
from pte.core.errors import Error, InvalidArgument, MemoryAllocationFailed
from pte.kernels.allowance import require_broadcast, running
from pte.kernels.operator import Operator

# How NumPy refuses arguments that do not fit together, or are of the wrong kind. Its warnings may be errors too.
_REFUSALS = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, Warning)
# How it refuses a size past the address space, which 32 bits soon reach.
_TOO_LARGE = ("array is too big", "iterator is too large", "Maximum allowed dimension exceeded")


def invoke(
    operator: Operator,
    args: Sequence[Any],
    out_dtype: DType | None,
    outs: Sequence[Any],
    many: bool,
    limits: CallLimits | None = None,
) -> Sequence[Any]:
    """One result for each of `outs`, or any number for none. The caller has silenced floating-point warnings.

    An out that is a tensor has a `bound`. Those and `limits`, by default the enclosing kernel's, bound the kernel.
    """
    # Even Ctrl-C must put this back, or the next load to fold a constant would come under this call's limits.
    outer = running.get()
    return run_then(
        lambda: _results(operator, args, out_dtype, outs, many, limits or outer[2]), lambda: running.set(outer)
    )


def _results(
    operator: Operator,
    args: Sequence[Any],
    out_dtype: DType | None,
    outs: Sequence[Any],
    many: bool,
    limits: CallLimits | None,
) -> Sequence[Any]:
    running.set((args, outs, limits))
    try:
        if operator.elementwise:
            require_broadcast(*args)
        result = operator.function(*args, out_dtype=out_dtype) if operator.takes_out_dtype else operator.function(*args)
        results = [None] * len(outs) if result is None else list(result) if many else [result]
    except Error as error:
        raise error.within(operator.name) from None
    except MemoryError as error:
        raise MemoryAllocationFailed(f"{operator.name}: {error}") from error
    except _REFUSALS as error:
        kind = MemoryAllocationFailed if str(error).startswith(_TOO_LARGE) else InvalidArgument
        raise kind(f"{operator.name}: {error}") from error
    if outs and len(results) != len(outs):
        raise InvalidArgument(f"{operator.name}: gave {len(results)} results for {len(outs)} outputs")
    return results
