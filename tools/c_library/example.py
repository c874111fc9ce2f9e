"""The files that show how a library is built and called. They are the user's to change."""

from pte.tools.c_library.interface import element_count, element_type, elements_macro, has_sizes
from pte.tools.c_library.layout import Library, Method, Parameter

_READ_INPUT = """\
/* An input is the bytes of a file, as NumPy's `tofile` writes them. With no file it is zeros. */
static bool read_input(const char *path, void *elements, size_t bytes) {
    FILE *file = fopen(path, "rb");
    const bool is_whole = file && fread(elements, 1, bytes, file) == bytes && fgetc(file) == EOF;
    if (file) fclose(file);
    if (!is_whole) fprintf(stderr, "%s must be a file of %lu bytes\\n", path, (unsigned long)bytes);
    return is_whole;
}

"""
_SHOW = """\
#define SHOW(elements, count)                                                    \\
    do {                                                                         \\
        size_t shown = (size_t)(count), largest = 0;                             \\
        printf("%s:", #elements);                                                \\
        for (size_t i = 0; i < shown; i++) {                                     \\
            if (i < 16) printf(" %g", (double)elements[i]);                      \\
            if (elements[i] > elements[largest]) largest = i;                    \\
        }                                                                        \\
        if (shown > 16) printf(" ...");                                          \\
        if (shown > 1) printf(" (the largest is at %lu)", (unsigned long)largest); \\
        printf("\\n");                                                            \\
    } while (0)

"""


def example_files(library: Library) -> dict[str, bytes]:
    texts = {"main.c": _main(library), "CMakeLists.txt": _cmake(library), "README.md": _readme(library)}
    return {name: text.encode() for name, text in texts.items()}


def _main(library: Library) -> str:
    name = library.name
    method = min(library.methods, key=lambda method: (method.name != "forward", not method.plan.inputs))
    inputs = [parameter for parameter in method.parameters if parameter.is_input]
    arguments, steps = ["&model"], []
    for parameter in method.parameters:
        arguments += [parameter.name, f"{parameter.name}_sizes"][: 1 + has_sizes(parameter)]
    for number, parameter in enumerate(inputs, 1):
        size = f"{elements_macro(library, method, parameter)} * sizeof *{parameter.name}"
        steps.append(f"if (argc > {number} && !read_input(argv[{number}], {parameter.name}, {size})) return 2;")
    steps += [
        f"{name}_model model;",
        f"{name}_status status = {name}_init(&model, arena, sizeof arena);",
        f"if (status == {library.macro('OK')}) status = {name}_{method.identifier}({', '.join(arguments)});",
        f"if (status != {library.macro('OK')}) {{",
        f'    fprintf(stderr, "%s\\n", {name}_status_text(status));',
        "    return 1;",
        "}",
        *(_showing(library, method, parameter) for parameter in method.parameters if not parameter.is_input),
        "return 0;",
    ]
    return (
        f"/* Calls {name}_{method.identifier} once, with a file for each input. */\n"
        f'#include <stdio.h>\n\n#include "{name}.h"\n\n'
        f"static unsigned char arena[{library.macro('ARENA_BYTES')}];\n"
        + "".join(_variables(library, method, parameter) for parameter in method.parameters)
        + f"\n{_READ_INPUT * bool(inputs)}{_SHOW}int main({'int argc, char **argv' if inputs else 'void'}) {{\n"
        + "".join(f"    {step}\n" for step in steps)
        + "}\n"
    )


def _variables(library: Library, method: Method, parameter: Parameter) -> str:
    tensor = parameter.tensor
    length = elements_macro(library, method, parameter) if tensor and element_count(tensor) else 1
    text = f"static {element_type(parameter)}{parameter.name}[{length}];\n"
    if tensor and has_sizes(parameter):
        text += f"static int64_t {parameter.name}_sizes[] = {{{', '.join(map(str, tensor.bound))}}};\n"
    return text


def _showing(library: Library, method: Method, parameter: Parameter) -> str:
    name, tensor = parameter.name, parameter.tensor
    if isinstance(parameter.value, str):
        return f'printf("{name}: %s\\n", {name}[0]);'
    if tensor and has_sizes(parameter):
        return f"SHOW({name}, {' * '.join(f'{name}_sizes[{axis}]' for axis in range(len(tensor.bound)))});"
    return f"SHOW({name}, {elements_macro(library, method, parameter) if tensor else 1});"


def _cmake(library: Library) -> str:
    name = library.name
    threads = f"find_package(Threads REQUIRED)\ntarget_link_libraries({name} PUBLIC Threads::Threads)\n"
    return f"""\
cmake_minimum_required(VERSION 3.16)
project({name} C)

add_library({name} STATIC {name}.c {name}_weights.c {name}_engine.c)
target_include_directories({name} PUBLIC ${{CMAKE_CURRENT_SOURCE_DIR}})
target_compile_options({name} PRIVATE -std=gnu11 {" ".join(compiler_options(library))})
target_link_libraries({name} PUBLIC m)
{threads * (library.threads > 1)}
# Inside another project, add_subdirectory gives only the library.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  add_executable({name}_example main.c)
  target_link_libraries({name}_example {name})
endif()
"""


def compiler_options(library: Library) -> list[str]:
    return ["-O2" if library.isa == "scalar" else "-O3", "-fno-strict-aliasing", "-fno-math-errno"]


def _readme(library: Library) -> str:
    name = library.name
    needs = "It uses no heap, thread, clock or file, and calls only `memcpy`, `memset` and libm."
    if library.threads > 1:
        needs = f"A call uses up to {library.threads} of the system's threads."
    return f"""\
# {name}

A model as a C library, which `pte compile` wrote for the instruction set `{library.isa}`. It builds with GCC or Clang.
{needs}

    cc {" ".join(compiler_options(library))} *.c -lm{" -pthread" * (library.threads > 1)} -o example && ./example

Or `cmake -B build && cmake --build build`. In a CMake project of your own, `add_subdirectory` this folder and link
`{name}`. Never build it with `-ffast-math`.

| File | Has |
|---|---|
| `{name}.h` | All that you call: `{name}_init`, and then a function for each method |
| `main.c` | An example, which reads each input from a file of raw elements |
| `{name}.c` | The plans |
| `{name}_weights.c` | The packed weights: {library.weight_bytes:,} constant bytes |
| `{name}_engine.c`, `{name}_steps.h`, `engine/` | The model's kernels. The first file includes the rest |

An instance needs one arena of {library.arena_bytes:,} bytes, which is `{library.macro("ARENA_BYTES")}`.
"""
