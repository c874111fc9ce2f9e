"""An MPS payload's values, in the types that the model had before the exporter dropped or added casts."""

import math
import struct
from collections.abc import Sequence

import numpy as np

from pte.core.errors import InvalidProgram
from pte.core.record import replace
from pte.core.scalar_type import ScalarType
from pte.format.records import Extent, ValueRecord
from pte.format.storage import pick
from pte.graph.constant import Constant
from pte.graph.ir import Value
from pte.graph.payloads.builder import SubgraphBuilder
from pte.graph.payloads.mps.reading import MpsGraph, MpsValue
from pte.kernels.shapes import INDEX_TYPES

NO_VALUE = -1


class MpsValues(SubgraphBuilder):
    """Each node computes in the type that its output declares. An id may be written again, by a later node."""

    def __init__(self, args: Sequence[ValueRecord], graph: MpsGraph) -> None:
        super().__init__(args)
        if len(args) != len(graph.inputs) + len(graph.outputs):
            raise InvalidProgram(
                f"it has {len(graph.inputs)} inputs and {len(graph.outputs)} outputs, "
                f"but the call has {len(args)} arguments"
            )
        self._graph = graph
        self._current = {id: self.input(position) for position, id in enumerate(graph.inputs)}
        self._has_doubles = any(self.argument(at).scalar_type is ScalarType.FLOAT64 for at in range(len(args)))

    def finish(self) -> None:
        for position, id in enumerate(self._graph.outputs, len(self._graph.inputs)):
            self.output(position, self._with_rank(self.read(id), self.argument(position).sizes))

    def record(self, id: int) -> MpsValue:
        return pick(self._graph.values, id, "value")

    def type_of(self, id: int) -> ScalarType:
        """The exporter declares float64 as float32."""
        declared = self.record(id).scalar_type
        return ScalarType.FLOAT64 if self._has_doubles and declared is ScalarType.FLOAT32 else declared

    def read(self, id: int, like: int | None = None) -> Value:
        """A value, in the type of the value `like` if that is given."""
        if id not in self._current:
            self._current[id] = Value.of(_constant(id, self.record(id)))
        return self._current[id] if like is None else self.cast(self._current[id], self.type_of(like))

    def optional(self, id: int, like: int) -> Value | None:
        return None if id == NO_VALUE else self.read(id, like)

    def index(self, id: int) -> Value:
        value = self.read(id)
        is_index = value.scalar_type in (*INDEX_TYPES, ScalarType.BOOL)
        return value if is_index else self.cast(value, ScalarType.INT64)

    def number(self, id: int) -> int | float | None:
        """The Python number that a constant stands for, if it has one element and is not complex."""
        record = self.record(id)
        if record.data is None or record.dims not in ((), (1,)):
            return None
        declared = record.scalar_type
        if declared in (ScalarType.COMPLEX32, ScalarType.COMPLEX64) and record.data.size == declared.itemsize:
            return None
        number: int | float = _constant(id, record).array().item()
        return number

    def write(self, id: int, value: Value) -> None:
        self._current[id] = self._with_rank(value, self.record(id).dims)

    def _with_rank(self, value: Value, dims: Sequence[int]) -> Value:
        """Rank 0 is declared as [1], so what is computed from such a constant can have an axis too many or few."""
        if value.rank == len(dims) or value.is_dynamic or (not value.rank and tuple(dims) == (1,)):
            return value
        return self.reshape(value, dims) if math.prod(value.bound) == math.prod(dims) else value


def _constant(id: int, record: MpsValue) -> Constant:
    if record.data is None:
        raise InvalidProgram(
            f"value {id} is read before any node writes it; the MPS exporter does this to a number that "
            "it has met in an earlier payload, so export again with no partitioner, or with XnnpackPartitioner"
        )
    count, scalar_type = math.prod(record.dims), record.scalar_type
    if count == 1:
        scalar_type = _type_of_number(record.data, scalar_type)
    elif scalar_type is ScalarType.FLOAT32 and record.data.size == 8 * count:
        scalar_type = ScalarType.FLOAT64
    return Constant.stored(replace(record.data, size=count * scalar_type.itemsize), scalar_type, record.dims)


def _type_of_number(data: Extent, declared: ScalarType) -> ScalarType:
    """A Python number is declared with its neighbour's type, but stored as bool, int64 or float32."""
    if data.size == 4 and declared is ScalarType.INT32:
        return ScalarType.INT32 if _is_small_integer(data, "<i", np.float32) else ScalarType.FLOAT32
    if data.size == 8 and declared is ScalarType.FLOAT32:
        return ScalarType.INT64 if _is_small_integer(data, "<q", np.float64) else ScalarType.FLOAT64
    if data.size == declared.itemsize:
        return declared
    return {1: ScalarType.BOOL, 4: ScalarType.FLOAT32, 8: ScalarType.INT64}.get(data.size, declared)


def _is_small_integer(data: Extent, code: str, floating: type[np.float32 | np.float64]) -> bool:
    """As a float these bytes would be subnormal or NaN, which no model means."""
    return bool(abs(struct.unpack(code, data.read())[0]) < 2 ** np.finfo(floating).nmant)
