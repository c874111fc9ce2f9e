"""Where a method's lasting tensors are: constants, external weights, and state."""

from collections.abc import Hashable, Iterable, Sequence

from pte.core.errors import InvalidExternalData
from pte.core.record import record, replace
from pte.format.data_map import NamedDataMap
from pte.format.records import Extent, JumpFalseCall, MethodRecord, MoveCall, TensorRecord
from pte.graph.calls import Call, Resolved, slots_in
from pte.graph.constant import Constant

# A large model has hundreds, which would bury the advice that follows them.
_KEYS_SHOWN = 12


@record(frozen=True)
class State:
    """A tensor that keeps its elements between calls, and the slot that describes it."""

    slot: int
    record: TensorRecord


def require_external_data(methods: Iterable[MethodRecord], data: NamedDataMap | None) -> None:
    keys = dict.fromkeys(_external_keys(methods))
    missing = [repr(key) for key in keys if data is None or key not in data]
    if missing:
        more = f" and {len(missing) - _KEYS_SHOWN} more" if len(missing) > _KEYS_SHOWN else ""
        problem = "no data file was given" if data is None else "are not in the data files that were given"
        raise InvalidExternalData(
            f"the weights {', '.join(missing[:_KEYS_SHOWN])}{more} are external, and {problem}; "
            "pass their file with data='weights.ptd'"
        )


def with_external_data(method: MethodRecord, data: NamedDataMap | None) -> MethodRecord:
    """The method, with the bytes of each external tensor found."""
    if not _external_keys([method]):
        return method
    require_external_data([method], data)
    values = [
        replace(value, data=_external_bytes(value, data))
        if isinstance(value, TensorRecord) and value.external
        else value
        for value in method.values
    ]
    return replace(method, values=tuple(values))


def constant_of(record: TensorRecord) -> Constant:
    """A constant tensor, or the first value of state."""
    assert record.data is not None
    return Constant.stored(record.data, record.scalar_type, record.sizes, record.dim_order)


def find_state(method: MethodRecord, instructions: Sequence[Resolved]) -> list[State]:
    """The file does not mark state: it is what has a first value or a name, or is read before it is written.

    So is a tensor that is only ever copied into, which another method, or the user, is there to read.
    """
    tensors = {slot: value for slot, value in enumerate(method.values) if isinstance(value, TensorRecord)}
    # Hashing a pair is much quicker than hashing a record.
    places: dict[int, Hashable] = {
        slot: (tensor.allocation.arena, tensor.allocation.offset) if tensor.allocation else slot
        for slot, tensor in tensors.items()
    }
    written = {places[slot] for slot in method.inputs if slot in tensors}
    lasting: dict[Hashable, int] = {}
    unread: dict[Hashable, int] = {}
    changed: set[int] = set()

    def note_reads(slots: Iterable[int]) -> None:
        for slot in filter(tensors.__contains__, slots):
            record, place = tensors[slot], places[slot]
            if 0 not in record.sizes:
                unread.pop(place, None)
                if place not in written and (record.allocation or not record.data):
                    lasting.setdefault(place, slot)

    for instruction in instructions:
        reads, mutated, outs = _accesses(method, instruction)
        note_reads(reads)
        if isinstance(instruction, Call) and instruction.operator.name == "aten::copy_":
            unread |= {places[slot]: slot for slot in mutated if slot in tensors and places[slot] not in written}
        changed.update(mutated)
        written.update(map(places.get, (*mutated, *outs)))
    note_reads(slots_in(method, method.outputs))
    lasting |= unread

    # Views of state share its place. The slot that describes it best comes last.
    for slot in sorted(changed & tensors.keys()):
        if places[slot] in lasting or tensors[slot].data:
            lasting[places[slot]] = slot
    inputs = set(method.inputs)
    for slot, tensor in tensors.items():
        if (tensor.name or tensor.data) and (tensor.allocation or not tensor.data) and slot not in inputs:
            lasting[places[slot]] = slot
    return [State(slot, tensors[slot]) for slot in sorted(lasting.values())]


def _external_keys(methods: Iterable[MethodRecord]) -> list[str]:
    return [
        value.name for method in methods for value in method.values if type(value) is TensorRecord and value.external
    ]


def _accesses(method: MethodRecord, instruction: Resolved) -> tuple[list[int], list[int], list[int]]:
    """The slots that an instruction reads, changes in place, and defines."""
    if isinstance(instruction, MoveCall):
        return [instruction.source], [], [instruction.target]
    if not isinstance(instruction, Call):
        return [instruction.condition] if isinstance(instruction, JumpFalseCall) else [], [], []
    reads = slots_in(method, instruction.inputs[instruction.operator.overwrites :])
    mutated = [*slots_in(method, instruction.mutated), *filter(reads.__contains__, instruction.outs)]
    alias = [] if instruction.alias is None else [instruction.alias]
    return reads, mutated, [*instruction.outs, *alias]


def _external_bytes(record: TensorRecord, data: NamedDataMap | None) -> Extent:
    entry = data.find(record.name) if data is not None else None
    assert entry is not None
    layout = entry.layout
    wanted = (record.scalar_type, record.sizes, record.dim_order)
    if layout is not None and (layout.scalar_type, layout.sizes, layout.dim_order) != wanted:
        raise InvalidExternalData(
            f"the weights {record.name!r} must be {record.scalar_type} {list(record.sizes)} in dim order "
            f"{list(record.dim_order)}, but the data file has {layout.scalar_type} {list(layout.sizes)} in dim order "
            f"{list(layout.dim_order)}"
        )
    if entry.extent.size < record.nbytes:
        raise InvalidExternalData(
            f"the weights {record.name!r} need {record.nbytes:,} bytes, but the data file has {entry.extent.size:,}"
        )
    return replace(entry.extent, size=record.nbytes)
