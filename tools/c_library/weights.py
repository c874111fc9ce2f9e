"""A library's packed weights as C. They are string literals, which compilers read far faster than lists of numbers."""

from typing import BinaryIO

import numpy as np

from pte.graph.constant import Constant
from pte.memory.buffers import ALIGNMENT
from pte.tools.c_library.layout import Library

_ESCAPES = np.array([b"\\%03o" % byte for byte in range(256)])
_BYTES_IN_A_LINE, _LINES_AT_ONCE = 28, 1 << 14
# With no vectors, the widest element is enough.
_SCALAR_ALIGNMENT = 8


def write_weights(library: Library, file: BinaryIO) -> None:
    """One weight at a time is in memory."""
    alignment = _SCALAR_ALIGNMENT if library.isa == "scalar" else ALIGNMENT
    file.write(f"/* The packed weights of {library.name}. */\n".encode())
    file.write(b'#pragma GCC diagnostic ignored "-Woverlength-strings"\n')
    for constant, number in library.weights.items():
        file.write(f"\nstatic _Alignas({alignment}) const unsigned char weight{number}[] =\n".encode())
        _write_literal(constant, file)
    names = "".join(f"    weight{number},\n" for number in library.weights.values())
    file.write(f"\nextern const unsigned char *const {library.name}_weights[];\n".encode())
    file.write(f"const unsigned char *const {library.name}_weights[] = {{\n{names}    0,\n}};\n".encode())


def _write_literal(constant: Constant, file: BinaryIO) -> None:
    data = np.ascontiguousarray(constant.elements().transpose(constant.dim_order)).reshape(-1).view(np.uint8)
    whole = len(data) - len(data) % _BYTES_IN_A_LINE
    for start in range(0, whole, _BYTES_IN_A_LINE * _LINES_AT_ONCE):
        escapes = _ESCAPES[data[start : min(start + _BYTES_IN_A_LINE * _LINES_AT_ONCE, whole)]]
        file.write(b'"' + b'"\n"'.join(escapes.view(f"S{4 * _BYTES_IN_A_LINE}").tolist()) + b'"\n')
    file.write(b'"' + _ESCAPES[data[whole:]].tobytes() + b'";\n')
    constant.release()
