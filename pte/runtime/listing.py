"""A method as its file lists it, with its kernels, its weights and its state found. No backend has seen it yet."""

from collections.abc import Mapping, Sequence

from pte.core.errors import Error
from pte.core.record import record
from pte.format.data_map import NamedDataMap, merge_data_maps
from pte.format.program import ProgramFile
from pte.format.records import MethodRecord
from pte.graph.calls import Resolved, resolve
from pte.graph.storage import State, find_state, with_external_data
from pte.kernels.operator import Operator


@record(frozen=True)
class Listing:
    record: MethodRecord
    instructions: Sequence[Resolved]
    state: Sequence[State]

    @classmethod
    def read(cls, file: ProgramFile, name: str, data: NamedDataMap | None, custom: Mapping[str, Operator]) -> "Listing":
        record = file.method(name)
        maps = [found for found in (data, file.named_data) if found is not None]
        try:
            record = with_external_data(record, data)
            instructions = resolve(record, custom, merge_data_maps(maps) if maps else None)
        except Error as error:
            raise error.within(name) from error.__cause__
        return cls(record, instructions, find_state(record, instructions))
