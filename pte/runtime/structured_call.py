"""A call in full: containers and keywords, options such as `out=`, held inputs, and inputs that the method changes."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from pte.core.dtypes import Array
from pte.core.errors import Error, InvalidArgument, counted
from pte.core.record import replace
from pte.format.containers import Container, flatten_inputs, parse_spec
from pte.plan.code import INT64_MAX
from pte.plan.interface import MethodInterface
from pte.runtime.executable import Executable
from pte.runtime.outputs import deliver, destination, write_back
from pte.runtime.slot import TensorSlot


def structured_call(
    method: Executable,
    inputs: Sequence[Any],
    keywords: dict[str, Any],
    held: Mapping[int, Array | None] | None = None,
    are_set: bool = False,
) -> list[Any]:
    """`held` has inputs that are already accepted, and with `are_set` in their places. The others are then flat."""
    interface, first = method.interface, len(method.interface.mutated_inputs)
    spec = parse_spec(interface.input_spec) if held is None else None
    own = [key for part in spec.children[1:] for key in part.keys] if spec else []
    out, timeout, last_rows = (
        None if key in own else keywords.pop(key, None) for key in ("out", "timeout", "last_rows")
    )
    method.limits.start(timeout)
    rows = INT64_MAX if last_rows is None else _row_limit(interface, last_rows)
    destinations = _destinations(interface, out, rows)
    given = (
        _flattened(interface, spec, inputs, keywords) if held is None else _unheld(interface, held, inputs, keywords)
    )
    for index, value in given.items():
        method.set_input(method.accept(value, index), index)
    for index, stored in held.items() if held and not are_set else ():
        method.set_input(stored, index)
    outputs = list(method.execute(rows))
    if last_rows is not None:
        outputs[first] = outputs[first].last_rows(rows)
    # The caller's arrays change last, since an output may be an input that was never copied.
    results = {index: _copy_of(output) for index, output in enumerate(outputs) if index not in destinations}
    results |= deliver(interface.name, outputs, destinations)
    for position, index in enumerate(interface.mutated_inputs):
        write_back(given[index], results[position])
    return [results[index] for index in range(first, len(outputs))]


def _row_limit(interface: MethodInterface, last_rows: Any) -> int:
    if not (isinstance(last_rows, Integral) and int(last_rows) >= 1):
        raise InvalidArgument(f"last_rows must be a whole number of at least 1, got {last_rows!r}")
    result = next(iter(interface.outputs[len(interface.mutated_inputs) :]), None)
    if result is None or len(result.sizes) < 2:
        raise InvalidArgument(f"{interface.name}: last_rows needs a first output with at least 2 dimensions")
    return min(int(last_rows), INT64_MAX)


def _unheld(
    interface: MethodInterface, held: Mapping[int, Any], inputs: Sequence[Any], keywords: dict[str, Any]
) -> dict[int, Any]:
    indices = [index for index in range(len(interface.inputs)) if index not in held]
    if keywords:
        raise InvalidArgument(f"{interface.name}: unknown keyword {next(iter(keywords))!r}; pass the inputs in order")
    if len(inputs) != len(indices):
        takes = counted(len(indices), "input")
        raise InvalidArgument(f"{interface.name} takes {takes} besides those that are held, got {len(inputs)}")
    return dict(zip(indices, inputs))


def _flattened(
    interface: MethodInterface, spec: Container | None, inputs: Sequence[Any], keywords: dict[str, Any]
) -> dict[int, Any]:
    try:
        flat = flatten_inputs(spec, inputs, keywords)
    except Error as error:
        raise error.within(interface.name) from None
    if len(flat) != len(interface.inputs):
        raise InvalidArgument(f"{interface.name} takes {counted(len(interface.inputs), 'input')}, got {len(flat)}")
    return dict(enumerate(flat))


def _destinations(interface: MethodInterface, out: Any, rows: int) -> dict[int, Array]:
    """The arrays of `out=`, by their place among all the method's outputs."""
    if out is None:
        return {}
    name, first = interface.name, len(interface.mutated_inputs)
    arrays, returned = out if isinstance(out, list | tuple) else [out], list(interface.outputs[first:])
    if rows < INT64_MAX and (whole := returned[0]):
        returned[0] = replace(whole, sizes=(*whole.sizes[:-2], min(whole.sizes[-2], rows), whole.sizes[-1]))
    if len(arrays) != len(returned):
        raise InvalidArgument(
            f"{name} has {counted(len(returned), 'output')}, but out= has {len(arrays)}; use None to skip one"
        )
    return {
        first + index: destination(array, bounds, f"{name}: output {index}")
        for index, (array, bounds) in enumerate(zip(arrays, returned))
        if array is not None
    }


def _copy_of(output: Any) -> Any:
    """A value that shares no memory with the method."""
    if isinstance(output, list):
        return list(map(_copy_of, output))
    return output.copy() if isinstance(output, TensorSlot) else output
