"""Building a program as a C library, and making calls to it through a driver that is written for them."""

import hashlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

import pte
from pte.core.dtypes import encode
from pte.core.record import replace
from pte.plan.targets import TILES
from pte.runtime.backends import choose_backends
from pte.runtime.catalog import Catalog
from pte.runtime.options import LoadOptions
from pte.tools.c_library.folder import write_library
from pte.tools.c_library.interface import element_type, elements_macro, has_sizes
from pte.tools.c_library.layout import Library

WARNINGS = ["-Wall", "-Wextra", "-Wpointer-arith", "-Werror"]
SANITIZERS = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
# Every buffer has exactly its size, and the arena starts off its alignment and full of NaNs.
_DRIVER = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "m.c"
#include "m_weights.c"

void *taken(size_t bytes) {
    void *elements = malloc(bytes);
    if (fread(elements, 1, bytes, stdin) != bytes) exit(3);
    return elements;
}

int main(void) {
    m_model model;
    char *memory = memset(malloc(M_ARENA_BYTES + 1), 0xff, M_ARENA_BYTES + 1);
    m_status status = m_init(&model, memory + 1, M_ARENA_BYTES);
%s
    free(memory);
    return (int)status;
}
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, check=False, **options)
    assert done.returncode == 0, f"{command[0]} gave {done.returncode}: {done.stderr.decode(errors='replace')[:3000]}"
    return done.stdout


def library_of(source, isa, threads=1, data=()):
    here = choose_backends("native", threads, low_memory=False)
    backends = replace(here, options=replace(here.options, tiles=TILES[isa], standalone=True))
    return Library("m", Catalog(source, LoadOptions(data=list(data)), backends), isa)


@dataclass(frozen=True)
class Toolchain:
    """`objects` is a folder for engines, which many models have in common."""

    objects: Path
    compiler: str = "gcc"
    options: tuple = ("-O1", *SANITIZERS)

    def engine(self, folder):
        sources = (folder / "m_engine.c").read_bytes() + (folder / "m_steps.h").read_bytes()
        built = self.objects / f"{hashlib.sha256(repr((self.compiler, self.options)).encode() + sources).hexdigest()}.o"
        if not built.exists():
            run(self.compiler, *self.options, *WARNINGS, "-c", folder / "m_engine.c", "-o", folder / "engine.o")
            os.replace(folder / "engine.o", built)
        return built

    def program(self, folder, text):
        (folder / "driver.c").write_text(text)
        options = [*self.options, "-O0", *WARNINGS, "-pthread"]
        run(self.compiler, *options, folder / "driver.c", self.engine(folder), "-lm", "-o", folder / "driver")
        return folder / "driver"


def differences(source, calls, isa, toolchain, folder, threads=1, data=(), adjust=lambda folder: None):
    """Where the library's bytes are not those of `pte`. `calls` has (method, inputs) pairs."""
    library = library_of(source, isa, threads, data)
    write_library(library, folder)
    adjust(folder)
    with mock.patch.dict(os.environ, PTE_ISA=isa):
        model = pte.load(source, backend="native", threads=threads, data=list(data))
    code, given, expected = [], [], []
    for number, (name, inputs) in enumerate(calls):
        method = next(method for method in library.methods if method.name == name)
        after = [np.array(value) if isinstance(value, np.ndarray) else value for value in inputs]
        values = {f"input{index}": value for index, value in enumerate(inputs)}
        results = {f"input{index}": value for index, value in enumerate(after)}
        results |= {f"output{index}": value for index, value in enumerate(_flat(model.execute(name, *after)))}
        code.append(_call(library, method, values, results))
        for parameter in method.parameters:
            if parameter.is_input:
                given.append(_stored(parameter, values[parameter.name]))
            if parameter.is_written or not parameter.is_input:
                value = results[parameter.name]
                sizes = np.array(np.shape(value) if has_sizes(parameter) else (), np.int64).tobytes()
                expected.append((f"call {number}, {parameter.name}", sizes + _stored(parameter, value)))
    output, found = run(toolchain.program(folder, _DRIVER % "\n".join(code)), input=b"".join(given)), []
    for label, wanted in expected:
        got, output = output[: len(wanted)], output[len(wanted) :]
        if got != wanted:
            at = next((at for at, (a, b) in enumerate(zip(got, wanted)) if a != b), 0) // 4 * 4
            found.append(f"{label}: from byte {at}, {got[at : at + 8].hex()} is not {wanted[at : at + 8].hex()}")
    return found


def _call(library, method, inputs, results):
    before, arguments, after = [], ["&model"], []
    for parameter in method.parameters:
        name, kind = parameter.name, element_type(parameter)
        if parameter.is_input:
            before.append(f"{kind}*{name} = taken({len(_stored(parameter, inputs[name]))});")
        else:
            count = elements_macro(library, method, parameter) if parameter.tensor else 1
            before.append(f"{kind}*{name} = malloc({count} * sizeof *{name});")
        arguments.append(name)
        if has_sizes(parameter):
            sizes = np.shape(inputs[name]) if parameter.is_input else [-1] * len(parameter.tensor.bound)
            before.append(f"int64_t {name}_sizes[{max(len(sizes), 1)}] = {{{', '.join(map(str, sizes)) or 0}}};")
            arguments.append(f"{name}_sizes")
        if parameter.is_written or not parameter.is_input:
            if has_sizes(parameter):
                after.append(f"fwrite({name}_sizes, 8, {len(parameter.tensor.bound)}, stdout);")
            pointer = f"*{name}" if isinstance(parameter.value, str) else name
            after.append(f"if (!status) fwrite({pointer}, 1, {len(_stored(parameter, results[name]))}, stdout);")
        after.append(f"free({name});")
    return "\n".join(
        ["if (!status) {", *before, f"status = m_{method.identifier}({', '.join(arguments)});", *after, "}"]
    )


def _stored(parameter, value):
    if parameter.tensor:
        return encode(value, parameter.tensor.scalar_type).transpose(parameter.tensor.dim_order).tobytes()
    return value.encode() + b"\0" if isinstance(value, str) else np.array(value).tobytes()


def _flat(outputs):
    return [leaf for output in outputs for leaf in (_flat(output) if isinstance(output, list) else [output])]
