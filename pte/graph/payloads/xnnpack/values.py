"""An XNNPACK payload's values: as they are stored, and as the real numbers that its nodes compute on."""

from collections.abc import Sequence

import numpy as np

from pte.core.dtypes import Array, numpy_dtype
from pte.core.errors import InvalidProgram
from pte.core.layout import inverse
from pte.core.scalar_type import ScalarType
from pte.format.payload import PayloadNode
from pte.format.records import TensorRecord, ValueRecord
from pte.graph.constant import Constant
from pte.graph.ir import Value
from pte.graph.payloads.builder import SubgraphBuilder
from pte.graph.payloads.xnnpack.reading import Dynamic, FourBits, PerChannel, PerTensor, XnnpackValue
from pte.graph.vocabulary import DEQUANTIZE, DEQUANTIZE_CHANNELS, QUANTIZE, TO_CHANNELS_LAST

NO_VALUE = 0xFFFFFFFF
_FLOAT32 = ScalarType.FLOAT32


class XnnpackValues(SubgraphBuilder):
    """Axes are in memory order. A value that is quantized at run time is held as floats, already rounded."""

    def __init__(self, args: Sequence[ValueRecord], records: dict[int, XnnpackValue]) -> None:
        super().__init__(args)
        self._records = records
        self._stored: dict[int, Value] = {}
        # Results with the permutation that their readers see them under. Most readers would only undo it.
        self._unpermuted: dict[int, tuple[Value, Sequence[int]]] = {}
        self._precision = _FLOAT32

    def begin(self, node: PayloadNode) -> None:
        """Choose the type that this node computes in."""
        input, output = self.record(node.fields.input), self.record(node.fields.output)
        self._precision = _FLOAT32 if input.quantization or output.quantization else output.scalar_type

    def finish(self) -> None:
        for id, record in self._records.items():
            if record.output is not None:
                value, order = self.stored(id), _memory_order(self.argument(record.output), record.dims)
                self.output(record.output, self.permute(value, inverse(order)) if len(order) == value.rank else value)

    def record(self, id: int) -> XnnpackValue:
        if id not in self._records:
            raise InvalidProgram(f"value {id} does not exist")
        return self._records[id]

    def stored(self, id: int, axes: Sequence[int] | None = None) -> Value:
        """Permuted by `axes`."""
        if id in self._unpermuted:
            value, pending = self._unpermuted[id]
            if axes is not None and tuple(axes) == inverse(pending):
                return value
            self.store(id, self.permute(value, pending))
        if id not in self._stored:
            self._stored[id] = self._given(id, self.record(id))
        return self._stored[id] if axes is None else self.permute(self._stored[id], axes)

    def rank_of(self, id: int) -> int:
        return (self._stored.get(id) or self.stored(id)).rank

    def store(self, id: int, value: Value) -> None:
        self._stored[id] = value
        self._unpermuted.pop(id, None)

    def real(self, id: int, axes: Sequence[int] | None = None, stored: Value | None = None) -> Value:
        """A value dequantized, after its integers are permuted by `axes`, or else replaced by `stored`."""
        record = self.record(id)
        quantization = record.quantization
        if isinstance(quantization, FourBits):
            value = stored or self.stored(id)
            value = self.emit("pte::dequantize_int4", value, _scales(record, quantization), record.dims[1], to=_FLOAT32)
            value = value if axes is None else self.permute(value, axes)
        else:
            value = stored or self.stored(id, axes)
        if isinstance(quantization, PerTensor):
            parameters = (quantization.scale, quantization.zero_point, *_integers(value.scalar_type, record))
            value = self.emit(DEQUANTIZE, value, *parameters, None, to=_FLOAT32)
        elif isinstance(quantization, PerChannel):
            scales = Value.of(Constant.stored(quantization.scales, _FLOAT32, [record.dims[quantization.axis]]))
            axis = quantization.axis if axes is None else dict(zip(axes, range(len(axes)))).get(quantization.axis, 0)
            integers = _integers(value.scalar_type, record)
            value = self.emit(DEQUANTIZE_CHANNELS, value, scales, None, axis, *integers, None, to=_FLOAT32)
        return self.cast(value, self._precision)

    def optional(self, id: int) -> Value | None:
        return None if id == NO_VALUE else self.real(id)

    def zero(self, id: int) -> int:
        """The stored element that means 0."""
        quantization = self.record(id).quantization
        return quantization.zero_point if isinstance(quantization, PerTensor) else 0

    def write(self, node: PayloadNode, value: Value, axes: Sequence[int] | None = None) -> None:
        """Give a node its result: clamped, in the output's type, and then permuted by `axes`."""
        value = self._encoded(self.record(node.fields.output), self.clamp(value, node.bounds))
        self.store(node.fields.output, value)
        if axes is not None:
            self._unpermuted[node.fields.output] = value, axes

    def _encoded(self, record: XnnpackValue, value: Value) -> Value:
        quantization = record.quantization
        if isinstance(quantization, PerTensor):
            parameters = (quantization.scale, quantization.zero_point, *_integers(record.scalar_type, record))
            return self.emit(QUANTIZE, value, *parameters, to=record.scalar_type)
        if isinstance(quantization, Dynamic):
            shared = min(quantization.nonbatch_dims, value.rank)
            return self.emit("pte::round_to_int8", self.cast(value, _FLOAT32), shared, "xnnpack", 0.0)
        if quantization is not None:
            raise InvalidProgram("only weights can have a scale for each channel")
        return self.cast(value, record.scalar_type)

    def _given(self, id: int, record: XnnpackValue) -> Value:
        if record.data is not None:
            return Value.of(Constant.stored(record.data, record.scalar_type, record.stored_dims))
        if record.input is None:
            raise InvalidProgram(f"value {id} is read before any node writes it")
        value = self.permute(self.input(record.input), _memory_order(self.argument(record.input), record.dims))
        value = value if value.rank else self.reshape(value, [1])
        return self._encoded(record, value) if isinstance(record.quantization, Dynamic) else value


def _memory_order(argument: TensorRecord, dims: Sequence[int]) -> Sequence[int]:
    """The argument's axes as the payload sees them. The dim order may put an axis of size 1 anywhere, unlike `dims`."""

    def long_axes(order: Sequence[int]) -> list[int]:
        return [axis for axis in order if argument.sizes[axis] != 1]

    given = argument.dim_order
    for order in (given, range(len(given)), TO_CHANNELS_LAST):
        is_same_layout = len(order) == len(given) and long_axes(order) == long_axes(given)
        if is_same_layout and [argument.sizes[axis] == 1 for axis in order] == [size == 1 for size in dims]:
            return order
    return given


def _integers(scalar_type: ScalarType, record: XnnpackValue) -> tuple[int, int, int]:
    """The range and the type of quantized elements, as the quantization operators take them."""
    if scalar_type is not record.scalar_type:
        raise InvalidProgram(f"a value that is quantized to {record.scalar_type} holds {scalar_type}")
    limits = np.iinfo(numpy_dtype(scalar_type))
    if isinstance(record.quantization, PerTensor) and not limits.min <= record.quantization.zero_point <= limits.max:
        raise InvalidProgram(f"{scalar_type} cannot have the zero point {record.quantization.zero_point}")
    return int(limits.min), int(limits.max), int(scalar_type)


def _scales(record: XnnpackValue, quantization: FourBits) -> Value:
    scales = Constant.stored(quantization.scales, quantization.scale_type, (record.dims[0], quantization.groups))
    if quantization.rounded:
        scales = Constant.computed(ScalarType.BFLOAT16, scales.shape, _rounded_as_xnnpack_does, scales)
    return Value.of(scales)


def _rounded_as_xnnpack_does(scales: Array) -> Array:
    """To bfloat16, by growing each by about half a step and dropping its low bits."""
    bits = (scales * np.float32(1.00389105)).view(np.uint32)
    return (bits & np.uint32(0xFFFF0000)).view(np.float32)
