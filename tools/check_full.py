"""`pte check --full`: verify a whole file, and ask of each method whether this machine can run it."""

from collections.abc import Sequence

from pte.core.errors import InvalidProgram, NotSupported
from pte.format.bundled import is_bundled
from pte.format.loaders import BufferDataLoader, MmapDataLoader
from pte.format.program import ProgramVerification
from pte.runtime.program import Program
from pte.tools.assessment import assess, verdict
from pte.tools.call import load_data
from pte.tools.check import FAILED, PASSED, STANDARD_INPUT, Finding, read_bytes
from pte.tools.progress import progress
from pte.tools.terminal import describe


class Examiner:
    """Checks programs against one set of external weights."""

    def __init__(self, data_paths: Sequence[str]) -> None:
        self._data = load_data(data_paths)

    def examine(self, name: str) -> Finding:
        loader = (
            BufferDataLoader(read_bytes(name), "standard input") if name == STANDARD_INPUT else MmapDataLoader(name)
        )
        finding = Finding(name, loader.head())
        try:
            program = Program.load(loader, ProgramVerification.INTERNAL_CONSISTENCY)
        except (InvalidProgram, NotSupported) as error:
            if finding.status == PASSED or is_bundled(loader):
                finding.lines.append(f"  {describe(error)}")
            finding.status = FAILED
            finding.document |= {"verified": False, "error": describe(error), "methods": []}
            return finding

        methods = []
        finding.status = PASSED
        finding.lines.append("  verified")
        for method in map(program.get_method_name, range(program.num_methods)):
            with progress("checking"):
                found = assess(program._file, method, self._data)
            methods.append({"name": method, "status": found.status, "detail": found.detail})
            finding.lines.append(f"  {method}: {verdict(found.status, found.detail)}")
            if found.status == "CANNOT_RUN":
                finding.status = FAILED
        finding.document |= {"verified": True, "error": None, "methods": methods}
        return finding
