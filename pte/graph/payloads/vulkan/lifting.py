"""A Vulkan payload's values and calls."""

import math
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from pte.core.errors import InvalidProgram, NotSupported
from pte.core.limits import require_within
from pte.core.scalar_type import ScalarType
from pte.format.layout import checked_sizes
from pte.format.payload import PayloadNode, part_of, root_of
from pte.format.records import Extent, TensorRecord
from pte.format.storage import pick
from pte.graph.constant import Constant
from pte.graph.ir import Value
from pte.graph.payloads.aten.calls import Calls
from pte.graph.payloads.aten.names import qualified
from pte.graph.payloads.composer import Composer
from pte.graph.payloads.site import CallSite, require_known
from pte.graph.payloads.vulkan import tables
from pte.graph.payloads.vulkan.rows import rows
from pte.graph.subgraph import Subgraph
from pte.kernels.shapes import FLOAT_TYPES
from pte.plan.interface import TensorBounds

MAGIC = b"\0\0\0\0VH00"
_HEADER = struct.Struct("<8sHIIIQ")
# Each gives its first argument again, in the form that another shader wants.
_RESTAGING = ("et_vk::prepack.default", "aten::clone.default")
# The arguments that a row changes in place.
_WRITES = {"et_vk::adamw_step.default": (0, 1, 2)}


def lift(payload: Extent, site: CallSite) -> Subgraph:
    return _Lifter(payload, site).lift()


class _Lifter:
    def __init__(self, payload: Extent, site: CallSite) -> None:
        flatbuffer, self._bytes = payload, part_of(payload, 0, 0, "the data")
        magic, _, start, size, data_start, data_size = _HEADER.unpack(
            part_of(payload, 0, _HEADER.size, "the header").read()
        )
        if magic == MAGIC:
            flatbuffer = part_of(payload, start, size, "the flatbuffer")
            self._bytes = part_of(payload, data_start, data_size, "the data") if data_size else self._bytes
        self._graph = root_of(flatbuffer, tables.GRAPH, *tables.IDENTIFIERS)
        self._nodes = [PayloadNode(qualified(call.target), call.args) for call in self._graph.calls]
        self._emit = Composer(site)
        self._calls = Calls(self._emit, rows)
        self._known: dict[int, Any] = {}
        # The state that each of these ids stands for.
        self._state: dict[int, Value] = {}
        self._arguments = 0

    def lift(self) -> Subgraph:
        graph, emit = self._graph, self._emit
        require_known(node.kind for node in self._nodes if not self._calls.has(node.kind))
        first_output = len(emit.args) - len(graph.outputs)
        if first_output < len(graph.inputs):
            raise NotSupported(
                f"Vulkan payload: it has {len(graph.inputs) + len(graph.outputs)} arguments, and is given "
                f"{len(emit.args)}; if the model changes a buffer, export it again with alias_buffer_mutations"
            )
        for id, position in zip(graph.inputs, self._input_positions(first_output)):
            self._known[id] = self._input(id, position)
        self._find_state()
        emit.lift_nodes("", self._nodes, self._call)
        for position, id in enumerate(graph.outputs, first_output):
            emit.any_output(position, self._value(id))
        return emit.subgraph()

    def _input_positions(self, count: int) -> Iterator[int]:
        """Older exporters leave out an input that nothing reads, so each is the next argument of its sizes."""
        spare, position = count - len(self._graph.inputs), 0
        for id in self._graph.inputs:
            while spare and not self._is_like(id, self._emit.args[position]):
                spare, position = spare - 1, position + 1
            yield position
            position += 1

    def _is_like(self, id: int, argument: Any) -> bool:
        bounds = self._bounds(id)
        if bounds is None or not isinstance(argument, TensorRecord):
            return bounds is None
        return bounds.sizes == argument.sizes and (bounds.scalar_type in FLOAT_TYPES) == (
            argument.scalar_type in FLOAT_TYPES
        )

    def _input(self, id: int, position: int) -> Any:
        bounds = self._bounds(id)
        if bounds is None:
            return self._emit.number_input(position)
        value = self._emit.input(position)
        return self._emit.cast(value, bounds.scalar_type) if value.scalar_type in FLOAT_TYPES else value

    def _find_state(self) -> None:
        """Nothing marks it: it is a constant that a call writes to, or whose id a call gives to its result."""
        sources: dict[int, int] = {}
        written = set()
        for node in self._nodes:
            if not node.fields:
                raise InvalidProgram(f"a call of {node.kind!r} has no result")
            *args, result = node.fields
            operator = self._calls.operator(node.kind)
            writes = operator.writes if operator else _WRITES.get(node.kind, ())
            changed = [args[at] for at in writes if at < len(args)]
            written |= {sources.get(id, id) for id in (*changed, result)}
            if node.kind in _RESTAGING and args and result not in sources:
                sources[result] = sources.get(args[0], args[0])
        for id in sorted(written):
            kind, row = self._content(id)
            if kind == "Tensor" and row.constant >= 0:
                self._known[id] = self._emit.state(_type_of(row), row.dims, "", self._data(row))
                self._state[id] = self._known[id]
        self._state |= {id: self._state[source] for id, source in sources.items() if source in self._state}

    def _call(self, node: PayloadNode) -> None:
        *args, result = node.fields
        kind, row = self._content(result)
        ids = row.items if kind == "ValueList" else [result]
        if node.kind in _RESTAGING and args and result not in self._known:
            self._known[result] = self._value(args[0])
            return
        values = self._calls.lift(node.kind, list(map(self._value, args)), list(map(self._bounds, ids)))
        for id, value in zip(ids, values):
            if id in self._state and isinstance(value, Value):
                self._emit.update(self._state[id], value)
            self._known[id] = value

    def _content(self, id: int) -> Any:
        content = pick(self._graph.values, id, "value").content
        if content is None:
            raise InvalidProgram(f"value {id} has no content")
        return content

    def _bounds(self, id: int) -> TensorBounds | None:
        """Any size may vary. The exporter narrows int64 for the GPU, and that is undone."""
        kind, row = self._content(id)
        if kind != "Tensor":
            return None
        scalar_type = ScalarType.INT64 if _type_of(row) is ScalarType.INT32 else _type_of(row)
        return TensorBounds(scalar_type, checked_sizes(row.dims), (False,) * len(row.dims))

    def _value(self, id: int, in_list: bool = False) -> Any:
        if id in self._known:
            return self._known[id]
        kind, row = self._content(id)
        if kind == "Tensor" and row.constant >= 0:
            self._known[id] = self._constant(row)
            return self._known[id]
        if kind in ("Tensor", "Size"):
            raise InvalidProgram(f"value {id} is read before any call writes it")
        if not kind.endswith("List"):
            return None if kind == "Null" else row.value
        if in_list:
            raise InvalidProgram(f"value {id} is a list inside a list")
        self._arguments += len(row.items)
        require_within("MAX_ARGUMENTS", self._arguments, "arguments")
        return [self._value(item, True) for item in row.items] if kind == "ValueList" else list(row.items)

    def _constant(self, row: Any) -> Value:
        data = self._data(row)
        if data is None:
            return self._emit.constant(np.zeros(row.dims), _type_of(row))
        return Value.of(Constant.stored(data, _type_of(row), row.dims))

    def _data(self, row: Any) -> Extent | None:
        size = math.prod(checked_sizes(row.dims)) * _type_of(row).itemsize
        if not size:
            return None
        entry, what = pick(self._graph.constants, row.constant, "constant"), f"constant {row.constant}"
        if entry.key:
            return self._emit.site.named(entry.key, size)
        return part_of(part_of(self._bytes, entry.offset, entry.size, what), 0, size, what)


def _type_of(row: Any) -> ScalarType:
    if row.datatype not in tables.DATATYPES:
        raise InvalidProgram(f"unknown datatype {row.datatype}")
    return tables.DATATYPES[row.datatype]
