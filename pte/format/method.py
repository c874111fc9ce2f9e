"""The row of a method's table, checked and turned into a `MethodRecord`."""

from collections.abc import Sequence
from typing import Any

from pte.core.errors import InvalidProgram, NotSupported
from pte.core.limits import require_within
from pte.core.scalar_type import ShapeDynamism
from pte.format.flatbuffer import blame
from pte.format.layout import checked_layout
from pte.format.records import (
    Allocation,
    BoolList,
    Delegate,
    DelegateCall,
    DoubleList,
    FreeCall,
    Instruction,
    IntList,
    JumpFalseCall,
    KernelCall,
    MethodRecord,
    MoveCall,
    TensorList,
    TensorRecord,
    ValueRecord,
)
from pte.format.storage import ProgramStorage, pick

_DYNAMISMS = tuple(ShapeDynamism)
_IN_PROGRAM, _EXTERNAL = 0, 1
_NO_TENSOR = -1
_LITERALS = frozenset(("Int", "Bool", "Double", "String"))


def read_method(method: Any, storage: ProgramStorage) -> MethodRecord:
    """Raises `InvalidProgram`, naming the value or instruction at fault but not the method."""
    # Entry 0 once stood for the constants.
    arena_sizes = method.arena_sizes[1:]
    require_within("MAX_ARENAS", len(arena_sizes), "arenas")
    if min(arena_sizes, default=0) < 0:
        raise InvalidProgram(f"an arena has the negative size {min(arena_sizes)}")
    values = _values(method.values, arena_sizes, storage)
    with blame("inputs"):
        _check_indices(method.inputs, values)
    with blame("outputs"):
        _check_indices(method.outputs, values)
    operators = tuple(f"{name}.{overload}" if overload else name for name, overload in method.operators)
    delegates = tuple(_delegate(index, row, storage) for index, row in enumerate(method.delegates))
    return MethodRecord(
        method.name,
        values,
        method.inputs,
        method.outputs,
        _instructions(method.chains, values, operators, delegates),
        arena_sizes,
        operators,
        delegates,
        *(method.containers or ()),
    )


def _values(rows: Sequence[Any], arena_sizes: tuple[int, ...], storage: ProgramStorage) -> tuple[ValueRecord, ...]:
    values: list[ValueRecord] = []
    lists: list[tuple[int, IntList | TensorList]] = []
    index = 0
    try:
        for index, (content,) in enumerate(rows):
            if content is None:
                raise InvalidProgram("it has no content")
            kind, row = content
            if kind in _LITERALS:
                values.append(row.value)
            elif kind == "Tensor":
                values.append(_tensor(row, arena_sizes, storage))
            elif kind == "Null":
                values.append(None)
            else:
                values.append(record := _list(kind, row.items))
                if isinstance(record, IntList | TensorList):
                    lists.append((index, record))
        for index, record in lists:  # noqa: B007
            _check_items(record, values)
    except (InvalidProgram, NotSupported) as error:
        raise type(error)(f"value {index}: {error}") from None
    return tuple(values)


def _list(kind: str, items: tuple[Any, ...]) -> IntList | DoubleList | BoolList | TensorList:
    if kind == "IntList":
        return IntList(items)
    if kind == "TensorList":
        return TensorList(items)
    if kind == "OptionalTensorList":
        return TensorList(tuple(None if item == _NO_TENSOR else item for item in items), optional=True)
    return DoubleList(items) if kind == "DoubleList" else BoolList(items)


def _check_items(record: IntList | TensorList, values: Sequence[ValueRecord]) -> None:
    wanted, noun = (int, "an integer") if isinstance(record, IntList) else (TensorRecord, "a tensor")
    optional = isinstance(record, TensorList) and record.optional
    for item in record.items:
        value = None if item is None else pick(values, item, "value")
        if type(value) is not wanted and not (optional and value is None):
            raise InvalidProgram(f"the list names value {item}, which is not {noun}")


def _tensor(row: Any, arena_sizes: tuple[int, ...], storage: ProgramStorage) -> TensorRecord:
    layout = checked_layout(row.scalar_type, row.sizes, row.dim_order)
    nbytes = layout.nbytes
    if row.storage_offset:
        raise NotSupported(f"a tensor has storage offset {row.storage_offset}; only 0 is supported")
    if not 0 <= row.dynamism < len(_DYNAMISMS):
        raise InvalidProgram(f"unknown shape dynamism {row.dynamism}")
    allocation = row.allocation and _allocation(row.allocation, nbytes, arena_sizes)
    state_segment, name, location = row.extra or (0, "", _IN_PROGRAM)
    data = None
    if location == _EXTERNAL:
        if not name:
            raise InvalidProgram("an external tensor has no name")
    elif location != _IN_PROGRAM:
        raise InvalidProgram(f"unknown data location {location}")
    elif row.data_index and allocation:
        data = storage.first_value(state_segment, row.data_index, nbytes)
    elif row.data_index:
        data = storage.constant(row.data_index, nbytes)
    dynamism = _DYNAMISMS[row.dynamism]
    return TensorRecord(
        layout.scalar_type, layout.sizes, layout.dim_order, dynamism, allocation, data, location == _EXTERNAL, name
    )


def _allocation(row: Any, nbytes: int, arena_sizes: tuple[int, ...]) -> Allocation:
    arena, offset = row.memory_id - 1, row.offset_low | row.offset_high << 32
    size = pick(arena_sizes, arena, "arena")
    if offset + nbytes > size:
        raise InvalidProgram(f"{nbytes:,} bytes at offset {offset:,} do not fit arena {arena}, which has {size:,}")
    return Allocation(arena, offset)


def _delegate(index: int, row: Any, storage: ProgramStorage) -> Delegate:
    with blame(f"delegate {index}"):
        if row.payload is None:
            raise InvalidProgram("it has no payload")
        specs = tuple((key, bytes(value)) for key, value in row.compile_specs)
        return Delegate(row.backend, storage.payload(*row.payload), specs)


def _instructions(
    chains: Sequence[Any], values: Sequence[ValueRecord], operators: Sequence[str], delegates: Sequence[Delegate]
) -> tuple[Instruction, ...]:
    joined: list[Instruction] = []
    try:
        for chain in chains:
            start = len(joined)
            for (content,) in chain.instructions:
                if content is None:
                    raise InvalidProgram("it has no content")
                kind, row = content
                if kind == "Kernel":
                    operator = pick(operators, row.operator, "operator")
                    joined.append(KernelCall(operator, _check_indices(row.args, values)))
                elif kind == "Delegate":
                    delegate = pick(delegates, row.delegate, "delegate")
                    joined.append(DelegateCall(delegate, _check_indices(row.args, values)))
                elif kind == "Move":
                    joined.append(MoveCall(*_check_indices(row, values)))
                elif kind == "JumpFalse":
                    joined.append(_jump(row, values, start, len(chain.instructions)))
                else:
                    if not isinstance(pick(values, row.value, "value"), TensorRecord):
                        raise InvalidProgram(f"it frees value {row.value}, which is not a tensor")
                    joined.append(FreeCall(row.value))
    except InvalidProgram as error:
        raise InvalidProgram(f"instruction {len(joined)}: {error}") from None
    require_within("MAX_JUMPS", sum(type(instruction) is JumpFalseCall for instruction in joined), "jumps")
    return tuple(joined)


def _jump(row: Any, values: Sequence[ValueRecord], chain_start: int, chain_length: int) -> JumpFalseCall:
    # The slot of a comparison's result is stored as an integer.
    if not isinstance(pick(values, row.condition, "value"), int | TensorRecord):
        raise InvalidProgram(f"its condition, value {row.condition}, is neither a bool nor a tensor")
    if not 0 <= row.destination <= chain_length:
        raise InvalidProgram(f"it jumps to {row.destination}, outside its {chain_length} instructions")
    return JumpFalseCall(row.condition, chain_start + row.destination)


def _check_indices(indices: tuple[int, ...], values: Sequence[ValueRecord]) -> tuple[int, ...]:
    if indices:
        pick(values, min(indices), "value")
        pick(values, max(indices), "value")
    return indices
