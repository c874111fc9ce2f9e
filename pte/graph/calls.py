"""A method's instructions with each call resolved: its kernel, and which slots it reads and writes."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TypeAlias

from pte.core.errors import InvalidArgument, InvalidProgram, OperatorMissing
from pte.core.limits import require_within
from pte.core.record import record, replace
from pte.format.data_map import NamedDataMap
from pte.format.records import (
    BoolList,
    DelegateCall,
    DoubleList,
    Extent,
    FreeCall,
    IntList,
    JumpFalseCall,
    KernelCall,
    MethodRecord,
    MoveCall,
    TensorList,
    TensorRecord,
)
from pte.graph.payloads import lift_payload
from pte.graph.payloads.site import Lacking
from pte.graph.subgraph import Subgraph
from pte.graph.vocabulary import COPY_INDEX, VIEW
from pte.kernels.operator import Operator
from pte.kernels.signatures import NUMBER, NUMBERS, TENSOR, TENSORS, TEXT
from pte.kernels.table import find_operator, is_in_place, operator_named

# Lists whose items are slots.
SLOT_LISTS = (IntList, TensorList)
_LISTS = {*SLOT_LISTS, DoubleList, BoolList}
_KINDS: dict[type, str] = {
    TensorRecord: TENSOR,
    TensorList: TENSORS,
    str: TEXT,
    **dict.fromkeys((bool, int, float), NUMBER),
    **dict.fromkeys((IntList, DoubleList, BoolList), NUMBERS),
}


@record(frozen=True)
class Call:
    """`outs` are single slots, lists flattened. An in-place call returns its first argument in slot `alias`."""

    operator: Operator
    inputs: tuple[int, ...]
    outs: tuple[int, ...] = ()
    many: bool = False
    alias: int | None = None
    subgraph: Subgraph | None = None

    @property
    def mutated(self) -> tuple[int, ...]:
        return tuple(map(self.inputs.__getitem__, self.operator.writes)) if self.operator.writes else ()


Resolved: TypeAlias = Call | MoveCall | JumpFalseCall | FreeCall


def resolve(
    method: MethodRecord, custom: Mapping[str, Operator], data: NamedDataMap | None
) -> tuple[MethodRecord, list[Resolved]]:
    """The method gains a slot for each tensor of state that its payloads have."""
    require_operators([method], custom)
    resolved: list[Resolved] = []
    delegates = _Delegates(method, custom, data)
    kinds = list(map(_KINDS.get, map(type, method.values)))
    lengths = {slot: len(value.items) for slot, value in enumerate(method.values) if type(value) in _LISTS}  # type: ignore[union-attr]
    for slot, length in lengths.items():
        # Like None, an empty list has no kind, since no kernel can mistake it for much.
        kinds[slot] = kinds[slot] if length else None
    _require_few_arguments(method, lengths)
    require_within("MAX_INSTRUCTIONS", len(method.instructions), "instructions")
    for instruction in method.instructions:
        if isinstance(instruction, KernelCall):
            resolved.append(call := _kernel_call(method, instruction, custom))
            _require_kinds(call, kinds)
        elif isinstance(instruction, DelegateCall):
            resolved += delegates.calls_for(instruction)
        else:
            if isinstance(instruction, MoveCall) and kinds[instruction.source] != kinds[instruction.target]:
                raise InvalidProgram(f"value {instruction.source} is moved to {instruction.target}, of another kind")
            resolved.append(instruction)
    return delegates.finished(), resolved


def require_operators(methods: Iterable[MethodRecord], custom: Mapping[str, Operator]) -> None:
    called = {call.operator for method in methods for call in method.instructions if isinstance(call, KernelCall)}
    missing = sorted(name for name in called if not (name in custom or find_operator(name)))
    if missing:
        raise OperatorMissing(
            f"no kernel for {', '.join(map(repr, missing))}; "
            f"supply each as a NumPy function with operators={{{missing[0]!r}: function}}"
        )


def slots_in(method: MethodRecord, slots: Iterable[int]) -> list[int]:
    """The slots, with each list replaced by its items."""
    flat = []
    for slot in slots:
        value = method.values[slot]
        if isinstance(value, SLOT_LISTS):
            flat += [item for item in value.items if item is not None]
        else:
            flat.append(slot)
    return flat


def _require_few_arguments(method: MethodRecord, lengths: Mapping[int, int]) -> None:
    """Instructions may share a long list, and each pass over the method would visit it for each."""
    slots = chain(method.outputs, *(getattr(instruction, "args", ()) for instruction in method.instructions))
    require_within("MAX_ARGUMENTS", sum([lengths.get(slot) or 1 for slot in slots]), "arguments")


def _require_kinds(call: Call, kinds: Sequence[str | None]) -> None:
    """A number or None in the wrong place is left for the kernel to refuse, since `Scalar` and `int?` allow much."""
    operator = call.operator
    if call.alias is not None and not kinds[call.alias] == kinds[call.inputs[0]] == TENSOR:
        raise InvalidProgram(f"{operator.name!r} works in place on a value that is not a tensor")
    if operator.custom:
        return
    for slot, name, allowed in zip(call.inputs, operator.arguments, operator.kinds):
        if kinds[slot] not in allowed and kinds[slot] not in (NUMBER, None):
            raise InvalidProgram(f"{operator.name!r} cannot take {kinds[slot]} as its argument {name!r}")
    if not {TENSOR, NUMBER, None}.issuperset(map(kinds.__getitem__, call.outs)):
        raise InvalidProgram(f"{operator.name!r} writes to a value that is neither a tensor nor a number")


def _kernel_call(method: MethodRecord, instruction: KernelCall, custom: Mapping[str, Operator]) -> Call:
    name, args = instruction.operator, instruction.args
    operator = custom.get(name) or find_operator(name)
    assert operator is not None
    if operator.older_form and len(args) == len(operator.arguments) + 1:
        operator = operator_named(operator.older_form)
    count = _custom_input_count(method, args) if operator.custom else len(operator.arguments)
    inputs, after = args[:count], args[count:]
    if len(inputs) != count or not (after or name == COPY_INDEX):
        raise InvalidProgram(f"{name!r} is called with {len(args)} arguments, which is too few")
    if operator.writes:
        if max(operator.writes) >= count:
            raise InvalidArgument(f"operators[{name!r}]: writes is {operator.writes}, but it has {count} arguments")
        operator = _with_actual_writes(method, operator, inputs)
    if len(after) == 1 and inputs and is_in_place(name):
        call = Call(operator, inputs, () if operator.writes else inputs[:1], alias=after[0])
    else:
        outs = after[:-1] or after
        many = len(outs) > 1 or TensorList in map(type, map(method.values.__getitem__, outs))
        call = Call(operator, inputs, tuple(slots_in(method, outs)), many)
    if name in (VIEW, "aten::_local_scalar_dense") and (call.many or len(call.outs) != 1):
        raise InvalidProgram(f"{name!r} has one result, and is given a list for it")
    must_be_tensors = [*slots_in(method, call.mutated), *((call.inputs[0], *call.outs) if name == VIEW else ())]
    if must_be_tensors and not all(isinstance(method.values[slot], TensorRecord) for slot in must_be_tensors):
        raise InvalidProgram(f"{name!r} writes to a value that is not a tensor")
    return replace(call, alias=None) if call.alias in inputs[:1] else call


def _with_actual_writes(method: MethodRecord, operator: Operator, inputs: tuple[int, ...]) -> Operator:
    """The operator, without the writes that this call turns off or has no tensor for."""
    turned_off = (
        operator.writes_if is not None and method.values[inputs[operator.positions[operator.writes_if]]] is False
    )
    writes = () if turned_off else tuple(at for at in operator.writes if method.values[inputs[at]] is not None)
    return operator.with_writes(writes)


def _custom_input_count(method: MethodRecord, args: tuple[int, ...]) -> int:
    """A user's function need not have a signature, so the return slot tells where the outs begin."""
    returned = method.values[args[-1]] if args else None
    if isinstance(returned, TensorList) and returned.items == args[-1 - len(returned.items) : -1]:
        return len(args) - 1 - len(returned.items)
    repeats_out = len(args) > 1 and (args[-1] == args[-2] or isinstance(returned, TensorList))
    return max(len(args) - 1 - repeats_out, 0)


class _Delegates:
    """Lifts the payloads of one method."""

    def __init__(self, method: MethodRecord, custom: Mapping[str, Operator], data: NamedDataMap | None) -> None:
        self._method, self._custom, self._data = method, custom, data
        self._count, self._lacking = len(method.instructions), set[str]()
        self._state: list[TensorRecord] = []
        self._state_slots: dict[tuple[Extent, int], int] = {}
        self._names: set[str] = set()

    def calls_for(self, instruction: DelegateCall) -> list[Call]:
        """One, or none if it lacks operations, which `finished` then reports."""
        delegate, args = instruction.delegate, instruction.args
        try:
            subgraph = lift_payload(delegate, [self._method.values[slot] for slot in args], self._data, self._custom)
        except Lacking as error:
            self._lacking |= error.names
            return []
        self._count += len(subgraph.nodes) if subgraph.is_plain else len(list(subgraph.all_nodes()))
        require_within("MAX_INSTRUCTIONS", self._count, "instructions and nodes of payloads")
        inputs, outs = (tuple(args[position] for position in side) for side in (subgraph.inputs, subgraph.outputs))
        inputs += tuple(self._slot((delegate.payload, at), record) for at, (_, record) in enumerate(subgraph.state))
        operator = Operator(delegate.backend, subgraph.evaluate, subgraph.writes)
        return [Call(operator, inputs, outs, many=True, subgraph=subgraph)]

    def finished(self) -> MethodRecord:
        if self._lacking:
            names = ", ".join(map(repr, sorted(self._lacking)))
            raise OperatorMissing(
                f"its payloads have operations that pte lacks: {names}; export it again with XnnpackPartitioner, "
                "or with those left outside the delegate"
            )
        return replace(self._method, values=(*self._method.values, *self._state)) if self._state else self._method

    def _slot(self, key: tuple[Extent, int], record: TensorRecord) -> int:
        if key not in self._state_slots:
            self._state_slots[key] = len(self._method.values) + len(self._state)
            # Payloads name their state without regard to each other.
            self._state.append(replace(record, name="") if record.name in self._names else record)
            self._names.add(record.name)
        return self._state_slots[key]
