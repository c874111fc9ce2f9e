"""The names of traced tensors, which are the same on every backend."""

from collections.abc import Iterator

from pte.graph.calls import Call
from pte.graph.ir import Value


def out_names(position: int, call: Call) -> list[str]:
    """For the outs of the instruction at that position."""
    return _numbered(f"{position}:{call.operator.name}", len(call.outs))


def inner_names(position: int, call: Call) -> Iterator[tuple[Value, str]]:
    """For the results of the nodes inside a delegate's payload."""
    for index, node in enumerate(call.subgraph.nodes if call.subgraph else ()):
        names = _numbered(f"{position}.{index}:{node.operator.name}", len(node.outputs))
        yield from ((output, name) for output, name in zip(node.outputs, names) if isinstance(output, Value))


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}[{index}]" if index else name for index in range(count)]
