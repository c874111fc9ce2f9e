"""The rewrite that lets a call ask for only the last rows of a result, such as the last position's logits."""

from pte.graph.ir import Graph, Node, Value, count_reads
from pte.graph.vocabulary import LINEAR, RESHAPE
from pte.kernels.symbolic import Expr, Shape, minimum, symbol
from pte.kernels.table import operator_named


def limit_rows(graph: Graph, result: Value) -> None:
    """If the result is a linear layer's, that layer reads only the last `graph.row_limit` rows of its input."""
    nodes = graph.blocks[-1].nodes
    chain = _chain_to(result, nodes, graph) if _has_rows(result, result) else []
    if not chain:
        return
    graph.row_limit = symbol(lower=1)
    layer, all_rows = chain[0], result.shape[-2]
    rows = minimum(all_rows, graph.row_limit)

    def limited(shape: Shape) -> Shape:
        return (*shape[:-2], rows, shape[-1])

    last = Value(layer.input.scalar_type, limited(layer.input.shape))
    arguments = (layer.input, -2, all_rows - rows, None, 1)
    nodes.insert(
        nodes.index(layer), Node(operator_named("aten::slice_copy.Tensor_out"), arguments, (last,), (), inferred=True)
    )
    for node in chain:
        node.output.shape = limited(node.output.shape)
        changes = (
            {"input": last} if node is layer else {"size": list(node.output.shape)} if node.name == RESHAPE else {}
        )
        nodes[nodes.index(node)] = Node(
            node.operator, tuple(node.args_with(**changes)), node.outputs, node.origins, inferred=True
        )


def _chain_to(result: Value, nodes: list[Node], graph: Graph) -> list[Node]:
    """A linear layer and then the nodes that make the result of it, row by row. Empty if there is no such layer."""
    producers = {node.output: node for node in nodes if len(node.outputs) == 1 and node.inferred}
    reads = count_reads(graph.nodes(), graph.roots())
    chain: list[Node] = []
    value = result
    while (node := producers.get(value)) and reads[value] == 1 and not (node.has_effect or node.operator.random):
        chain.insert(0, node)
        if node.name == LINEAR or (node.name == "pte::dynamic_linear" and node.arg("nonbatch_dims") == 1):
            return chain if _has_rows(node.input, result) and not node.input.variable else []
        operands = [operand for operand in node.reads() if not _is_same_for_all_rows(operand)]
        keeps_rows = node.name == RESHAPE or node.operator.elementwise or node.operator.copies
        if not (
            keeps_rows and len(operands) == 1 and isinstance(operands[0], Value) and _has_rows(operands[0], result)
        ):
            break
        value = operands[0]
    return []


def _has_rows(value: Value, result: Value) -> bool:
    """As many as the result, which varies. In a batch the last rows are no matrix, and each call would copy them."""
    rows = value.shape[-2] if value.rank > 1 else 0
    return isinstance(rows, Expr) and rows == result.shape[-2] and set(value.shape[:-2]) <= {1}


def _is_same_for_all_rows(operand: object) -> bool:
    return type(operand) is Value and operand.shape[-2:-1] in ((), (1,))
