"""How much arithmetic a node is, by the usual count: the multiply-adds of its products, at its upper bounds."""

import math

from pte.graph.ir import Node
from pte.graph.vocabulary import CONVOLUTION, LINEAR, aten

# The argument whose last axis is the depth of the product.
_DEPTH_ARGUMENT = dict.fromkeys(aten(f"{LINEAR} mm bmm pte::matmul pte::quantized_linear pte::dynamic_linear"), 0)
_DEPTH_ARGUMENT["aten::addmm.out"] = 1


def multiply_adds(node: Node) -> int:
    if not node.inferred:
        return 0
    if node.name in _DEPTH_ARGUMENT:
        return math.prod((*node.output.bound, node.args[_DEPTH_ARGUMENT[node.name]].bound[-1]))
    if node.name in (CONVOLUTION, "pte::quantized_convolution"):
        is_transposed = node.name == CONVOLUTION and node.args[6]
        return math.prod((*(node.args[0] if is_transposed else node.output).bound, *node.args[1].bound[1:]))
    if node.name == "pte::attention":
        depth, length = node.args[1].bound[-2:]
        return math.prod((*node.output.bound[:-1], length, depth + node.output.bound[-1]))
    return 0
