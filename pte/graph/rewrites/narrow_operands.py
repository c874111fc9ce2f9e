"""The rewrite that hands a node its operands in 16 bits, where it would only read them through a cast to float32.

That is how attention reads a cache where it lies. It comes after the fusions, whose patterns are all in float32.
"""

from collections import defaultdict
from typing import Any

from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.graph.ir import Block, Graph, Node, Value, leaves
from pte.graph.rewrites.editor import remove_unread
from pte.graph.vocabulary import PERMUTE
from pte.kernels.shapes import HALF_TYPES

_VIEWS = (PERMUTE, "aten::expand_copy.out", "aten::slice_copy.Tensor_out", "aten::select_copy.int_out")


def use_narrow_operands(graph: Graph) -> None:
    for block in graph.blocks:
        _rewrite(block)
    remove_unread(graph)


def _rewrite(block: Block) -> None:
    producers: dict[Any, Node] = {}
    # For each variable, the casts of it that still equal it.
    fresh: dict[Any, set[Node]] = defaultdict(set)
    nodes, block.nodes = block.nodes, []
    for node in nodes:
        for name in node.operator.reads_narrow if node.inferred else ():
            path = _path_from_cast(node.arg(name), producers)
            if path and (not path[0].input.variable or path[0] in fresh[path[0].input]):
                node = _with(node, name, _repeated(path, block.nodes), node.outputs)
                node.origins = (*(origin for part in path for origin in part.origins), *node.origins)
                for part in path:
                    part.origins = ()
        block.nodes.append(node)
        producers |= {output: node for output in node.outputs[:1] if output and not output.variable}
        if node.operator.copies and node.inferred:
            fresh[node.input].add(node)
        for written in (*node.outputs, *leaves(node.args[position] for position in node.operator.writes)):
            fresh.pop(written, None)


def _path_from_cast(value: Value, producers: dict[Any, Node]) -> list[Node] | None:
    """A cast from 16 bits, and the nodes that then move its elements to where `value` has them."""
    path: list[Node] = []
    while (node := producers.get(value)) and node.inferred and value.scalar_type is ScalarType.FLOAT32:
        if not (node.operator.copies or node.operator.reshapes or node.name in _VIEWS):
            return None
        path.insert(0, node)
        value = node.input
        if value.scalar_type in HALF_TYPES:
            return path if node.operator.copies else None
    return None


def _repeated(path: list[Node], nodes: list[Node]) -> Value:
    """Adds the moves again, on what the cast reads."""
    value: Value = path[0].input
    for move in path[1:]:
        output = replace(move.output, scalar_type=value.scalar_type)
        nodes.append(_with(move, "input", value, (output,)))
        nodes[-1].origins, value = (), output
    return value


def _with(node: Node, name: str, operand: Value, outputs: tuple[Any, ...]) -> Node:
    args = tuple(node.args_with(**{name: operand}))
    return Node(node.operator, args, outputs, node.origins, node.many, node.inferred)
