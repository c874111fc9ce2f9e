"""MIL's types, and its constants: inline, or in the file of weights."""

import math
import struct
from typing import Any

import numpy as np

from pte.core.dtypes import decode, storage_dtype
from pte.core.errors import InvalidProgram, NotSupported
from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.format.layout import checked_sizes
from pte.format.payload import part_of
from pte.format.records import Extent
from pte.graph.constant import Constant
from pte.graph.ir import Value
from pte.graph.payloads import bits

_STRING = 2
_WHOLE_BYTES = {1: "BOOL", 10: "FLOAT16", 11: "FLOAT32", 12: "FLOAT64", 13: "BFLOAT16", 21: "INT8", 22: "INT16"}
_WHOLE_BYTES |= {23: "INT32", 24: "INT64", 31: "UINT8", 32: "UINT16", 33: "UINT32", 34: "UINT64"}
_SIGNED_NIBBLES, _BITS = 25, {25: 4, 35: 4, 36: 2, 37: 1, 38: 6, 39: 3}
_FLOAT8 = (40, 41)
# The converter narrows the model's int64 for the device. As int64 again, they cannot wrap where the model's do not.
_NARROWED = (ScalarType.INT16, ScalarType.UINT16, ScalarType.INT32, ScalarType.UINT32)
_BLOB, _BLOB_MARK = struct.Struct("<IIQQ"), 0xDEADBEEF


@record(frozen=True)
class TensorType:
    """A size that varies is None. With fewer than 8 `bits`, elements are packed."""

    stored: ScalarType
    sizes: tuple[int | None, ...]
    bits: int

    @property
    def scalar_type(self) -> ScalarType:
        return ScalarType.INT64 if self.stored in _NARROWED else self.stored

    @property
    def fixed_sizes(self) -> tuple[int, ...]:
        sizes = tuple(size for size in self.sizes if size is not None)
        if len(sizes) < len(self.sizes):
            raise InvalidProgram("a constant or a state has a size that varies")
        return checked_sizes(sizes)


def tensor_type(given: Any) -> TensorType:
    tensor = given.tensor
    if not given.HasField("tensor") or tensor.rank != len(tensor.dimensions):
        raise NotSupported("a value of the Core ML payload is not a tensor of a known rank")
    sizes = tuple([size.known.size if size.HasField("known") else None for size in tensor.dimensions])
    if tensor.datatype in _BITS:
        stored = ScalarType.INT8 if tensor.datatype == _SIGNED_NIBBLES else ScalarType.UINT8
        return TensorType(stored, sizes, _BITS[tensor.datatype])
    if tensor.datatype in _FLOAT8:
        raise NotSupported("the Core ML payload has floats of 8 bits")
    if tensor.datatype not in _WHOLE_BYTES:
        raise InvalidProgram(f"unknown datatype {tensor.datatype}")
    stored = ScalarType[_WHOLE_BYTES[tensor.datatype]]
    return TensorType(stored, sizes, 8 * stored.itemsize)


def constant(value: Any, weights: Extent | None) -> Value | str:
    if value.type.tensor.datatype == _STRING:
        return "".join(value.immediate.elements.strings.items)
    kind = tensor_type(value.type)
    sizes = kind.fixed_sizes
    count = math.prod(sizes)
    if kind.bits < 8:
        packed = _elements(value, weights, ScalarType.UINT8, (-(-count * kind.bits // 8),))
        unpack = bits.signed if kind.stored is ScalarType.INT8 else bits.unpacked
        return Value.of(Constant.computed(kind.stored, sizes, unpack, packed, kind.bits, count))
    stored = _elements(value, weights, kind.stored, sizes)
    return Value.of(
        stored if kind.stored is kind.scalar_type else Constant.computed(kind.scalar_type, sizes, np.asarray, stored)
    )


def _elements(value: Any, weights: Extent | None, scalar_type: ScalarType, sizes: tuple[int, ...]) -> Constant:
    count = math.prod(sizes)
    if value.HasField("blob"):
        return Constant.stored(_blob(weights, value.blob.offset, count * scalar_type.itemsize), scalar_type, sizes)
    items = next((field.items for _, field in value.immediate.elements.ListFields()), b"")
    if isinstance(items, bytes) and len(items) == count * scalar_type.itemsize:
        elements = decode(np.frombuffer(items, storage_dtype(scalar_type)), scalar_type)
    elif not isinstance(items, bytes) and len(items) == count and not value.immediate.elements.HasField("strings"):
        elements = np.array(items[:])
    else:
        raise InvalidProgram(f"a constant of sizes {list(sizes)} has other elements than it should")
    with np.errstate(all="ignore"):
        return Constant.of(elements.reshape(sizes), scalar_type)


def _blob(weights: Extent | None, offset: int, size: int) -> Extent:
    """The offset is that of a record, which says where the elements are."""
    if weights is None:
        raise InvalidProgram("it lacks its file of weights")
    mark, _, stored_size, start = _BLOB.unpack(part_of(weights, offset, _BLOB.size, "a weight's record").read())
    if mark != _BLOB_MARK or stored_size != size:
        raise InvalidProgram(f"the record of the weight at {offset:,} is damaged, or is not one of {size:,} bytes")
    return part_of(weights, start, size, "a weight")
