"""Splits each block into regions for backends, and nodes that are left to the reference kernels."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from pte.core.record import record
from pte.graph.backend import Backend, Region
from pte.graph.ir import Graph, Node, Value


@record(frozen=True)
class Fallback:
    node: Node
    reason: str


def partition(graph: Graph, backends: Sequence[Backend], no_backend: str) -> list[list[Region | Fallback]]:
    """Each node goes to the first backend that takes it. `no_backend` says why the CPU engine is not among them."""
    reasons: dict[Node, str] = {}

    def taker(node: Node) -> Backend | None:
        refusals, found = [], None
        for backend in backends:
            if (refusal := backend.refusal(node)) is None:
                found = backend
                break
            refusals.append(refusal)
        if found is None and no_backend:
            refusals.append(no_backend)
        if refusals:
            reasons[node] = "; ".join(refusals)
        return found

    runs = [[(backend, list(nodes)) for backend, nodes in groupby(block.nodes, taker)] for block in graph.blocks]
    crossing: set[Any] = set(graph.roots())
    for backend, nodes in (run for block in runs for run in block):
        inner = {output for node in nodes for output in node.outputs} if backend else set()
        crossing.update(value for node in nodes for value in node.reads() if value not in inner)

    def parts(backend: Backend | None, nodes: list[Node]) -> Sequence[Region | Fallback]:
        if backend is None:
            return [Fallback(node, reasons[node]) for node in nodes]
        outputs = (out for node in nodes for out in node.outputs if isinstance(out, Value) and out in crossing)
        return [Region(backend, nodes, frozenset(outputs), reasons)]

    return [[part for run in block for part in parts(*run)] for block in runs]
