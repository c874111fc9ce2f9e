"""What a payload finds around it in the program, and how it says what `pte` lacks."""

from collections.abc import Iterable, Mapping, Sequence

from pte.core.errors import InvalidExternalData, OperatorMissing
from pte.core.record import record
from pte.format.data_map import NamedDataMap
from pte.format.payload import part_of
from pte.format.records import Extent, ValueRecord
from pte.kernels.operator import Operator


@record(frozen=True)
class CallSite:
    """The values of a delegate call, inputs and then outputs; the data that has names; and the user's operators."""

    args: Sequence[ValueRecord]
    data: NamedDataMap | None
    custom: Mapping[str, Operator]

    def named(self, key: str, size: int | None = None) -> Extent:
        """The first `size` bytes under that key, or all."""
        entry = None if self.data is None else self.data.find(key)
        if entry is None:
            raise InvalidExternalData(
                f"the weights {key!r} are neither in the program nor in a data file that was given; "
                "pass their file with data='weights.ptd'"
            )
        if size is not None and entry.extent.size < size:
            raise InvalidExternalData(f"the weights {key!r} need {size:,} bytes, but have {entry.extent.size:,}")
        return entry.extent if size is None else part_of(entry.extent, 0, size, key)


class Lacking(OperatorMissing):
    """A payload has operations with no row. A method's calls are all tried, so that one error can name every one."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__()
        self.names = set(names)


def require_known(unknown: Iterable[str]) -> None:
    if names := set(unknown):
        raise Lacking(names)
