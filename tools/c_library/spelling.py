"""Names, text and numbers as C spells them. Whatever comes from a file goes through here."""

import re
import string
from itertools import count

from pte.core.errors import InvalidArgument
from pte.plan.code import INT64_MIN

# C promises that only so many characters of a name count, and a file's name has a limit too.
_LONGEST = 48
_PLAIN = frozenset((string.ascii_letters + string.digits + " _.,:-").encode())
# A library of such a name would hide a system's header or one of its own files, or clash with the engine's names.
_TAKEN = """assert complex cpuid ctype endian engine errno features fenv float inttypes limits locale main malloc math
    memory process pte pthread sched setjmp signal stdarg stdatomic stdbool stddef stdint stdio stdlib string strings
    threads time unistd wchar windows"""


def library_name(given: str | None, file_stem: str) -> str:
    if given is None:
        name = _word(file_stem)
        return name if _is_free(name) else f"model_{name}".rstrip("_")
    if not (re.fullmatch(rf"\w{{1,{_LONGEST}}}", given, re.ASCII) and _is_free(given)):
        raise InvalidArgument(
            f"the name must be a letter and then up to {_LONGEST - 1} letters, digits or underscores, "
            f"and not that of a C header; got {given!r}"
        )
    return given


class Names:
    """The identifiers under one prefix. They differ in capitals too, since each has macros that begin with it."""

    def __init__(self, *reserved: str) -> None:
        self._taken = {word.lower() for word in reserved}

    def new(self, wanted: str) -> str:
        word = _word(wanted) or "unnamed"
        name = next(name for n in count(1) if (name := f"{word}_{n}" if n > 1 else word).lower() not in self._taken)
        self._taken.add(name.lower())
        return name


def quoted(text: str) -> str:
    """A string literal, which is harmless inside a comment too."""
    data = text.encode(errors="surrogatepass")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in data) + '"'


def integer(number: int) -> str:
    return "INT64_MIN" if number == INT64_MIN else str(number)


def real(number: float) -> str:
    return {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}.get(repr(number), repr(number))


def _word(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text)[:_LONGEST].strip("_")


def _is_free(name: str) -> bool:
    return name[:1].isalpha() and name.lower() not in _TAKEN.split()
