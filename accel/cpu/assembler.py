"""The engine's own steps, from their fields by name."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from pte.accel.cpu.target import limit, step_layout
from pte.accel.cpu.view import View
from pte.core.layout import round_up
from pte.core.record import replace
from pte.graph.assembly import Assembler, UnlinkedStep, int64
from pte.graph.buffers import Buffer
from pte.graph.ir import Node, Value
from pte.plan.plan import Failure


class EngineAssembler(Assembler):
    def emit(self, name: str, fields: dict[str, Any], scratch: int = 0, failure: Failure | None = None) -> None:
        """A field is an integer, a float, a view (its address), None (zero), or lists of those."""
        layout = step_layout(name)
        assert fields.keys() == layout.fields.keys(), fields.keys() ^ layout.fields.keys()
        words = [0] * layout.size
        additions: list[tuple[int, int]] = []
        addresses: list[tuple[int, Buffer]] = []
        for field, value in _flattened(layout.fields, fields):
            if type(value) is int:
                words[field] = int64(value)
            elif isinstance(value, float):
                (words[field],) = struct.unpack("q", struct.pack("d", value))
            else:
                if isinstance(value, View):
                    addresses.append((field, value.buffer))
                    value = value.offset * value.scalar_type.itemsize
                register, words[field] = self.operand(value or 0)
                if register:
                    additions.append((field, register))
        scratch = round_up(scratch, limit("CACHE_LINE"))
        self.steps.append(UnlinkedStep(layout.opcode, words, additions, addresses, failure, scratch))

    def attribute(self, nodes: tuple[Node, ...], results: Sequence[tuple[Value, View]] = ()) -> None:
        """Say that the last step does these nodes, and completes these values."""
        self.steps[-1].nodes += nodes
        self.steps[-1].results = (*self.steps[-1].results, *results)

    def rename(self, buffers: Mapping[Buffer, Buffer]) -> None:
        """Have every step use the second buffer of each pair in place of the first."""
        for step in self.steps:
            step.addresses = [(field, buffers.get(buffer, buffer)) for field, buffer in step.addresses]
            step.results = [
                (value, replace(view, buffer=buffers[view.buffer]) if view.buffer in buffers else view)  # type: ignore[type-var]
                for value, view in step.results
            ]


def _flattened(layout: Mapping[str, tuple[int, tuple[int, ...]]], fields: dict[str, Any]) -> list[tuple[int, Any]]:
    """Each value with the number of its word. An array has one or two dimensions, and may be given in part."""
    flat: list[tuple[int, Any]] = []
    for name, (first, dimensions) in layout.items():
        value = fields[name]
        if not dimensions:
            flat.append((first, value))
            continue
        rows = value if dimensions[1:] else [value]
        assert len(value) <= dimensions[0] and all(len(row) <= dimensions[-1] for row in rows)
        for index, row in enumerate(rows):
            flat += enumerate(row, first + index * dimensions[-1])
    return flat
