"""How each operator becomes MPSGraph's operations. A lowering relies on what the operator's shape rule has required."""

from pte.accel.mpsgraph.builder import Builder, refuse_unless
from pte.accel.mpsgraph.lowering import elementwise, movement, products, reductions, windows
from pte.graph.ir import Node
from pte.graph.signatures import accepts

LOWERINGS = {
    name: lowering
    for family in (elementwise, movement, products, reductions, windows)
    for name, lowering in family.lowerings.items()
}


def lower(builder: Builder, node: Node) -> None:
    refuse_unless(node.name in LOWERINGS, "it has no such operation")
    refuse_unless(accepts(LOWERINGS[node.name], node.args), "it does not take these arguments")
    builder.node = node
    builder.define(LOWERINGS[node.name](builder, *node.args))
