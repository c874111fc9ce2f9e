"""A program file, opened: its header, the names of its methods, and each method's record on demand."""

from enum import Enum

from pte.core.errors import InvalidArgument, InvalidProgram, InvalidState, NotSupported
from pte.format import program_tables as tables
from pte.format.bundled import BundledProgram, is_bundled
from pte.format.data_map import NamedData, NamedDataMap
from pte.format.flatbuffer import FlatBuffer, blame
from pte.format.header import ExtendedHeader, HeaderStatus, check_header, read_extended_header
from pte.format.identify import identify
from pte.format.loaders import DataLoader
from pte.format.method import read_method
from pte.format.records import MethodRecord
from pte.format.storage import ProgramStorage, require_size


class ProgramVerification(Enum):
    """How much is checked at load. Both are memory-safe: `MINIMAL` checks each method when it is first used."""

    MINIMAL = 0
    INTERNAL_CONSISTENCY = 1


class ProgramFile:
    """A `.pte` file, or the program inside a `.bpte`, whose cases are then in `bundle`."""

    def __init__(self, loader: DataLoader, verification: ProgramVerification = ProgramVerification.MINIMAL) -> None:
        if not isinstance(verification, ProgramVerification):
            raise InvalidArgument(f"verification must be a ProgramVerification, got {verification!r}")
        verify = self.is_verified = verification is ProgramVerification.INTERNAL_CONSISTENCY
        self.loader = loader
        self.bundle = BundledProgram(loader) if is_bundled(loader) else None
        program = self.bundle.program if self.bundle else loader
        head = program.head()
        if check_header(head) is not HeaderStatus.COMPATIBLE_VERSION:
            raise InvalidProgram(f"{program.name} is {identify(head)}")

        with blame(loader.name):
            header = read_extended_header(head)
            if header:
                segments_end = header.segment_base + header.segment_size if header.segment_size else 0
                require_size(program, max(header.program_size, segments_end))
        # Without the header, nothing records the file's length.
        self._damaged = f"{loader.name} is damaged" + ("" if header else " or cut short")
        header = header or ExtendedHeader(program.size, 0, 0)
        self._buffer = FlatBuffer(program.load(0, header.program_size), verify=verify)
        with blame(self._damaged):
            root = self._buffer.root(tables.PROGRAM)
            self._positions = self._find_methods(root.methods)
        with blame(loader.name):
            self._storage = ProgramStorage(program, header.segment_base, root)
            named = [(key, NamedData(self._storage.segment(segment))) for key, segment in root.named_data]
            if verify:
                self._storage.verify()

        self.method_names: tuple[str, ...] = tuple(self._positions)
        self.named_data: NamedDataMap | None = NamedDataMap(named) if named else None
        self._methods: dict[str, MethodRecord] = {}
        self._closed = False
        if verify:
            for name in self.method_names:
                self.method(name)

    def method(self, name: str) -> MethodRecord:
        """The checked record of a method."""
        self.require_open()
        if not isinstance(name, str) or name not in self._positions:
            known = ", ".join(map(repr, self.method_names)) or "none"
            raise InvalidArgument(f"{self.loader.name} has no method {name!r}; it has {known}")
        if name not in self._methods:
            self._methods.setdefault(name, self._read_method(name))
        return self._methods[name]

    def require_open(self) -> None:
        if self._closed:
            raise InvalidState(f"{self.loader.name} is closed")

    def close(self, with_loader: bool) -> None:
        self._closed = True
        self._buffer = FlatBuffer(memoryview(b""))
        if with_loader:
            self.loader.close()

    def _find_methods(self, positions: tuple[int, ...]) -> dict[str, int]:
        found: dict[str, int] = {}
        for position in positions:
            name = self._buffer.read(tables.METHOD_NAME, position).name
            if name in found:
                raise InvalidProgram(f"two methods are named {name!r}")
            found[name] = position
        return found

    def _read_method(self, name: str) -> MethodRecord:
        try:
            with blame(f"{self._damaged}: method {name!r}"), self._buffer.attempt():
                return read_method(self._buffer.read(tables.METHOD, self._positions[name]), self._storage)
        except NotSupported as error:
            raise NotSupported(f"{self.loader.name}: method {name!r}: {error}") from None
