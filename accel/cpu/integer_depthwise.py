"""When a convolution of bytes in narrow groups suits the engine's integer_depthwise.h, and its filters in that form."""

import numpy as np

from pte.accel.cpu import integer_packing
from pte.accel.cpu.builder import Builder
from pte.accel.cpu.epilogue import absorb_integer_epilogue
from pte.accel.cpu.formula import typed
from pte.accel.cpu.product import Geometry, channels_last
from pte.accel.cpu.quantization import Stored
from pte.accel.cpu.target import Target
from pte.accel.cpu.view import View
from pte.core.dtypes import Array
from pte.core.layout import round_up
from pte.core.record import replace
from pte.graph.constant import Constant
from pte.kernels.symbolic import upper

# These bound the gathered columns, which should stay in the first-level cache.
_MAX_HEIGHT, _MAX_STRIDE, _MAX_REACH = 16, 4, 64
_LEAST_ROW = 7


def suits(target: Target, filters: Constant, geometry: Geometry) -> bool:
    """For narrow groups. A window of one row would fill too little of each dot product."""
    channels, depth = filters.shape[:2]
    if len(geometry.windows) != 2 or channels < 2 * target.lanes or (depth > 1 and depth % _word_depth(target)):
        return False
    down, across = geometry.windows
    is_compact = across.stride <= _MAX_STRIDE and across.size * across.dilation <= _MAX_REACH
    # With two products to an instruction, it beats float32 only if its strips are mostly full. Plain C never does.
    if target.is_plain_c or (_word_depth(target) == 2 and depth == 1 and upper(geometry.out[-1]) < _LEAST_ROW):
        return False
    return is_compact and down.size * depth > 1 and down.size <= _MAX_HEIGHT


def convolve(
    builder: Builder, source: Stored, filters: Constant, scales: Constant, bias: Constant | None, geometry: Geometry
) -> View:
    (channels, depth, height, width), unit, order = filters.shape, 2 * builder.target.lanes, channels_last(4)
    epilogue, quantization = absorb_integer_epilogue(builder, None)
    count = round_up(channels, unit)

    def by_unit(vector: Constant) -> Constant:
        return Constant.computed(vector.scalar_type, (count,), _by_unit, vector, unit)

    weights = integer_packing.static_int8(
        replace(builder.target, panel=unit, dot_depth=_word_depth(builder.target)),
        Constant.computed(filters.scalar_type, (count, height * depth, width), _columns_by_unit, filters, unit),
        by_unit(scales),
        bias and by_unit(bias),
        (source.quantization, quantization),
    )
    out, fields = builder.allocate(geometry.out, quantization.scalar_type, order), weights.fields(builder)
    builder.emit(
        "integer_depthwise",
        out=out,
        out_size=out.scalar_type.itemsize,
        input=typed(builder.dense(source.view, order)),
        zero=source.quantization.zero,
        weights=fields["panels"],
        scales=fields["scales"],
        bias=fields["bias"],
        channels=channels,
        group_channels=depth,
        window=geometry.fields,
        low=epilogue.low,
        high=epilogue.high,
    )
    return out


def _word_depth(target: Target) -> int:
    return 4 // target.operand_type.itemsize


def _by_unit(array: Array, unit: int) -> Array:
    """The last unit ends with the channels."""
    return np.concatenate([array[: (len(array) - 1) // unit * unit], array[-unit:]])


def _columns_by_unit(filters: Array, unit: int) -> Array:
    return _by_unit(filters, unit).swapaxes(1, 2)
