"""The rewrite that turns arithmetic on float16 and bfloat16 into float32 between casts, for every operator alike.

A value of the file may then have two forms: the narrow one, in its own type, and a wide one, in float32. Each is made
from the other only where a node needs it, so from one layer to the next there is usually just the wide one.
"""

import math
from typing import Any, TypeGuard

import numpy as np

from pte.core.dtypes import cast, numpy_dtype, scalar_type_of
from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Graph, Node, Value, leaves, mapped
from pte.graph.rewrites.folding import folded, widened
from pte.graph.vocabulary import CAST, DIVIDE, MULTIPLY
from pte.kernels.reference.promotion import result_type
from pte.kernels.shapes import BYTE_RANGES, FLOAT_TYPES, HALF_TYPES
from pte.kernels.signatures import TENSOR
from pte.kernels.table import operator_named

FLOAT32 = ScalarType.FLOAT32
# Either 16-bit type holds each of their numbers.
_SMALL_INTEGERS = (ScalarType.BOOL, ScalarType.INT8, ScalarType.UINT8)
_TYPE_ARGUMENTS = ("dtype", "output_dtype")
_ROUNDED_DIVISION = "aten::div.out_mode"
# PyTorch rounds the operands of an elementwise operator to their common type, except a lone second one of these.
_SCALINGS = (MULTIPLY, DIVIDE, _ROUNDED_DIVISION, "aten::floor_divide.out")
# And this one's exponents, which stay integers.
_LDEXP = "aten::ldexp.out"


def widen(graph: Graph) -> None:
    widener = _Widener(graph)
    for block in graph.blocks:
        block.nodes = widener.rewritten(block.nodes)


class _Widener:
    def __init__(self, graph: Graph) -> None:
        self._names, self._roots = graph.names, set(graph.roots())
        self._read = self._roots.union(*map(Node.reads, graph.nodes()))
        self._layout_matters = self._roots.union(*(n.reads() for n in graph.nodes() if n.operator.reads_layout))
        self._computed_on = {value for node in graph.nodes() if not _only_moves(node) for value in node.reads()}
        # The values that a node now gives in float32, or that have become constants, and what stands for each.
        self._wide: dict[Value, Value] = {}
        self._constants: dict[Value, Value] = {}
        # Narrow values that lie between two computations, unlike inputs, weights, state and the views of those.
        self._cast_results: set[Value] = set()
        # Those of one block, since another may run without it.
        self._casts: dict[tuple[Value, ScalarType], Value] = {}
        self._nodes: list[Node] = []

    def rewritten(self, nodes: list[Node]) -> list[Node]:
        self._nodes, self._casts = [], {}
        for node in nodes:
            node.substitute(self._constants)
            self._add(node)
        return self._nodes

    def _add(self, node: Node) -> None:
        if constant := self._folded(node):
            self._constants[node.output] = self._named(Value.of(constant), node.output)
        elif not any(map(_is_narrow, (*node.outputs, *node.reads()))):
            self._nodes.append(node)
        elif _needs_own_types(node):
            self._keep(node)
        elif _rounds(node):
            self._cast_results.update(node.outputs)
            self._keep(node)
        elif _only_moves(node) and self._moves_what_is_stored(node):
            self._keep(node)
        elif node.name == _ROUNDED_DIVISION and node.arg("rounding_mode") == "trunc" and _rounds_quotient(node):
            self._read_narrow_forms(node)
            quotient = replace(node.output)
            self._add(Node(operator_named(DIVIDE), (node.input, node.arg("other")), (quotient,), (), inferred=True))
            self._add(Node(operator_named("trunc"), (quotient,), node.outputs, node.origins, inferred=True))
        else:
            self._widen(node)

    def _folded(self, node: Node) -> Constant | None:
        """Constants are computed in the file's own types, so that a weight that is made from others stays narrow."""
        if not node.inferred or len(node.outputs) != 1 or type(node.output) is not Value or node.has_effect:
            return None
        # Later rewrites look for what is done to quantized weights.
        is_quantized = any(type(value) is Value and value.scalar_type in BYTE_RANGES for value in node.reads())
        if is_quantized or node.operator.dequantizes or node.output in self._layout_matters:
            return None
        # A cast to float32 must leave a weight that remembers its type.
        return None if _is_widening(node) else folded(node)

    def _moves_what_is_stored(self, node: Node) -> bool:
        """Whether most of its elements come from a tensor that is only narrow, such as a table or a cache."""
        operands = [value for value in node.reads() if _is_narrow(value)]
        if not (operands and all(_is_narrow(output) for output in node.outputs if output)):
            return False
        largest = max(operands, key=_size)
        if largest.variable or largest.constant:
            return True
        return not (largest in self._wide or largest in self._cast_results or largest in self._computed_on)

    def _keep(self, node: Node) -> None:
        self._read_narrow_forms(node)
        self._nodes.append(node)

    def _read_narrow_forms(self, node: Node) -> None:
        node.substitute({value: self._narrow_form(value) for value in node.reads() if _is_narrow(value)})

    def _widen(self, node: Node) -> None:
        operator = node.operator
        promotes = operator.elementwise and not (operator.quantizes or operator.dequantizes)
        args = self._promoted(node) if promotes else node.args
        form = self._rounded_form if self._decides(node) else self._wide_form
        wide_args = []
        for position, (name, arg) in enumerate(zip(operator.arguments, args)):
            if name in _TYPE_ARGUMENTS and type(arg) is int and arg in HALF_TYPES:
                arg = int(FLOAT32)
            elif position not in operator.writes:
                (arg,) = mapped(lambda item: form(item) if _is_narrow(item) else item, [arg])
            wide_args.append(arg)
        narrow = list(filter(_is_narrow, node.outputs))
        self._wide |= {output: self._named(replace(output, scalar_type=FLOAT32), output) for output in narrow}
        outputs = tuple(self._wide.get(output, output) for output in node.outputs)
        self._nodes.append(Node(operator, tuple(wide_args), outputs, node.origins, node.many, inferred=True))
        for output in narrow:
            if output in self._roots:
                self._add_cast(self._wide[output], output)

    def _decides(self, node: Node) -> bool:
        """Whether a last digit of an operand can change the result altogether, so that it must be the file's."""
        operator = node.operator
        # A quantized layer rounds anyway, and attention's test for a hidden row is a part of its pattern.
        if operator.quantizes or (node.name == "aten::eq.Tensor_out" and node.arg("other") == -math.inf):
            return False
        read = (output for output in node.outputs if output in self._read)
        return operator.discontinuous or any(out and out.scalar_type not in FLOAT_TYPES for out in read)

    def _promoted(self, node: Node) -> list[Any]:
        """An elementwise node's arguments, with its operands rounded to their common type if that has 16 bits."""
        args = list(node.args)
        places = [place for place, kinds in enumerate(node.operator.kinds) if TENSOR in kinds]
        places = [place for place in places if isinstance(args[place], Value | int | float)]
        if all(_is_narrow(args[place]) for place in places):
            return args
        common = scalar_type_of(result_type(*(_example(args[place]) for place in places)))
        if node.name == _LDEXP or (node.name in _SCALINGS and _size(node.arg("other")) == 1):
            places = places[:1]
        for place in places if common in HALF_TYPES else ():
            if not isinstance(args[place], Value):
                with np.errstate(over="ignore"):
                    number = cast(float(args[place]), numpy_dtype(common)).item()
                args[place] = args[place] if number == args[place] else number
            elif args[place].scalar_type not in (common, *_SMALL_INTEGERS):
                args[place] = self._cast(self._narrow_form(args[place]), common)
        return args

    def _narrow_form(self, value: Value) -> Value:
        is_made = value not in self._wide or value in self._roots
        return value if is_made else self._cast(self._wide[value], value.scalar_type)

    def _wide_form(self, value: Value) -> Value:
        return self._wide.get(value) or self._rounded_form(value)

    def _rounded_form(self, value: Value) -> Value:
        """In float32, with no more digits than the file's type has."""
        if value.constant:
            return Value.of(widened(value.constant))
        return self._cast(self._narrow_form(value), FLOAT32)

    def _cast(self, value: Value, to: ScalarType) -> Value:
        if value.variable or (value, to) not in self._casts:
            self._casts[value, to] = replace(value, scalar_type=to, constant=None, variable=False)
            self._add_cast(value, self._casts[value, to])
        return self._casts[value, to]

    def _add_cast(self, source: Value, result: Value) -> None:
        self._nodes.append(Node(operator_named(CAST), (source, False, None), (result,), (), inferred=True))

    def _named(self, value: Value, like: Value) -> Value:
        if like in self._names:
            self._names[value] = self._names[like]
        return value


def _is_narrow(arg: object) -> TypeGuard[Value]:
    return type(arg) is Value and arg.scalar_type in HALF_TYPES


def _needs_own_types(node: Node) -> bool:
    operator = node.operator
    if not node.inferred or operator.depends_on_type or operator.random or operator.reads_layout or operator.resizes:
        return True
    if any(output and (type(output) is not Value or output.variable) for output in node.outputs):
        return True
    if any(type(v) is Value and v.scalar_type is ScalarType.COMPLEX32 for v in (*node.outputs, *node.reads())):
        return True
    return bool(operator.writes and not operator.reads_narrow)


def _only_moves(node: Node) -> bool:
    operator = node.operator
    accumulates = "accumulate" in operator.positions and node.arg("accumulate")
    return (operator.moves or operator.copies) and not accumulates


def _is_widening(node: Node) -> bool:
    return node.operator.copies and _is_narrow(node.input) and node.output.scalar_type is FLOAT32


def _rounds(node: Node) -> bool:
    """Whether it is a cast of the file's own that may lose digits, or that must see an operand's own."""
    if not (_only_moves(node) and node.outputs):
        return False
    target = next(filter(None, node.outputs)).scalar_type
    sources = {value.scalar_type for value in leaves(node.args) if isinstance(value, Value)}
    if node.operator.copies:
        return target is not FLOAT32 and not sources <= {target, *_SMALL_INTEGERS}
    return target in HALF_TYPES and not sources.intersection(FLOAT_TYPES) <= {target}


def _rounds_quotient(node: Node) -> bool:
    """PyTorch rounds a quotient by a tensor to 16 bits before it drops the fraction."""
    return _is_narrow(node.output) and _size(node.arg("other")) != 1


def _size(operand: Any) -> int:
    return math.prod(operand.bound) if isinstance(operand, Value) else 1


def _example(operand: Value | float) -> Any:
    """What type promotion takes for it."""
    if not isinstance(operand, Value):
        return type(operand)()
    return np.zeros((1,) * min(operand.rank, 1), numpy_dtype(operand.scalar_type))
