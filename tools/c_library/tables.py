"""A library's plans as constant data, and the functions that hand them to the engine. library/model.h has the types."""

import math
from collections.abc import Iterable, Iterator

from pte.plan.code import Operand, steps_in
from pte.plan.plan import Plan, PlanTensor, Reference
from pte.tools.c_library.engine import step_name
from pte.tools.c_library.interface import has_sizes, signature, state_signature
from pte.tools.c_library.layout import STATUSES, Library, Method, Parameter
from pte.tools.c_library.spelling import integer, quoted, real

_WORDS_IN_A_LINE = 16


def source(library: Library) -> str:
    name = library.name
    opening = f"""\
/* The plans of {name}, and its functions. */
#include "{name}.h"

#include <math.h>

#define PTE_EXPORTED(function) {name}_engine_##function
#include "engine/library/model.h"

_Static_assert({library.macro("ARENA_BYTES")} <= PTRDIFF_MAX, "the arena is larger than this processor can address");

extern const unsigned char *const {name}_weights[];
"""
    tables, methods = _Tables(), []
    for number, method in enumerate(library.methods):
        methods.append(_method(tables, library, method, f"method{number}"))
    first_values = (
        f"{{{offset}, {constant.nbytes}, {library.weights[constant]}}}"
        for offset, constant in library.first_values.items()
    )
    model = [
        f".arena_bytes = {library.macro('ARENA_BYTES')}",
        f".lasting_bytes = {library.lasting_bytes}",
        f".weights = {name}_weights",
        f".method_count = {len(methods)}",
        f".methods = {tables.add('pte_method', 'methods', methods)}",
        f".first_value_count = {len(library.first_values)}",
        f".first_values = {tables.add('pte_first_value', 'first_values', first_values)}",
    ]
    whole = f"static const pte_model whole = {{\n{_lines(model)}}};\n"
    return "\n".join([opening, *tables.texts, whole, *_functions(library)])


class _Tables:
    def __init__(self) -> None:
        self.texts: list[str] = []

    def add(self, item_type: str, name: str, items: Iterable[str]) -> str:
        """Gives the pointer to it. C has no empty arrays."""
        if not (lines := _lines(items)):
            return "NULL"
        self.texts.append(f"static const {item_type} {name}[] = {{\n{lines}}};\n")
        return name


def _method(tables: _Tables, library: Library, method: Method, label: str) -> str:
    plan = method.plan
    presets = [
        *(
            f"{{{at}, {'PTE_IN_ARENA' if in_arena else 'PTE_NUMBER'}, {integer(n)}}}"
            for at, n, in_arena in method.presets
        ),
        *(
            f"{{{at}, PTE_WEIGHT, {library.weights[weight]}}}"
            for at, weight in enumerate(method.weights, plan.registers + 1)
        ),
    ]
    rows: list[str] = []
    for argument, parameter in enumerate(filter(_is_the_engines, method.parameters)):
        for role, tensor in _roles(parameter):
            axes = tables.add("pte_axis", f"{label}_axes{len(rows)}", _axes(tensor, role.endswith("INPUT")))
            rows.append(_row(role, argument, plan, tensor, axes))
        if isinstance(parameter.value, Reference):
            rows.append(
                f"{{PTE_INTEGER, {argument}, 0, {_operand((parameter.value.index, parameter.value.offset))}, 0, NULL}}"
            )
    fields = [
        f".code = {tables.add('int64_t', f'{label}_code', _code(plan))}, .code_length = {len(plan.code) // 8}",
        f".presets = {tables.add('pte_preset', f'{label}_presets', presets)}, .preset_count = {len(presets)}",
        f".parameters = {tables.add('pte_parameter', f'{label}_parameters', rows)}, .parameter_count = {len(rows)}",
        f".registers = {method.registers}, .scratch = {library.scratch_of(method)}",
        f".scratch_stride = {plan.scratch_per_thread}",
    ]
    return "{" + ",\n     ".join(fields) + "}"


def _code(plan: Plan) -> Iterator[str]:
    for words in steps_in(plan.code):
        lines = (words[start : start + _WORDS_IN_A_LINE] for start in range(0, len(words), _WORDS_IN_A_LINE))
        yield f"/* {step_name(words[0])} */\n    " + ",\n    ".join(", ".join(map(integer, line)) for line in lines)


def _is_the_engines(parameter: Parameter) -> bool:
    """Any other is an output that is always the same."""
    return parameter.tensor is not None or isinstance(parameter.value, Reference)


def _roles(parameter: Parameter) -> Iterator[tuple[str, PlanTensor]]:
    if parameter.tensor:
        is_placed = parameter.tensor.base is not None
        yield ("INPUT" if is_placed else "UNPLACED_INPUT") if parameter.is_input else "OUTPUT", parameter.tensor
    if parameter.changed:
        yield "WRITTEN_BACK", parameter.changed


def _axes(tensor: PlanTensor, is_input: bool) -> Iterator[str]:
    symbols = dict(tensor.symbols) if is_input else {}
    for axis, bound in enumerate(tensor.bound if tensor.sizes is not None else ()):
        size = ((symbols[axis], 0) if axis in symbols else (0, bound)) if is_input else (tensor.sizes or ())[axis]
        yield f"{{{bound}, {_operand(size)}, {symbols.get(axis, 0)}}}"


def _row(role: str, argument: int, plan: Plan, tensor: PlanTensor, axes: str) -> str:
    address = (tensor.offset, 0) if tensor.base is None else (plan.registers + tensor.base, tensor.offset)
    rank, elements = (0, math.prod(tensor.bound)) if tensor.sizes is None else (len(tensor.bound), 1)
    return f"{{PTE_{role}, {argument}, {rank}, {_operand(address)}, {elements * tensor.scalar_type.itemsize}, {axes}}}"


def _operand(operand: Operand) -> str:
    return f"{{{operand[0]}, {integer(operand[1])}}}"


def _functions(library: Library) -> Iterator[str]:
    name, macro = library.name, library.macro
    cases = "".join(f"    case {macro(status)}: return {quoted(text)};\n" for status, text in STATUSES.items())
    yield f"""\
{name}_status {name}_init({name}_model *model, void *arena, size_t bytes) {{
    if (!model) return {macro("BAD_ARGUMENT")};
    return ({name}_status){name}_engine_open(&whole, arena, bytes, &model->start);
}}

{name}_status {name}_reset({name}_model *model) {{
    return ({name}_status){name}_engine_reset(&whole, model ? model->start : NULL);
}}

const char *{name}_status_text({name}_status status) {{
    switch (status) {{
{cases}    }}
    return "unknown";
}}
"""
    if library.threads > 1:
        yield f"void {name}_end_threads(void) {{ {name}_engine_end_threads(); }}\n"
    for number, method in enumerate(library.methods):
        yield _function(library, method, number)
    for state in library.state.values():
        if state.identifier:
            body = f"return model && model->start ? (void *)(model->start + {state.offset}) : NULL;"
            yield f"{state_signature(library, state)} {{\n    {body}\n}}\n"


def _function(library: Library, method: Method, number: int) -> str:
    name, lines = library.name, []
    arguments = [
        f"{{{p.name}, {f'{p.name}_sizes' if has_sizes(p) else 'NULL'}}}"
        for p in method.parameters
        if _is_the_engines(p)
    ]
    if arguments:
        lines.append(f"const pte_argument arguments[] = {{{', '.join(arguments)}}};")
    call = f"{name}_engine_call(&whole, model ? model->start : NULL, {number}, {'arguments' if arguments else 'NULL'})"
    lines.append(f"const pte_outcome outcome = {call};")
    for parameter in method.parameters:
        if not _is_the_engines(parameter):
            lines.append(
                f"if (outcome == PTE_DONE && {parameter.name}) *{parameter.name} = {_literal(parameter.value)};"
            )
    lines.append(f"return ({name}_status)outcome;")
    return f"{signature(library, method)} {{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def _literal(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return integer(value) if isinstance(value, int) else real(value) if isinstance(value, float) else quoted(str(value))


def _lines(items: Iterable[str]) -> str:
    return "".join(f"    {item},\n" for item in items)
