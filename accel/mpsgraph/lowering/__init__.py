"""How each operator becomes MPSGraph's operations. A lowering relies on what the operator's shape rule has required."""

from pte.accel.mpsgraph.builder import GraphBuilder, refuse_unless
from pte.accel.mpsgraph.lowering import elementwise, movement, products, reductions, windows
from pte.core.errors import NotSupported
from pte.graph.handlers import Handlers
from pte.graph.ir import Node

LOWERINGS = Handlers(*(family.lowerings for family in (elementwise, movement, products, reductions, windows)))


def lower(builder: GraphBuilder, node: Node) -> None:
    lowering = LOWERINGS.find(node.operator)
    if lowering is None:
        raise NotSupported("it has no such operation")
    refuse_unless(lowering.accepts(node.args), "it does not take these arguments")
    builder.node = node
    builder.define(lowering.call(builder, node.args))
