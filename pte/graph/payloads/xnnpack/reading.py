"""An XNNPACK payload as checked records. No weight is read."""

import math
import struct
from typing import Any, TypeAlias

from pte.core.errors import InvalidProgram
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.format.layout import checked_sizes
from pte.format.payload import PayloadNode, nodes_of, part_of, root_of
from pte.format.records import Extent
from pte.format.storage import pick
from pte.graph.payloads.site import CallSite
from pte.graph.payloads.xnnpack.tables import GRAPH

IDENTIFIERS = (b"XN00", b"XN01")
_HEADER = struct.Struct("<4x4sHIIIQ")
_IS_INPUT, _IS_OUTPUT = 1, 2
_FOUR_BITS = (8, 10)
# By datatype: the type of a stored element, and the kind of quantization that goes with it.
DATATYPES = {
    1: (ScalarType.FLOAT32, None),
    2: (ScalarType.FLOAT16, None),
    3: (ScalarType.INT8, "PerTensor"),
    4: (ScalarType.UINT8, "PerTensor"),
    5: (ScalarType.INT32, "PerTensor"),
    6: (ScalarType.INT8, "PerChannel"),
    7: (ScalarType.INT32, "PerChannel"),
    8: (ScalarType.UINT8, "PerChannel"),
    9: (ScalarType.FLOAT32, "Dynamic"),
    10: (ScalarType.UINT8, "PerGroup"),
    11: (ScalarType.FLOAT32, "Dynamic"),
    12: (ScalarType.INT32, None),
    13: (ScalarType.FLOAT32, None),
    14: (ScalarType.BFLOAT16, None),
}


@record(frozen=True)
class PerTensor:
    scale: float
    zero_point: int


@record(frozen=True)
class PerChannel:
    """A float32 scale for each position along `axis`."""

    scales: Extent
    axis: int


@record(frozen=True)
class FourBits:
    """A matrix with two elements in a byte, and a scale for each of `groups` equal parts of a row.

    With `rounded`, the scales are stored as float32 but count only to bfloat16's precision.
    """

    scales: Extent
    scale_type: ScalarType
    groups: int
    rounded: bool = False


@record(frozen=True)
class Dynamic:
    """Quantized to int8 at run time, with parameters that the last `nonbatch_dims` axes share."""

    nonbatch_dims: int


Quantization: TypeAlias = PerTensor | PerChannel | FourBits | Dynamic | None


@record(frozen=True)
class XnnpackValue:
    """`dims` are exact only for a constant. `input` and `output` are positions in the delegate call."""

    scalar_type: ScalarType
    dims: tuple[int, ...]
    quantization: Quantization
    data: Extent | None
    input: int | None
    output: int | None

    @property
    def stored_dims(self) -> tuple[int, ...]:
        return _stored_dims(self.dims, self.quantization)


@record(frozen=True)
class XnnpackGraph:
    """Nodes in running order, and values by the id that nodes use."""

    nodes: tuple[PayloadNode, ...]
    values: dict[int, XnnpackValue]


def read_xnnpack(payload: Extent, site: CallSite) -> XnnpackGraph:
    reader = _Reader(payload, site)
    return XnnpackGraph(nodes_of(reader.root.nodes), dict(map(reader.value, reader.root.values)))


class _Reader:
    def __init__(self, payload: Extent, site: CallSite) -> None:
        self._site = site
        self._flatbuffer = payload
        self._constants: Extent | None = None
        head = part_of(payload, 0, min(payload.size, _HEADER.size), "the header").read()
        if bytes(head[4:8]) == b"XH00":
            if len(head) < _HEADER.size:
                raise InvalidProgram("the header is cut short")
            _, _, start, size, constants_start, constants_size = _HEADER.unpack(head)
            self._flatbuffer = part_of(payload, start, size, "the flatbuffer")
            self._constants = part_of(payload, constants_start if constants_size else 0, constants_size, "the data")
        self.root = root_of(self._flatbuffer, GRAPH, *IDENTIFIERS)

    def value(self, row: Any) -> tuple[int, XnnpackValue]:
        content = row.content and row.content.value
        tensor, parameters = content if content and row.content.kind == "Quantized" else (content, None)
        if tensor is None:
            raise InvalidProgram("a value has no tensor")
        if tensor.datatype not in DATATYPES:
            raise InvalidProgram(f"value {tensor.id} has the unknown datatype {tensor.datatype}")
        scalar_type, scheme = DATATYPES[tensor.datatype]
        if scheme != (parameters and parameters.kind):
            raise InvalidProgram(f"the quantization of value {tensor.id} does not fit its datatype {tensor.datatype}")
        dims = checked_sizes(tensor.dims)
        quantization = self._quantization(tensor, *parameters) if parameters else None
        if tensor.dynamic_datatype and scheme is None:
            quantization = Dynamic(1)
        if tensor.constant:
            size = math.prod(_stored_dims(dims, quantization)) * scalar_type.itemsize
            data = self._constant(tensor.constant, size)
        else:
            data = None
        input, output = (tensor.position if tensor.flags & flag else None for flag in (_IS_INPUT, _IS_OUTPUT))
        return tensor.id, XnnpackValue(scalar_type, dims, quantization, data, input, output)

    def _quantization(self, tensor: Any, scheme: str, row: Any) -> Quantization:
        if scheme == "Dynamic":
            return Dynamic(row.nonbatch_dims)
        if scheme == "PerTensor":
            if not 0 < row.scale < math.inf:
                raise InvalidProgram(f"value {tensor.id} has the scale {row.scale}")
            return PerTensor(*row)
        channels = pick(tensor.dims, row.axis, f"value {tensor.id}: axis")
        if tensor.datatype not in _FOUR_BITS:
            return PerChannel(self._scales(row, channels * 4), row.axis)
        if len(tensor.dims) != 2 or row.axis or not all(tensor.dims):
            raise InvalidProgram(f"value {tensor.id} has 4-bit elements, but is not a matrix with scales by row")
        if scheme == "PerChannel":
            return FourBits(self._scales(row, channels * 4), ScalarType.FLOAT32, 1)
        if row.group_size < 1 or tensor.dims[1] % row.group_size:
            raise InvalidProgram(f"rows of {tensor.dims[1]} elements do not divide into groups of {row.group_size}")
        groups = tensor.dims[1] // row.group_size
        scale_type = ScalarType.BFLOAT16 if row.constant else ScalarType.FLOAT32
        scales = self._scales(row, channels * groups * scale_type.itemsize)
        return FourBits(scales, scale_type, groups, rounded=not row.constant)

    def _scales(self, row: Any, size: int) -> Extent:
        return (
            self._constant(row.constant, size) if row.constant else self._inline(row.scales, size, "a list of scales")
        )

    def _constant(self, index: int, size: int) -> Extent:
        what = f"constant {index}"
        if self._constants is None:
            return self._inline(pick(self.root.inline_constants, index, "constant").span, size, what)
        entry = pick(self.root.constants, index, "constant")
        if entry.size < size:
            raise InvalidProgram(f"{what} needs {size:,} bytes, but only {entry.size:,} are stored")
        return self._site.named(entry.key, size) if entry.key else part_of(self._constants, entry.offset, size, what)

    def _inline(self, span: tuple[int, int], size: int, what: str) -> Extent:
        return part_of(part_of(self._flatbuffer, *span, what), 0, size, what)


def _stored_dims(dims: tuple[int, ...], quantization: Quantization) -> tuple[int, ...]:
    return (dims[0], (dims[1] + 1) // 2) if isinstance(quantization, FourBits) else dims
