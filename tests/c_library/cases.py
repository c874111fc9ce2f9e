"""Runs cases as C libraries under AddressSanitizer and UBSan, and compares their bytes with those of `pte`.

python -m tests.c_library.cases FOLDER... [--isa NAME] [--compiler clang] [--every N] [--whole-engine]
"""

import argparse
import re
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pte
from pte.accel.cpu.target import step_names
from pte.kernels import native
from pte.plan.code import HOST
from pte.tools.c_library.engine import SOURCES, headers_by_step
from tests.c_library.building import SANITIZERS, WARNINGS, Toolchain, differences, run
from tests.plan.elsewhere import cases_in


def use_whole_engine(folder):
    """With every kernel, one engine serves all cases. That is far quicker, but does not test what each leaves out."""
    unit = re.sub(r"(USES_\w+) = 0", r"\1 = 1", (folder / "m_engine.c").read_text())
    unit = unit.replace('#include "engine/taps.c"\n', "").replace(
        '"engine/engine.c"', '"engine/engine.c"\n#include "engine/taps.c"'
    )
    (folder / "m_engine.c").write_text(unit)
    shutil.copytree(SOURCES, folder / "engine", dirs_exist_ok=True)
    includes = "".join(f'#include "engine/{path}"\n' for path in sorted(set(headers_by_step().values())))
    steps = " ".join(f"X({opcode}, {name})" for opcode, name in enumerate(step_names()) if opcode > HOST)
    (folder / "m_steps.h").write_text(f"{includes}#define STEPS(X) {steps}\n")


def outcome_of(case, options, toolchain):
    """ "passed", "not native", or what is wrong."""
    try:
        with pte.load(case.path, data=case.data, backend="native") as model:
            steps = [step for name in model.method_names for step in model.explain(name)]
    except pte.Error:
        return "not native"
    if any(step.backend != "native" for step in steps):
        return "not native"
    calls = [(call.method, call.inputs) for call in case.calls]
    adjust = use_whole_engine if options.whole_engine else lambda folder: None
    with tempfile.TemporaryDirectory(dir=toolchain.objects) as folder:
        try:
            found = differences(
                case.path, calls, options.isa, toolchain, Path(folder), options.threads, case.data, adjust
            )
            run(toolchain.compiler, *WARNINGS, "-fsyntax-only", Path(folder, "main.c"))
        except (pte.Error, AssertionError) as error:
            found = [f"{type(error).__name__}: {error}"]
    return f"{case.path.parent.name}/{case.path.stem}: {found[0]}" if found else "passed"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--isa", default=native.status().isa)
    parser.add_argument("--compiler", default="gcc")
    parser.add_argument("--level", default="1", help="of optimisation")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth case")
    parser.add_argument("--whole-engine", action="store_true", help=use_whole_engine.__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    outcomes = []
    with tempfile.TemporaryDirectory() as objects, ProcessPoolExecutor(options.jobs) as pool:
        toolchain = Toolchain(Path(objects), options.compiler, (f"-O{options.level}", *SANITIZERS))
        cases = list(cases_in(options.folders))[:: options.every]
        for outcome in pool.map(partial(outcome_of, options=options, toolchain=toolchain), cases):
            outcomes.append(outcome)
            if outcome not in ("passed", "not native"):
                print(outcome, flush=True)
    passed, left_out = outcomes.count("passed"), outcomes.count("not native")
    print(f"{passed} passed, {len(outcomes) - passed - left_out} failed, and {left_out} are not wholly native")
    return int(passed + left_out < len(outcomes) or not passed)


if __name__ == "__main__":
    sys.exit(main())
