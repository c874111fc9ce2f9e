"""The rewrite that updates state in place, where the file copies all of it to change a few rows."""

from collections import defaultdict
from typing import Any

from pte.graph.ir import Graph, Node, Value, substituted
from pte.kernels.table import operator_named


def update_state_in_place(graph: Graph) -> None:
    """`new = index_put(state, ...); ...; copy_(state, new)` becomes `index_put_(state, ...)`."""
    if len(graph.blocks) > 1:
        return  # A value could be read in another block, after the state's next change.
    (block,) = graph.blocks
    touching: dict[Any, list[Node]] = defaultdict(list)
    for node in block.nodes:
        for value in (*node.reads(), *node.outputs):
            touching[value].append(node)
    renamed: dict[Value, Value] = {}
    changed: dict[Node, Node | None] = {}
    for state in graph.state:
        # The old elements must have no reader after the update.
        update, copy = (None, None, *touching[state])[-2:]
        if update and copy and _is_update(update, copy, state) and state not in graph.roots():
            renamed[update.output] = state
            in_place, origins = operator_named("aten::index_put_"), update.origins + copy.origins
            changed |= {update: Node(in_place, update.args, (), origins, inferred=update.inferred), copy: None}
    block.nodes = list(filter(None, map(changed.get, block.nodes, block.nodes)))
    graph.outputs = substituted(renamed, graph.outputs)
    for node in block.nodes:
        node.substitute(renamed)


def _is_update(update: Node, copy: Node, state: Value) -> bool:
    if (update.name, copy.name) != ("aten::index_put.out", "aten::copy_") or update.input is not state:
        return False
    is_like_state = (update.output.shape, update.output.scalar_type) == (state.shape, state.scalar_type)
    return is_like_state and copy.input is state and copy.arg("src") is update.output
