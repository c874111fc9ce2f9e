"""A call in full: containers and keywords, `out=` and `timeout=`, and inputs that the method changes."""

from collections.abc import Sequence
from typing import Any

from pte.core.dtypes import Array
from pte.core.errors import Error, InvalidArgument, counted
from pte.format.containers import Container, flatten_inputs, parse_spec
from pte.plan.interface import MethodInterface
from pte.runtime.executable import Executable
from pte.runtime.outputs import deliver, destination, write_back
from pte.runtime.slot import TensorSlot


def structured_call(method: Executable, inputs: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
    interface = method.interface
    spec = parse_spec(interface.input_spec)
    own = [key for part in spec.children[1:] for key in part.keys] if spec else []
    out, timeout = (None if key in own else keywords.pop(key, None) for key in ("out", "timeout"))
    method.limits.start(timeout)
    destinations = _destinations(interface, out)
    inputs = _flattened(interface, spec, inputs, keywords)
    for index, value in enumerate(inputs):
        method.set_input(method.accept(value, index), index)
    outputs = method.execute()
    # The caller's arrays change last, since an output may be an input that was never copied.
    results = {index: _copy_of(output) for index, output in enumerate(outputs) if index not in destinations}
    results |= deliver(interface.name, outputs, destinations)
    for position, index in enumerate(interface.mutated_inputs):
        write_back(inputs[index], results[position])
    return [results[index] for index in range(len(interface.mutated_inputs), len(outputs))]


def _flattened(
    interface: MethodInterface, spec: Container | None, inputs: Sequence[Any], keywords: dict[str, Any]
) -> list[Any]:
    try:
        flat = flatten_inputs(spec, inputs, keywords)
    except Error as error:
        raise error.within(interface.name) from None
    if len(flat) != len(interface.inputs):
        raise InvalidArgument(f"{interface.name} takes {counted(len(interface.inputs), 'input')}, got {len(flat)}")
    return flat


def _destinations(interface: MethodInterface, out: Any) -> dict[int, Array]:
    """The arrays of `out=`, by their place among all the method's outputs."""
    if out is None:
        return {}
    name, first = interface.name, len(interface.mutated_inputs)
    arrays, returned = out if isinstance(out, list | tuple) else [out], interface.outputs[first:]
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
