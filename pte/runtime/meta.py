"""What a method takes, gives and needs, read from the file without loading the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeVar

from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType, ShapeDynamism
from pte.core.tag import Tag
from pte.format.records import BoolList, DoubleList, IntList, MethodRecord, TensorList, TensorRecord, ValueRecord

Item = TypeVar("Item")

_TAGS = {
    type(None): Tag.NONE,
    bool: Tag.BOOL,
    int: Tag.INT,
    float: Tag.DOUBLE,
    str: Tag.STRING,
    TensorRecord: Tag.TENSOR,
    IntList: Tag.LIST_INT,
    DoubleList: Tag.LIST_DOUBLE,
    BoolList: Tag.LIST_BOOL,
    TensorList: Tag.LIST_TENSOR,
}


@dataclass(frozen=True)
class TensorInfo:
    """A tensor's description. Unless `shape_dynamism` is `STATIC`, `sizes` and `nbytes` are upper bounds."""

    sizes: tuple[int, ...]
    dim_order: tuple[int, ...]
    scalar_type: ScalarType
    is_memory_planned: bool
    nbytes: int
    name: str
    shape_dynamism: ShapeDynamism


class MethodMeta:
    """A method's inputs, outputs, attributes, planned buffers and delegates."""

    def __init__(self, method: MethodRecord) -> None:
        self._method = method
        self._attributes = [value for value in method.values if isinstance(value, TensorRecord) and value.name]

    @property
    def name(self) -> str:
        return self._method.name

    @property
    def num_inputs(self) -> int:
        return len(self._method.inputs)

    def input_tag(self, index: int) -> Tag:
        return tag_of(self._value(self._method.inputs, index, "input"))

    def input_tensor_meta(self, index: int) -> TensorInfo:
        return self._tensor_info(self._method.inputs, index, "input")

    @property
    def num_outputs(self) -> int:
        return len(self._method.outputs)

    def output_tag(self, index: int) -> Tag:
        return tag_of(self._value(self._method.outputs, index, "output"))

    def output_tensor_meta(self, index: int) -> TensorInfo:
        return self._tensor_info(self._method.outputs, index, "output")

    @property
    def num_attributes(self) -> int:
        return len(self._attributes)

    def attribute_tensor_meta(self, index: int) -> TensorInfo:
        record = item_at(self._attributes, index, self.name, "attribute")
        return _info(record, record.name)

    @property
    def num_memory_planned_buffers(self) -> int:
        return len(self._method.arena_sizes)

    def memory_planned_buffer_size(self, index: int) -> int:
        return item_at(self._method.arena_sizes, index, self.name, "planned buffer")

    @property
    def num_backends(self) -> int:
        return len(self._method.delegates)

    def get_backend_name(self, index: int) -> str:
        return item_at(self._method.delegates, index, self.name, "backend").backend

    def uses_backend(self, backend_name: str) -> bool:
        return any(delegate.backend == backend_name for delegate in self._method.delegates)

    def _value(self, slots: Sequence[int], index: int, kind: str) -> ValueRecord:
        return self._method.values[item_at(slots, index, self.name, kind)]

    def _tensor_info(self, slots: Sequence[int], index: int, kind: str) -> TensorInfo:
        value = self._value(slots, index, kind)
        if not isinstance(value, TensorRecord):
            raise InvalidArgument(f"{self.name}: {kind} {index} is tagged {tag_of(value).name}, not TENSOR")
        return _info(value, "")

    def __repr__(self) -> str:
        return f"<MethodMeta {self.name!r}: {self.num_inputs} inputs, {self.num_outputs} outputs>"


def item_at(items: Sequence[Item], index: int, owner: str, kind: str) -> Item:
    if not isinstance(index, Integral) or not 0 <= index < len(items):
        raise InvalidArgument(f"{owner}: {kind} {index!r} is out of range: there are {len(items)}")
    return items[index]


def tag_of(value: ValueRecord) -> Tag:
    return Tag.LIST_OPTIONAL_TENSOR if isinstance(value, TensorList) and value.optional else _TAGS[type(value)]


def _info(record: TensorRecord, name: str) -> TensorInfo:
    planned = record.allocation is not None or record.data is not None
    return TensorInfo(record.sizes, record.dim_order, record.scalar_type, planned, record.nbytes, name, record.dynamism)
