"""Cases through a cache that another process, or another machine, has filled.

python -m tests.plan.elsewhere fill CACHE FOLDER... [--isa NAME]
python -m tests.plan.elsewhere run CACHE FOLDER...
"""

import argparse
import contextlib
import io
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import pte
from pte import compiler
from pte.tools.main import main as command
from tests.cases import read_case


def cases_in(folders):
    """Those that need no operator of the user's, which `pte compile` cannot be given."""
    for path in (path for folder in folders for path in sorted(folder.rglob("*.pte"))):
        if path.with_suffix(".npz").exists():
            case = read_case(path)
            if not any(name.startswith("example::") for name in case.operators):
                yield replace(case, data=case.data or list(path.parent.glob(f"{path.stem}.ptd")))


def fill(cache, folders, isa):
    for case in cases_in(folders):
        options = [*(f"--data={path}" for path in case.data), *([f"--isa={isa}"] if isa else [])]
        with contextlib.redirect_stdout(io.StringIO()) as report:
            if command(["compile", str(case.path), f"--cache={cache}", *options]):
                print(report.getvalue(), file=sys.stderr)


def as_array(output):
    """On Windows, NumPy 1 would give a Python integer 32 bits."""
    return np.asarray(output, np.int64 if type(output) is int else None)


def run(cache, folders):
    """Prints the cases that fail. Making a plan is a failure too."""
    compile_method, passed, failed = compiler.compile_method, 0, 0

    def refuse(method, *options):
        compile_method(method, *options)
        raise AssertionError(f"{method.record.name} was compiled")

    compiler.compile_method = refuse
    for case in cases_in(folders):
        try:
            with pte.load(case.path, data=case.data, cache=cache) as model:
                for call in case.calls:
                    outputs = list(map(as_array, model.execute(call.method, *call.inputs)))
                    case.check(outputs, replace(call, outputs=list(map(as_array, call.outputs))))
            passed += 1
        except (pte.Error, AssertionError) as error:
            failed += 1
            print(f"{case.path.parent.name}/{case.path.stem}: {type(error).__name__}: {str(error).strip()[:200]}")
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or not passed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=("fill", "run"))
    parser.add_argument("cache", type=Path)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--isa")
    options = parser.parse_args()
    if options.action == "fill":
        return fill(options.cache, options.folders, options.isa)
    return run(options.cache, options.folders)


if __name__ == "__main__":
    sys.exit(main())
