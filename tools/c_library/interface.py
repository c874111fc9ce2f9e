"""A library's header, and the signatures of its functions."""

import math

from pte.core.scalar_type import ScalarType
from pte.plan.plan import PlanTensor
from pte.tools.c_library.layout import STATUSES, Library, Method, Parameter, State
from pte.tools.c_library.spelling import quoted

_PLAIN_TYPES = {"float32": "float", "float64": "double", "bool": "bool"} | {
    f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_PART_TYPES = {ScalarType.COMPLEX32: "uint16_t", ScalarType.COMPLEX64: "float", ScalarType.COMPLEX128: "double"}
_VALUE_TYPES = {bool: "bool ", float: "double ", str: "const char *"}


def header(library: Library) -> str:
    name, macro = library.name, library.macro
    statuses = "".join(f"    {macro(status)}, /* {text.capitalize()}. */\n" for status, text in STATUSES.items())
    parts = [
        f"""\
/* The model {name}, as `pte compile` wrote it for the instruction set "{library.isa}".
 *
 * A tensor is dense, and row-major unless its comment says otherwise. One of dynamic size has an array of sizes beside
 * it. An output, or an input that the call changes, must have room for its _ELEMENTS. An output may be NULL, and a call
 * that fails writes none. */
#ifndef {macro("H")}
#define {macro("H")}

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* All the memory that one instance needs besides the stack. It may have any alignment, and hold anything. */
#define {macro("ARENA_BYTES")} {library.arena_bytes}

typedef enum {{
{statuses}}} {name}_status;

/* An instance, which one thread at a time may use. Each has an arena of its own. */
typedef struct {{
    unsigned char *start;
}} {name}_model;

{name}_status {name}_init({name}_model *model, void *arena, size_t bytes);
/* Returns the state to its first value. */
{name}_status {name}_reset({name}_model *model);
const char *{name}_status_text({name}_status status);
"""
    ]
    if library.threads > 1:
        comment = f"/* A call uses up to {library.threads} threads, which then wait. This ends them, between calls. */"
        parts.append(f"{comment}\nvoid {name}_end_threads(void);\n")
    parts += (_declaration(library, method) for method in library.methods)
    for state in library.state.values():
        if state.identifier:
            comment = f"/* The state {quoted(state.name)}, in the arena: {_described(state.tensor)}. */"
            parts.append(f"{comment}\n{state_signature(library, state)};\n")
    return "\n".join([*parts, "#ifdef __cplusplus\n}\n#endif\n#endif\n"])


def signature(library: Library, method: Method) -> str:
    declared = [f"{library.name}_model *model"]
    for parameter in method.parameters:
        is_constant = parameter.is_input and not parameter.is_written
        declared.append(f"{'const ' * is_constant}{element_type(parameter)}*{parameter.name}")
        if has_sizes(parameter):
            declared.append(f"{'const ' * parameter.is_input}int64_t *{parameter.name}_sizes")
    start = f"{library.name}_status {library.name}_{method.identifier}("
    one_line = f"{start}{', '.join(declared)})"
    return one_line if len(one_line) < 118 else start + "\n    " + ",\n    ".join(declared) + ")"


def state_signature(library: Library, state: State) -> str:
    return f"{_type_of(state.tensor)} *{library.name}_{state.identifier}({library.name}_model *model)"


def element_type(parameter: Parameter) -> str:
    """It is followed by a name."""
    return f"{_type_of(parameter.tensor)} " if parameter.tensor else _VALUE_TYPES.get(type(parameter.value), "int64_t ")


def has_sizes(parameter: Parameter) -> bool:
    return parameter.tensor is not None and parameter.tensor.sizes is not None


def elements_macro(library: Library, method: Method, parameter: Parameter) -> str:
    return library.macro(method.identifier, parameter.name, "ELEMENTS")


def element_count(tensor: PlanTensor) -> int:
    """A complex number is two."""
    return math.prod(tensor.bound) * (2 if tensor.scalar_type in _PART_TYPES else 1)


def _declaration(library: Library, method: Method) -> str:
    comments, macros = [f"/* The method {quoted(method.name)}."], []
    for parameter in method.parameters:
        if parameter.tensor:
            changes = ", which the call changes" * parameter.is_written
            comments.append(f" * {parameter.name}: {_described(parameter.tensor, parameter.is_input)}{changes}")
            macros.append(f"#define {elements_macro(library, method, parameter)} {element_count(parameter.tensor)}")
    return "\n".join(["\n".join(comments) + " */", *macros, f"{signature(library, method)};\n"])


def _described(tensor: PlanTensor, is_input: bool = False) -> str:
    varying = dict(tensor.symbols) if is_input else [axis for axis, (at, _) in enumerate(tensor.sizes or ()) if at]
    sizes = ", ".join(f"<={size}" if axis in varying else str(size) for axis, size in enumerate(tensor.bound))
    order = list(tensor.dim_order)
    layout = f", whose axes lie in memory in the order {order}" * (order != sorted(order))
    is_plain = str(tensor.scalar_type) in _PLAIN_TYPES
    form = "" if is_plain else ", as pairs of parts" if tensor.scalar_type in _PART_TYPES else ", as bits"
    return f"{tensor.scalar_type} [{sizes}]{form}{layout}"


def _type_of(tensor: PlanTensor) -> str:
    scalar_type = tensor.scalar_type
    return _PLAIN_TYPES.get(str(scalar_type)) or _PART_TYPES.get(scalar_type) or f"uint{8 * scalar_type.itemsize}_t"
