"""A program's methods with their kernels, weights and state found. No backend has seen them yet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from pte.core.errors import Error, NotFound, NotSupported
from pte.core.record import cached_property, record
from pte.format.containers import mutated_inputs, parse_spec
from pte.format.data_map import NamedDataMap, merge_data_maps
from pte.format.program import ProgramFile
from pte.format.records import MethodRecord, TensorRecord, ValueRecord
from pte.graph.calls import Call, Resolved, require_operators, resolve, slots_in
from pte.graph.constant import Constant
from pte.graph.storage import State, constant_of, find_state, require_external_data, with_external_data
from pte.graph.vocabulary import VIEW
from pte.kernels.operator import Operator
from pte.memory.buffers import aligned
from pte.plan.interface import SHARED_ARENA, MethodInterface, ScalarInput, StateTensor, TensorBounds, TensorInput


@record(frozen=True, eq=False)
class ResolvedMethod:
    record: MethodRecord
    instructions: Sequence[Resolved]
    state: Sequence[State]

    @cached_property
    def written(self) -> set[int]:
        """The slots that the file's instructions give or change elements."""
        calls = [call for call in self.instructions if isinstance(call, Call)]
        mutated = {slot for call in calls if call.operator.writes for slot in slots_in(self.record, call.mutated)}
        return mutated | {slot for call in calls if call.operator.name != VIEW for slot in call.outs}

    @cached_property
    def unplanned(self) -> dict[int, int]:
        """The bytes that the file's instructions need for each slot that its plan has no place for."""
        slots = sorted((self.written | {entry.slot for entry in self.state}) - set(self.record.inputs))
        tensors = ((slot, self.record.values[slot]) for slot in slots)
        return {slot: aligned(t.nbytes) for slot, t in tensors if isinstance(t, TensorRecord) and t.allocation is None}

    @property
    def first_values(self) -> list[Constant]:
        """Those of the state. However the method runs, they are its first weights."""
        return [constant_of(entry.record) for entry in self.state if entry.record.data is not None]

    def interface(self) -> MethodInterface:
        method, numbers = self.record, iter(range(len(self.state)))
        parse_spec(method.input_spec)
        outputs = map(method.values.__getitem__, method.outputs)
        state = (
            StateTensor(t.name, t.sizes, shared_offset(t), None if t.data is None else next(numbers))
            for t in (entry.record for entry in self.state)
        )
        return MethodInterface(
            method.name,
            tuple(map(self._input, method.inputs)),
            tuple(TensorBounds.of(value) if isinstance(value, TensorRecord) else None for value in outputs),
            tuple(state),
            method.input_spec,
            tuple(mutated_inputs(method)),
        )

    def _input(self, slot: int) -> TensorInput | ScalarInput:
        value = self.record.values[slot]
        if isinstance(value, TensorRecord):
            return TensorInput(TensorBounds.of(value), value.allocation is not None, slot in self.written)
        return ScalarInput(value if isinstance(value, bool | int | float | str | None) else repr(value))


class ResolvedProgram:
    """A method is resolved when it is first asked for, since that lifts its payloads."""

    def __init__(self, file: ProgramFile, data: NamedDataMap | None, custom: Mapping[str, Operator]) -> None:
        self.file, self._data, self._custom = file, data, custom
        self._methods: dict[str, ResolvedMethod] = {}

    def require_operators_and_weights(self) -> None:
        """For all methods, so that one error lists all that is missing."""
        records = list(map(self.file.method, self.file.method_names))
        require_operators(records, self._custom)
        require_external_data(records, self._data)
        for method in records if self._data else ():
            try:
                with_external_data(method, self._data)
            except Error as error:
                raise error.within(method.name) from error.__cause__

    def method(self, name: str) -> ResolvedMethod:
        record = self.file.method(name)
        if name not in self._methods:
            maps = [found for found in (self._data, self.file.named_data) if found is not None]
            try:
                record = with_external_data(record, self._data)
                record, instructions = resolve(record, self._custom, merge_data_maps(maps) if maps else None)
            except Error as error:
                raise error.within(name) from error.__cause__
            self._methods[name] = ResolvedMethod(record, instructions, find_state(record, instructions))
        return self._methods[name]

    def usable_methods(self, least_arenas: int = 0) -> Iterator[ResolvedMethod]:
        """A method that needs an absent backend says so when it is called, and leaves the others usable."""
        for name in self.file.method_names:
            with suppress(NotFound, NotSupported):
                if len(self.file.method(name).arena_sizes) >= least_arenas:
                    yield self.method(name)

    @cached_property
    def stateful(self) -> tuple[str, ...]:
        return tuple(method.record.name for method in self.usable_methods() if method.state)

    @cached_property
    def sharing(self) -> tuple[str, ...]:
        """The methods that share their second arena."""
        from pte.graph.sharing import sharing_methods

        return sharing_methods(self.usable_methods(SHARED_ARENA + 1))


def shared_offset(value: ValueRecord) -> int | None:
    place = value.allocation if isinstance(value, TensorRecord) else None
    return place.offset if place and place.arena == SHARED_ARENA else None
