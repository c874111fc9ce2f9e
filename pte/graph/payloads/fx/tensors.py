"""An fx payload's descriptions of tensors, and its constants."""

import math
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidProgram, NotSupported
from pte.core.scalar_type import ScalarType
from pte.format.layout import checked_layout, checked_sizes
from pte.graph.constant import Constant
from pte.graph.ir import Value
from pte.graph.payloads import layers
from pte.graph.payloads.bits import unpacked
from pte.graph.payloads.composer import Composer
from pte.graph.payloads.fx.gguf import KQuants
from pte.graph.payloads.fx.tables import DATATYPES
from pte.plan.interface import TensorBounds


def scalar_type_of(datatype: int) -> ScalarType:
    if datatype not in DATATYPES:
        raise InvalidProgram(f"unknown datatype {datatype}")
    return DATATYPES[datatype]


def bounds_of(meta: Any) -> TensorBounds:
    if meta is None:
        raise InvalidProgram("a tensor has no type and sizes")
    sizes = tuple(math.inf if most < 0 else most for _, most in meta.sizes)
    return TensorBounds(scalar_type_of(meta.datatype), sizes, tuple(least == most >= 0 for least, most in meta.sizes))


def sizes_of(meta: Any) -> tuple[int, ...]:
    if not all(bounds_of(meta).fixed):
        raise InvalidProgram("a constant or a buffer has a size that varies")
    return checked_sizes(tuple(most for _, most in meta.sizes))


def constant(emit: Composer, key: str, meta: Any) -> Value | KQuants:
    sizes, scheme = sizes_of(meta), meta.quantization and meta.quantization.scheme
    if not scheme:
        return _stored(emit, key, meta.datatype, sizes, meta.dim_order)
    if list(meta.dim_order) != sorted(meta.dim_order) or not sizes or 0 in sizes:
        raise NotSupported(f"the quantized weights {key!r} are empty, or are not stored row by row")
    if scheme.kind == "Codec":
        return KQuants(emit, key, scheme.value.name, sizes)
    return _affine(emit, key, sizes, scheme.value)


def _stored(emit: Composer, key: str, datatype: int, sizes: tuple[int, ...], order: tuple[int, ...] = ()) -> Value:
    layout = checked_layout(scalar_type_of(datatype), sizes, order or tuple(range(len(sizes))))
    return Value.of(Constant.stored(emit.site.named(key, layout.nbytes), layout.scalar_type, sizes, layout.dim_order))


def _affine(emit: Composer, key: str, sizes: tuple[int, ...], row: Any) -> Value:
    """Each element is stored less the least, in as few bits as the range needs."""
    bits, count, group = (row.most - row.least).bit_length(), math.prod(sizes), row.group_size or sizes[-1]
    if not (-128 <= row.least < row.most <= 255 and bits <= 8 and group > 0 and sizes[-1] % group == 0):
        raise InvalidProgram(f"the weights {key!r} have the range {row.least} to {row.most} in groups of {group}")
    grid = (*sizes[:-1], sizes[-1] // group)
    packed = _stored(emit, key, ScalarType.UINT8, (-(-count * bits // 8),))
    scales = _stored(emit, row.scales, row.scale_type, grid)
    zero_points = _stored(emit, row.zero_points, row.zero_type, grid) if row.zero_points else None
    integer_type = ScalarType.INT8 if row.least < 0 else ScalarType.UINT8
    integers = Constant.computed(integer_type, sizes, _shifted, packed.constant, bits, count, row.least)
    return layers.dequantized(emit, Value.of(integers), scales, zero_points, grid, scales.scalar_type)


def _shifted(packed: Array, bits: int, count: int, least: int) -> Array:
    elements = unpacked(packed, bits, count) + np.uint8(least % 256)
    return elements.view(np.int8) if least < 0 else elements
