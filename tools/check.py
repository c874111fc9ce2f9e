"""`pte check`: the header status of files. Without --full it reads 64 bytes of each, and imports very little."""

import sys

from pte.core.errors import AccessFailed
from pte.format.header import HEAD_SIZE, HeaderStatus, check_header
from pte.format.identify import identify
from pte.tools.terminal import report, show, show_json

STANDARD_INPUT = "-"
PASSED, FAILED, UNREADABLE = 0, 1, 2


class Finding:
    """What is known about a file: its exit status, the lines to print, and the same as a JSON object."""

    def __init__(self, name: str, head: bytes) -> None:
        header = check_header(head)
        compatible = header is HeaderStatus.COMPATIBLE_VERSION
        detail = None if compatible else f"the file is {identify(head)}"
        self.status = PASSED if compatible else FAILED
        self.lines = [f"{name}: {header.name}" + (f": {detail}" if detail else "")]
        self.document: dict[str, object] = {"file": name, "status": header.name, "detail": detail}


def main(argv: list[str]) -> int:
    files = [argument for argument in argv if argument != "--json"]
    as_json, examine = len(files) < len(argv), _examine_header
    # Importing argparse takes longer than all the rest, so the plain form goes without it.
    if not files or any(name.startswith("-") and name != STANDARD_INPUT for name in files):
        files, as_json, full, data = _parse(argv)
        if full:
            from pte.tools.check_full import Examiner

            examine = Examiner(data).examine

    worst = PASSED
    documents: list[dict[str, object]] = []
    for name in files:
        try:
            finding = examine(name)
        except AccessFailed as error:
            report(error)
            worst = UNREADABLE
            documents.append({"file": name, "status": "UNREADABLE", "detail": str(error)})
            continue
        worst = max(worst, finding.status)
        documents.append(finding.document)
        if not as_json:
            show(*finding.lines)
    if as_json:
        show_json(documents)
    elif examine is _examine_header and sys.stdout.isatty() and any(map(_is_compatible, documents)):
        show("Only the header was read. `pte check --full` verifies the rest, and says whether it can run here.")
    return worst


def read_bytes(name: str, size: int = -1) -> bytes:
    """The start of a file or of standard input, or all of it."""
    try:
        if name != STANDARD_INPUT:
            with open(name, "rb", buffering=HEAD_SIZE) as file:
                return file.read(size)
        if sys.stdin is None:
            raise AccessFailed(0, "standard input is closed")
        return sys.stdin.buffer.read(size)
    except OSError as error:
        raise AccessFailed(f"cannot read {name}: {error.strerror}") from error


def _examine_header(name: str) -> Finding:
    return Finding(name, read_bytes(name, HEAD_SIZE))


def _is_compatible(document: dict[str, object]) -> bool:
    return document["status"] == HeaderStatus.COMPATIBLE_VERSION.name


def _parse(argv: list[str]) -> tuple[list[str], bool, bool, list[str]]:
    from pte.tools.parser import Parser

    parser = Parser(
        "check",
        "Say whether files are programs that this runtime reads.\n"
        "Exit status: 0 if all are, 1 if one is not, 2 if one cannot be read.",
        "pte check model.pte",
        "pte check --full --json models/*.pte",
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="a file, or - for standard input")
    parser.add_argument("--full", action="store_true", help="verify the whole file, and that each method can run here")
    parser.add_data_option()
    parser.add_json_option()
    options = parser.parse_args(argv) if "--" in argv else parser.parse_intermixed_args(argv)
    if options.data and not options.full:
        parser.error("--data needs --full")
    return options.files, options.json, options.full, options.data
