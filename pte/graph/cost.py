"""How much arithmetic an operator is, by the usual count: the multiply-adds of its products."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from pte.graph.ir import Node
from pte.graph.vocabulary import CONVOLUTION, LINEAR, aten

# The argument whose last axis is the depth of the product.
_DEPTH_ARGUMENT = dict.fromkeys(aten(f"{LINEAR} mm bmm pte::matmul pte::quantized_linear pte::dynamic_linear"), 0)
_DEPTH_ARGUMENT["aten::addmm.out"] = 1


def multiply_adds(node: Node) -> int:
    """With dynamic sizes at their bounds."""
    return count_for(node.name, node.args, node.outputs, lambda value: value.bound) if node.inferred else 0


def count_for(name: str, args: Sequence[Any], outputs: Sequence[Any], shape: Callable[[Any], Sequence[int]]) -> int:
    """For arguments that the operator accepts. `shape` gives the sizes of one that is a tensor."""
    if name in _DEPTH_ARGUMENT:
        return math.prod((*shape(outputs[0]), *shape(args[_DEPTH_ARGUMENT[name]])[-1:]))
    if name in (CONVOLUTION, "pte::quantized_convolution"):
        is_transposed = name == CONVOLUTION and args[6]
        return math.prod((*shape(args[0] if is_transposed else outputs[0]), *shape(args[1])[1:]))
    if name == "pte::attention":
        (depth, length), (*rows, width) = shape(args[1])[-2:], shape(outputs[0])
        return math.prod((*rows, length, depth + width))
    return 0
