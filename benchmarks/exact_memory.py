"""Runs cases in buffers of exactly the sizes that `memory_requirements` gives, and tries each a byte smaller."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from checkout import pte, read_case


def loaded(case, name, needs, options):
    def allocator(size):
        return pte.BufferMemoryAllocator(np.empty(size, np.uint8))

    planned = pte.HierarchicalAllocator([np.empty(size, np.uint8) for size in needs.planned])
    manager = pte.MemoryManager(allocator(needs.method), planned, allocator(needs.temp))
    return pte.Program.load(case.path, weight_allocator=allocator(needs.weights)).load_method(name, manager, **options)


def smaller(needs):
    yield from (
        replace(needs, **{f: getattr(needs, f) - 1}) for f in ("method", "temp", "weights") if getattr(needs, f)
    )
    for index in np.flatnonzero(needs.planned):
        yield replace(needs, planned=tuple(size - (at == index) for at, size in enumerate(needs.planned)))


def check(case, backend):
    """Only the calls up to the first of another method, which may share state with it."""
    maps = [pte.FlatTensorDataMap.load(path) for path in case.data or case.path.parent.glob(f"{case.path.stem}.ptd")]
    data = pte.NamedDataMap((key, found.find(key)) for found in maps for key in found)
    name, options = case.calls[0].method, {"backend": backend, "named_data_map": data}
    needs = pte.Program.load(case.path).memory_requirements(name, **options)
    with loaded(case, name, needs, options) as method:
        for call in case.calls:
            if call.method != name:
                break
            execution = method.start_execution()
            for index, value in enumerate(call.inputs):
                execution.set_input(value, index)
            outputs = list(execution.execute())[-len(call.outputs) :]
            case.check(list(map(np.asarray, outputs)), replace(call, outputs=list(map(np.asarray, call.outputs))))
    for short in smaller(needs):
        try:
            loaded(case, name, short, options)
        except pte.MemoryAllocationFailed as error:
            assert str(error).endswith(": 1 short"), error
        else:
            raise AssertionError(f"{short} was accepted")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="holds NAME.pte beside NAME.npz")
    paths = [
        case.with_suffix(".pte") for folder in parser.parse_args().folders for case in sorted(folder.rglob("*.npz"))
    ]
    failures = 0
    for path, backend in ((path, backend) for path in paths for backend in ("native", "reference")):
        try:
            check(read_case(path), backend)
        except (pte.Error, AssertionError) as error:
            failures += 1
            print(f"{path.name} on {backend}: {type(error).__name__}: {str(error).strip()[:200]}", flush=True)
    print(f"{len(paths):,} programs on two backends: {failures} failures")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
