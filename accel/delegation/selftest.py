"""A few layers on an accelerator, beside the reference kernels. A child process runs this, as a driver may abort."""

from typing import Any

import numpy as np

from pte.accel.delegation.device import Device, Piece
from pte.accel.delegation.trust import NO_ACCELERATOR, PASSED, open_device
from pte.core.dtypes import Array, scalar_type_of
from pte.core.errors import Error, NotSupported
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value
from pte.graph.subgraph import Subgraph
from pte.graph.vocabulary import CONVOLUTION, LINEAR, QUANTIZE
from pte.kernels.table import operator_named

# Far above float32's rounding, and below half precision's.
_TOLERANCE = 2e-4


def main(name: str) -> None:
    """Prints the verdict."""
    try:
        device = open_device(name)
        if not [piece for piece, input in _samples() if _compare(device, piece, input)]:
            raise NotSupported("it takes none of the self-test's layers")
    except Error as error:
        print(error)
    else:
        print(PASSED if device.is_accelerator else NO_ACCELERATOR)


def _samples() -> list[tuple[Piece, Array]]:
    generator = np.random.default_rng(0)

    def floats(*shape: int) -> Array:
        return generator.standard_normal(shape, np.float32) / np.float32(2)

    def integers(*shape: int) -> Array:
        return generator.integers(-100, 100, shape, np.int8)

    image, rows, unit = floats(1, 8, 9, 7), floats(5, 24), [1, 1]
    scales = np.abs(floats(6)) / 100 + np.float32(0.001)
    return [
        _chain(image, (CONVOLUTION, floats(6, 8, 3, 3), floats(6), [2, 1], unit, unit, False, [0, 0], 1), ("relu",)),
        _chain(image, (CONVOLUTION, floats(8, 1, 3, 3), floats(8), unit, unit, unit, False, [0, 0], 8)),
        _chain(image, ("add", floats(8, 1, 1), 1), ("mean", [2, 3], True, None)),
        _chain(rows, (LINEAR, floats(10, 24), floats(10)), ("_softmax", 1, False)),
        _chain(
            integers(1, 8, 9, 7),
            ("pte::quantized_convolution", integers(6, 8, 3, 3), floats(6), scales, 0.02, 3, unit, unit, unit, 1),
            (QUANTIZE, 0.125, -5, -128, 127, 1),
        ),
    ]


def _chain(input: Array, *calls: tuple[Any, ...]) -> tuple[Piece, Array]:
    """Each call names an operator and its arguments after the first, which is the last result."""
    nodes, array, value = [], input, _value_like(input)
    for name, *rest in calls:
        operator = operator_named(name)
        options = {"out_dtype": array.dtype} if operator.takes_out_dtype else {}
        array = np.asarray(operator.function(array, *rest, **options))
        args = [Value.of(Constant.of(a, scalar_type_of(a.dtype))) if isinstance(a, np.ndarray) else a for a in rest]
        nodes.append(Node(operator, (value, *args), (value := _value_like(array),), (), inferred=True))
    return Piece.of(nodes, [value]), input


def _value_like(array: Array) -> Value:
    return Value(scalar_type_of(array.dtype), array.shape)


def _compare(device: Device, piece: Piece, input: Array) -> bool:
    """Whether the device takes the piece. Raises if it does, and is wrong."""
    if device.refusals(piece):
        return False
    (expected,) = Subgraph({0: piece.inputs[0]}, list(piece.nodes), {0: piece.outputs[0]}).evaluate(input)
    result = np.zeros(expected.shape, expected.dtype)
    session = device.compile(piece)
    session.run([input], [result])
    session.close()
    error = np.abs(result.astype(np.float64) - expected).max()
    # Integer layers may round either way.
    if not error <= (1 if expected.dtype.kind == "i" else _TOLERANCE * np.abs(expected).max()):
        raise NotSupported(f"its self-test gave a wrong result: {piece.nodes[0].name} is off by {error:.3g}")
    return True
