"""The part of the engine's source that a library needs, and the file that compiles it all as one."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from pte.accel.cpu.target import FieldType, enum_members, field_type, step_layout, step_names
from pte.kernels import native
from pte.plan.code import HEADER_WORDS, HOST, steps_in
from pte.tools.c_library.layout import Library

SOURCES = Path(native.__file__).with_name("src")
# The kernels have code for each member of these, under USES.
_PRUNED_ENUMS = ("weight_format", "elementwise_function", "element_type")


def step_name(opcode: int) -> str:
    return step_names()[opcode]


def engine_files(library: Library) -> dict[str, bytes]:
    """By their paths in the library's folder."""
    steps = [words for method in library.methods for words in steps_in(method.plan.code) if words[0] > HOST]
    opcodes = sorted({words[0] for words in steps})
    headers = sorted({headers_by_step()[step_name(opcode)] for opcode in opcodes})
    # What comes before the instruction set's own file runs on any processor.
    units = ["engine.c", "scalar_functions.c", *["taps.c"] * ("taps.h" in _with_includes(headers))]
    units += [*["pool.c"] * (library.threads > 1), "library/model.c", f"isa_{library.isa}.c"]
    used = {member for words in steps for member in _members_in(words)}
    uses = (f"    USES_{member} = {int(member in used)},\n" for name in _PRUNED_ENUMS for member in enum_members(name))
    name = library.name
    whole = f"""\
/* The engine, with only what {name} uses. The files in engine/ are pte's own, unchanged. */
#define PTE_EXPORTED(function) {name}_engine_##function
#define PTE_THREADS {library.threads}
#define PTE_STEPS "../{name}_steps.h"
#include "engine/library/prelude.h"

enum {{
{"".join(uses)}}};

{_includes(units)}
#ifndef PTE_HAS_KERNELS
#error "this library is for {library.isa}; write it again with the --isa of the processor that you are compiling for"
#endif
"""
    listed = "".join(f" \\\n    X({opcode}, {step_name(opcode)})" for opcode in opcodes)
    chosen = f"/* The steps of {name}, by opcode. */\n{_includes(headers)}\n#define STEPS(X){listed}\n"
    copied = {f"engine/{path}": _text_of(path) for path in _with_includes(["library/prelude.h", *units, *headers])}
    return {f"{name}_engine.c": whole.encode(), f"{name}_steps.h": chosen.encode(), **copied}


def _includes(paths: Sequence[str]) -> str:
    return "".join(f'#include "engine/{path}"\n' for path in paths)


@cache
def _text_of(path: str) -> bytes:
    return (SOURCES / path).read_bytes()


@cache
def headers_by_step() -> dict[str, str]:
    paths = (f"steps/{path.name}" for path in (SOURCES / "steps").glob("*.h"))
    return {
        name.decode(): path for path in paths for name in re.findall(rb"^STEP\((\w+)", _text_of(path), re.MULTILINE)
    }


def _with_includes(paths: Sequence[str]) -> list[str]:
    """A library has a list of steps of its own."""
    found = list(paths)
    for path in found:
        for name in re.findall(rb'^#include "(.+?)"', _text_of(path), re.MULTILINE):
            included = posixpath.normpath(posixpath.join(posixpath.dirname(path), name.decode()))
            if included not in found and included != "steps.h":
                found.append(included)
    return found


def _members_in(step: Sequence[int]) -> Iterator[str]:
    layout = step_layout(step_name(step[0]))
    return _members(FieldType("struct", layout.size, layout.fields), step[HEADER_WORDS:])


def _members(kind: FieldType, words: Sequence[int]) -> Iterator[str]:
    if kind.kind == "array":
        for start in range(0, kind.size, kind.detail.size):
            yield from _members(kind.detail, words[start:])
    elif kind.kind == "struct":
        for field in kind.detail.values():
            own = words[field.word : field.word + field.type.size]
            if any(own) or not field.is_optional:
                yield from _members(field.type, own)
    else:
        yield from (enum_members(name)[words[0]] for name in _PRUNED_ENUMS if kind is field_type(name))
