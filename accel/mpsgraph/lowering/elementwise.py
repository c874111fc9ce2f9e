"""Arithmetic, activations, comparisons, selection and casts."""

import numpy as np

from pte.accel.mpsgraph.builder import GraphBuilder, Operand, data_type, refuse_unless
from pte.accel.mpsgraph.enums import FLOATS, DataType, dtype_of
from pte.accel.mpsgraph.tensors import Tensor
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.vocabulary import ADD
from pte.kernels.table import full_name

lowerings = Handlers()


def _by_operator(methods: dict[str, str]) -> dict[str, str]:
    return {full_name(name): method for name, method in methods.items()}


# The graph's methods that are applied in turn.
_UNARY = _by_operator(
    {name: name for name in ("sigmoid", "tanh", "erf", "reciprocal", "sin", "cos", "floor", "ceil")}
    | {"abs": "absolute", "neg": "negative", "exp": "exponent", "log": "logarithm", "round": "rint"}
    | {"sqrt": "square_root", "rsqrt": "square_root reciprocal"}
)
_POWERS = {
    1: "",
    2: "square",
    0.5: "square_root",
    -0.5: "square_root reciprocal",
    -1: "reciprocal",
    -2: "square reciprocal",
}
_BINARY = _by_operator(
    {"mul": "multiplication", "div": "division", "minimum": "minimum_with_nan", "maximum": "maximum_with_nan"}
)
_ORDERS = {"eq": "equal", "ne": "not_equal", "lt": "less_than", "gt": "greater_than"}
_ORDERS |= {"le": "less_than_or_equal", "ge": "greater_than_or_equal"}
_COMPARISONS = _by_operator({f"{order}.Tensor_out": method for order, method in _ORDERS.items()})
_LOGICAL = _by_operator({f"logical_{name}": f"logical_{name}" for name in ("and", "or", "xor", "not")})
_BITWISE = _by_operator({f"bitwise_{name}.Tensor_out": f"logical_{name}" for name in ("and", "or", "xor")})
_BITWISE |= _by_operator({"bitwise_not": "logical_not"})


@lowerings.on(*_UNARY)
def unary(builder: GraphBuilder, input: Value) -> Tensor:
    return _chained(builder, _UNARY[builder.node.name], builder.floats(input))


@lowerings.on("pow.Tensor_Scalar_out")
def power(builder: GraphBuilder, input: Value, exponent: float) -> Tensor:
    """Metal's own power is not defined for a negative base."""
    base = builder.floats(input)
    if exponent == 3:
        return builder.graph.multiplication(builder.graph.square(base), base)
    refuse_unless(exponent in _POWERS, f"it has no power of {exponent}")
    return _chained(builder, _POWERS[exponent], base)


@lowerings.on(*_BINARY)
def binary(builder: GraphBuilder, input: Value, other: Operand) -> Tensor:
    return _apply(builder, _BINARY[builder.node.name], builder.floats(input), builder.floats(other))


@lowerings.on("add sub rsub.Scalar_out")
def add(builder: GraphBuilder, input: Value, other: Operand, alpha: float) -> Tensor:
    name = builder.node.name
    first, second = map(builder.floats, (other, input) if name == "aten::rsub.Scalar_out" else (input, other))
    return _apply(builder, "addition" if name == ADD else "subtraction", first, builder.scaled(second, alpha))


@lowerings.on("relu")
def relu(builder: GraphBuilder, input: Value) -> Tensor:
    return clamp(builder, input, 0, None)


@lowerings.on("clamp hardtanh")
def clamp(builder: GraphBuilder, input: Value, low: Operand | None, high: Operand | None) -> Tensor:
    refuse_unless(low is not None or high is not None, "it has no limit")
    tensor = builder.floats(input)
    # The framework's own ReLU and clamp do not promise to keep a NaN.
    for limit, apply in ((low, builder.graph.maximum_with_nan), (high, builder.graph.minimum_with_nan)):
        if limit is not None:
            tensor = apply(tensor, builder.floats(limit))
    return tensor


@lowerings.on("leaky_relu")
def leaky_relu(builder: GraphBuilder, input: Value, slope: float) -> Tensor:
    x = builder.floats(input)
    return builder.graph.select(builder.graph.greater_than(x, builder.floats(0)), x, builder.scaled(x, slope))


@lowerings.on("elu")
def elu(builder: GraphBuilder, input: Value, alpha: float, scale: float, input_scale: float) -> Tensor:
    graph, x = builder.graph, builder.floats(input)
    below = graph.subtraction(graph.exponent(builder.scaled(x, input_scale)), builder.floats(1))
    return builder.scaled(
        graph.select(graph.greater_than(x, builder.floats(0)), x, builder.scaled(below, alpha)), scale
    )


@lowerings.on(*_COMPARISONS)
def compare(builder: GraphBuilder, input: Value, other: Operand) -> Tensor:
    kind = data_type(input)
    refuse_unless(kind is not DataType.BOOL, "it does not compare booleans")
    return _apply(builder, _COMPARISONS[builder.node.name], builder.tensor(input), exactly(builder, other, kind))


@lowerings.on(*_LOGICAL, *_BITWISE)
def logic(builder: GraphBuilder, input: Value, other: Value | None = None) -> Tensor:
    name, operands = builder.node.name, [input, other] if other else [input]
    are_bools = all(data_type(value) is DataType.BOOL for value in operands)
    refuse_unless(name in _LOGICAL or are_bools, "it does not compute on the bits of integers")
    truths = (builder.cast(builder.tensor(value), DataType.BOOL) for value in operands)
    return _apply(builder, (_LOGICAL | _BITWISE)[name], *truths)


@lowerings.on("where.self_out")
def where(builder: GraphBuilder, condition: Value, input: Operand, other: Operand) -> Tensor:
    kind = data_type(builder.output)
    return builder.graph.select(builder.tensor(condition), exactly(builder, input, kind), exactly(builder, other, kind))


@lowerings.on("masked_fill.Scalar_out")
def masked_fill(builder: GraphBuilder, input: Value, mask: Value, value: float) -> Tensor:
    return where(builder, mask, value, input)


@lowerings.on(trait="copies")
def copy(builder: GraphBuilder, input: Value) -> Tensor:
    source, target = data_type(input), data_type(builder.output)
    is_defined = target in (*FLOATS, DataType.BOOL) or np.can_cast(dtype_of(source), dtype_of(target))
    refuse_unless(is_defined, "what is out of the new type's range would not wrap")
    return builder.tensor(input)


def exactly(builder: GraphBuilder, operand: Operand, kind: DataType) -> Tensor:
    """An operand that needs no promotion: a tensor of this type, or a number that the type holds."""
    if isinstance(operand, Value):
        refuse_unless(data_type(operand) is kind, "its operands differ in type")
        return builder.tensor(operand)
    with np.errstate(all="ignore"):
        number = np.array([operand]).astype(dtype_of(kind))
    fits = kind in FLOATS or (isinstance(operand, int) and number.item() == operand)
    refuse_unless(fits, f"{operand} is no {kind.name.lower()}")
    return builder.constant(number)


def _apply(builder: GraphBuilder, method: str, *operands: Tensor) -> Tensor:
    result: Tensor = getattr(builder.graph, method)(*operands)
    return result


def _chained(builder: GraphBuilder, methods: str, tensor: Tensor) -> Tensor:
    for method in methods.split():
        tensor = _apply(builder, method, tensor)
    return tensor
