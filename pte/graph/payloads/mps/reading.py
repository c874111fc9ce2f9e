"""An MPS payload as checked records. No weight is read."""

import math
import struct
from typing import Any

from pte.core.errors import InvalidProgram
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.format.layout import checked_sizes
from pte.format.payload import PayloadNode, nodes_of, part_of, root_of
from pte.format.records import Extent
from pte.format.storage import pick
from pte.graph.payloads.mps.tables import GRAPH

IDENTIFIERS = (b"MP00",)
_HEADER = struct.Struct("<8sQQ")
_INT4 = 5
DATATYPES = {
    number: ScalarType[name]
    for first, names in (
        (1, "FLOAT16 FLOAT32 FLOAT64 BFLOAT16 UINT8 INT8 INT16 INT32 INT64"),
        (11, "UINT8 UINT16 UINT32 UINT64 BOOL COMPLEX32 COMPLEX64"),
    )
    for number, name in enumerate(names.split(), first)
}


@record(frozen=True)
class MpsValue:
    """`data` has at least the bytes of the elements, except that a single number may be stored in any type.

    A `packed` value has two 4-bit elements in each byte, and `dims` counts the bytes.
    """

    scalar_type: ScalarType
    dims: tuple[int, ...]
    data: Extent | None
    packed: bool


@record(frozen=True)
class MpsGraph:
    """Nodes in running order. An id indexes `values`. The call's arguments are the inputs and then the outputs."""

    nodes: tuple[PayloadNode, ...]
    values: tuple[MpsValue, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def read_mps(payload: Extent) -> MpsGraph:
    flatbuffer, segment = payload, None
    magic, start, size = _HEADER.unpack(part_of(payload, 0, _HEADER.size, "the header").read())
    # A bare flatbuffer has the same identifier, but starts with the offset of its root.
    if magic == b"\0\0\0\0MP00":
        segment = part_of(payload, start, size, "the data")
        flatbuffer = part_of(payload, _HEADER.size, max(start - _HEADER.size, 0), "the flatbuffer")
    root = root_of(flatbuffer, GRAPH, *IDENTIFIERS)
    for id in (*root.inputs, *root.outputs, *root.constants):
        pick(root.values, id, "value")
    constants = set(root.constants)
    values = (
        _value(id, row, _data(id, row, flatbuffer, segment) if id in constants else None)
        for id, row in enumerate(root.values)
    )
    return MpsGraph(nodes_of(root.nodes), tuple(values), root.inputs, root.outputs)


def scalar_type_of(datatype: int) -> ScalarType:
    if datatype not in DATATYPES:
        raise InvalidProgram(f"unknown datatype {datatype}")
    return DATATYPES[datatype]


def _data(id: int, row: Any, flatbuffer: Extent, segment: Extent | None) -> Extent:
    if segment is not None:
        return part_of(segment, row.offset, row.size, f"constant {id}")
    offset, size = row.inline.span if row.inline else (0, 0)
    return part_of(flatbuffer, offset, size, f"constant {id}")


def _value(id: int, row: Any, data: Extent | None) -> MpsValue:
    scalar_type, dims = scalar_type_of(row.datatype), checked_sizes(row.dims)
    if packed := row.datatype == _INT4:
        if len(dims) != 2 or dims[1] % 2:
            raise InvalidProgram(f"value {id} has 4-bit elements, but is not a matrix with rows of whole bytes")
        dims = (dims[0], dims[1] // 2)
    count = math.prod(dims)
    if data is not None and not (count == 1 and data.size in (1, 4, 8)):
        part_of(data, 0, count * scalar_type.itemsize, f"constant {id}")
    return MpsValue(scalar_type, dims, data, packed)
