"""`pte compile`: fill a cache ahead of time, or write a C library, for this machine or another."""

import os
from argparse import Namespace
from pathlib import Path

from pte.core.cleanup import collector_paused
from pte.core.errors import Error, NotSupported, counted
from pte.core.record import replace
from pte.kernels import native
from pte.plan.targets import TILES
from pte.runtime.allocation import requirements
from pte.runtime.backends import Backends, choose_backends
from pte.runtime.caching import slot_for
from pte.runtime.catalog import Catalog
from pte.runtime.filling import fill
from pte.runtime.instance import PlannedMethod
from pte.runtime.options import LoadOptions
from pte.tools.parser import Parser, positive_integer
from pte.tools.progress import progress
from pte.tools.terminal import UsageError, byte_count, describe, show


def main(argv: list[str]) -> int:
    parser = Parser(
        "compile",
        "Compile every method of a program: into a cache, so that a load with it starts at once, or as a C library.",
        "pte compile model.pte --cache plans",
        "pte compile model.pte --cache plans --isa neondot --threads 4",
        "pte compile model.pte --c library --isa scalar",
    )
    parser.allow_abbrev = False
    parser.add_argument("file", metavar="FILE", help="the program (.pte or .bpte)")
    parser.add_cache_option()
    parser.add_argument("--c", metavar="DIR", help="write a C library into this folder, and no cache")
    parser.add_argument("--name", help="what the library's files and functions begin with; default: the file's name")
    parser.add_argument(
        "--method", action="append", metavar="NAME", help="the library has only this one; may be repeated"
    )
    parser.add_data_option()
    parser.add_argument("--isa", choices=TILES, metavar="NAME", help=f"{', '.join(TILES)}; default: this machine's")
    parser.add_argument(
        "--threads",
        type=positive_integer,
        metavar="N",
        help="the library's; for a cache, only the memory that is shown",
    )
    parser.add_argument("--low-memory", action="store_true", help="as a load with low_memory=True")
    options = parser.parse_args(argv)
    if options.c is None and (options.name is not None or options.method):
        raise UsageError("--name and --method are for a C library, with --c DIR")
    if not (options.c or (options.c is None and options.cache)):
        raise UsageError("name a folder with --cache DIR or PTE_CACHE, or with --c DIR; see `pte compile --help`")

    threads = options.threads or (1 if options.c else None)
    here = choose_backends("auto", threads, options.low_memory, try_delegates=False)
    if (options.isa or options.c) and not here.isa:
        raise NotSupported(f"compiling for {options.isa or 'C'} needs the native engine: {native.status().reason}")
    assert here.options is not None
    tiles = TILES[options.isa] if options.isa else here.options.tiles
    backends = replace(here, options=replace(here.options, tiles=tiles, standalone=bool(options.c)))
    if options.c:
        return _write_library(options, backends, options.isa or here.isa)
    load_options = LoadOptions(data=options.data, cache=options.cache)
    return _compile(options.file, load_options, backends, options.isa or here.isa or "NumPy")


@collector_paused
def _write_library(options: Namespace, backends: Backends, isa: str) -> int:
    from pte.tools.c_library.folder import write_library
    from pte.tools.c_library.layout import Library
    from pte.tools.c_library.spelling import library_name

    name = library_name(options.name, Path(options.file).stem)
    with progress("compiling"):
        library = Library(name, Catalog(options.file, LoadOptions(data=options.data), backends), isa, options.method)
        kept = write_library(library, options.c)
    sizes = f"{byte_count(library.weight_bytes)} of weights, and an arena of {byte_count(library.arena_bytes)}"
    show(f"{os.path.join(options.c, name)}.h: {counted(len(library.methods), 'method')} for {isa}, with {sizes}")
    show(*(f"  {path} was there already, and has been kept" for path in kept))
    return 0


@collector_paused
def _compile(file: str, options: LoadOptions, backends: Backends, target: str) -> int:
    catalog = Catalog(file, options, backends)
    slot = slot_for(catalog)
    with progress("compiling"):
        was_there = slot.read() is not None
        if not was_there:
            fill(slot, catalog)
        catalog.open()
    size = byte_count(os.path.getsize(slot.path))
    show(f"{slot.path}: {size} for {target}{', already there' * was_there}")
    failed = 0
    for name in catalog.method_names:
        try:
            show(f"  {name}: {_summary(catalog, name)}")
        except Error as error:
            failed += 1
            show(f"  {name}: cannot run: {describe(error)}")
    return int(failed > 0)


def _summary(catalog: Catalog, name: str) -> str:
    method = catalog.method(name)
    steps = method.explain()
    if not isinstance(method, PlannedMethod):
        return f"has no plan, and runs on the reference backend: {next((step.reason for step in steps), 'it is empty')}"
    if not catalog.is_cached(name):
        method.weights.place()  # This raises what has kept it out.
    on_numpy = sum(step.backend == "reference" for step in steps)
    memory = f"{byte_count(requirements(method).total)} on {counted(catalog.backends.threads, 'thread')}"
    return f"{counted(len(steps), 'step')}{f', {on_numpy:,} on NumPy' * bool(on_numpy)}; needs {memory}"
