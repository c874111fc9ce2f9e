"""MPS's convolutions and pools, with the settings that the exporter leaves out found from the declared sizes."""

from typing import Any

from pte.core.errors import NotSupported
from pte.core.scalar_type import ScalarType
from pte.format.payload import PayloadNode
from pte.graph.ir import Value
from pte.graph.payloads.mps.values import MpsValues
from pte.graph.vocabulary import CONVOLUTION
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.reference.convolution import convolution_shape


def convolution(values: MpsValues, node: PayloadNode) -> Value:
    fields = node.fields
    input, weight = values.read(fields.input, fields.output), values.read(fields.weight, fields.output)
    bias = values.optional(fields.bias, fields.output)
    geometry = _geometry(fields)
    stride, padding, dilation = ({3: [x], 5: [y, x, x]}.get(input.rank, [y, x]) for y, x in geometry)
    declared = Value(input.scalar_type, values.record(fields.input).dims)
    wanted = values.record(fields.output).dims

    def declared_result(transposed: bool) -> tuple[Any, ...]:
        try:
            settings: Any = {"stride": stride, "padding": padding, "dilation": dilation, "groups": fields.groups}
            return convolution_shape(
                Checks(), declared, weight, bias, transposed=transposed, output_padding=[0], **settings
            )
        except Mismatch:
            return ()

    # The third axis has no fields, so only settings that are the same for every axis can be trusted.
    if input.rank == 5 and (any(y != x for y, x in geometry) or wanted not in map(declared_result, (False, True))):
        raise NotSupported("an MPS payload lacks the last axis of a 3-D convolution; export it with no partitioner")
    # Nothing says that a convolution is transposed, except sizes that only a transposed one gives.
    least = declared_result(True) if declared_result(False) != wanted else ()
    transposed = len(least) == len(wanted) > 2
    extra = [size - base for size, base in zip(wanted[2:], least[2:])] if transposed else [0] * len(stride)
    return values.emit(CONVOLUTION, input, weight, bias, stride, padding, dilation, transposed, extra, fields.groups)


def max_pool(values: MpsValues, node: PayloadNode) -> Value:
    fields = node.fields
    input = values.read(fields.input, fields.output)
    args = (input, [fields.height, fields.width], *_geometry(fields), fields.ceil)
    maxima, indices = values.emit_many("aten::max_pool2d_with_indices.out", args, [input.scalar_type, ScalarType.INT64])
    values.write(fields.indices, indices)
    return maxima


def average_pool(values: MpsValues, node: PayloadNode) -> Value:
    fields = node.fields
    stride, padding, _ = _geometry(fields)
    args = ([fields.height, fields.width], stride, padding, fields.ceil, fields.count_padding, fields.divisor or None)
    return values.emit("aten::avg_pool2d.out", values.read(fields.input, fields.output), *args)


def _geometry(fields: Any) -> tuple[list[int], list[int], list[int]]:
    """Stride, padding and dilation. With ceil mode the bottom and right padding are wrong, so they are not read."""
    return [fields.stride_y, fields.stride_x], [fields.top, fields.left], [fields.dilation_y, fields.dilation_x]
