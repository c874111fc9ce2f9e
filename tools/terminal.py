"""Printing. Names and messages may come from a file, so every line is escaped on its way out."""

import sys

from pte.core.errors import Error, InvalidArgument

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pte.memory import MemoryRequirements

# Control characters but for tab and newline, and the marks that reverse the direction of text. Prose keeps its
# other unprintable characters: joiners and odd spaces are part of many scripts.
_CONTROLS = (*range(0x09), *range(0x0B, 0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_PROSE_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}
_JSON_ESCAPES = {'"': '\\"', "\\": "\\\\"}


class UsageError(InvalidArgument):
    """The command line itself is wrong."""


def show(*lines: str) -> None:
    for line in lines:
        print(printable(line, sys.stdout.encoding))


def show_prose(text: str) -> None:
    """A piece of running text, at once and with no newline added."""
    print(_encodable(text.translate(_PROSE_ESCAPES), sys.stdout.encoding), end="", flush=True)


def show_json(document: object) -> None:
    print(_json(document, "\n"))


def describe(error: Error) -> str:
    """The error's public name and its message."""
    kind = InvalidArgument if isinstance(error, UsageError) else type(error)
    return f"{kind.__name__}: {message_of(error)}"


def message_of(error: Error) -> str:
    """The library's advice names Python's options, and a command has its own."""
    return str(error).replace("data='weights.ptd'", "--data weights.ptd")


def report(error: Error) -> None:
    print(printable(describe(error), sys.stderr.encoding), file=sys.stderr)


def byte_count(count: int) -> str:
    for unit, size in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count} bytes"


def memory_text(memory: "MemoryRequirements") -> str:
    sizes = {"planned": sum(memory.planned), "method": memory.method, "temp": memory.temp, "weights": memory.weights}
    return ", ".join(f"{name} {byte_count(size)}" for name, size in sizes.items())


def shape_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape)) or "scalar"


def columns(rows: list[list[str]], numeric: int) -> list[str]:
    """Aligned lines. The first `numeric` columns hold numbers."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    aligned = ([f"{cell:{'<>'[at < numeric]}{widths[at]}}" for at, cell in enumerate(row)] for row in rows)
    return ["  ".join(cells).rstrip() for cells in aligned]


def printable(text: str, encoding: str | None) -> str:
    escaped = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
    return _encodable(escaped, encoding)


def _encodable(text: str, encoding: str | None) -> str:
    return text.encode(encoding or "utf-8", "backslashreplace").decode(encoding or "utf-8")


def _json(value: object, newline: str) -> str:
    """As `json.dumps` with an indent. Importing that takes longer than all the rest of `pte check`."""
    inner = newline + "  "
    if isinstance(value, dict):
        items, ends = [f"{_json(str(key), inner)}: {_json(item, inner)}" for key, item in value.items()], "{}"
    elif isinstance(value, list | tuple):
        items, ends = [_json(item, inner) for item in value], "[]"
    elif isinstance(value, str):
        return f'"{"".join(map(_json_character, value))}"'
    else:
        return "null" if value is None else str(value).lower()
    return ends[0] + inner + f",{inner}".join(items) + newline + ends[1] if items else ends


def _json_character(character: str) -> str:
    if " " <= character <= "~":
        return _JSON_ESCAPES.get(character, character)
    return "\\u" + character.encode("utf-16-be", "surrogatepass").hex(" ", 2).replace(" ", "\\u")
