"""Estimate the speed of the engine's inner loops on Arm cores, from their disassembly. Nothing here runs on Arm.

It compiles the kernels with GCC and with Clang, finds the innermost loop with the most multiplications in each, counts
its moves of vectors to and from the stack, and has llvm-mca schedule it. A loop's share of the peak is the time of its
multiplications alone over that of the whole loop.

It needs Debian's clang, llvm-19, gcc-aarch64-linux-gnu and gcc-arm-linux-gnueabihf.
"""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from catalog import ROOT
from report import Table, markdown

# Those of setup.py.
FLAGS = ["-std=gnu11", "-O3", "-fno-strict-aliasing", "-fno-math-errno", "-fvisibility=hidden", "-fPIC"]
# LLVM has no model of the A76 itself. The Neoverse N1 is the same core, and the N2 is the Cortex-A710's.
MODELS = {"A53": "cortex-a53", "A72": "cortex-a72", "A76": "neoverse-n1", "A710": "neoverse-n2"}
COMPILERS = ("GCC", "Clang")
_MULTIPLICATION = re.compile(r"(fmla|smlal2?|smull2?|sdot|smmla|vmla\.f32|vmlal\.s\d+)\s")
_BRANCH = re.compile(r"(?:b\.?(?:eq|ne|lt|le|gt|ge|lo|ls|hi|hs|cc|cs|mi|pl)|cbn?z|tbn?z|b)\s.*?(\.L\w+)$")
_SPILL = re.compile(r"(?:(?:ld|st)u?[rp]\s+[qds]\d|v(?:ld|st)).*\b(?:sp|x29)\b")
_ITERATIONS = 200


@dataclass(frozen=True)
class Loop:
    name: str
    isa: str
    function: str
    cores: tuple[str, ...]

    @property
    def triplet(self):
        return triplet_of(self.isa)


LOOPS = (
    Loop("float32 product", "neon", "multiply_float32_6", ("A53", "A72", "A76")),
    Loop("int8 product", "neon", "multiply_int8_6", ("A53", "A72")),
    Loop("int8 product", "neondot", "multiply_int8_6", ("A76",)),
    Loop("int8 product", "neoni8mm", "multiply_int8_6", ("A710",)),
    Loop("int4 product", "neon", "multiply_int4_6", ("A53", "A72")),
    Loop("int4 product", "neondot", "multiply_int4_6", ("A76",)),
    # LLVM models only the A72 in its 32-bit state.
    Loop("float32 product", "armv7", "multiply_float32_6", ("A72",)),
    Loop("int8 product", "armv7", "multiply_int8_6", ("A72",)),
)


def triplet_of(isa):
    return "arm-linux-gnueabihf" if isa == "armv7" else "aarch64-linux-gnu"


def assembly(isa, compiler):
    command = [f"{triplet_of(isa)}-gcc"] if compiler == "GCC" else ["clang", f"--target={triplet_of(isa)}"]
    # Clang cannot turn NEON on for one file's functions.
    command += ["-mfpu=neon"] * (isa == "armv7" and compiler == "Clang")
    source = ROOT / "kernels" / "native" / "src" / f"isa_{isa}.c"
    return subprocess.check_output([*command, *FLAGS, "-S", "-o", "-", source], text=True)


def main_loop(text, function):
    """The instructions of the function's innermost loop that multiplies most, less its branches."""
    body = re.search(rf"^{function}:.*?^\s*\.size\s+{function},", text, re.DOTALL | re.MULTILINE)[0]
    instructions, labels, loops = [], {}, []
    for line in body.splitlines():
        line = re.split(r"//|@", line)[0].strip()
        if line.endswith(":"):
            labels[line[:-1]] = len(instructions)
        elif branch := _BRANCH.match(line):
            if branch[1] in labels:
                loops.append(range(labels[branch[1]], len(instructions)))
        elif line and line[0] not in ".#":
            instructions.append(line)
    loops = [loop for loop in loops if multiplications(instructions[loop.start : loop.stop])]
    innermost = [a for a in loops if not any(a != b and a.start <= b.start and b.stop <= a.stop for b in loops)]
    return max(
        (instructions[loop.start : loop.stop] for loop in innermost), key=lambda each: len(multiplications(each))
    )


def multiplications(instructions):
    return list(filter(_MULTIPLICATION.match, instructions))


def spills(instructions):
    return len(list(filter(_SPILL.match, instructions)))


def cycles(instructions, loop, core, mca):
    features = "+neon" if loop.isa == "armv7" else "+dotprod,+i8mm"
    triple = "thumbv7-linux-gnueabihf" if loop.isa == "armv7" else loop.triplet
    options = [f"-mtriple={triple}", f"-mcpu={MODELS[core]}", f"-mattr={features}", f"-iterations={_ITERATIONS}"]
    report = subprocess.check_output([mca, *options], input="\n".join(instructions), text=True)
    return int(re.search(r"Total Cycles:\s+(\d+)", report)[1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--isa", nargs="+", choices=sorted({loop.isa for loop in LOOPS}), help="default: all")
    parser.add_argument("--mca", default="llvm-mca-19", metavar="PROGRAM", help="default: %(default)s")
    parser.add_argument("--show", action="store_true", help="print each loop too")
    args = parser.parse_args()
    loops = [loop for loop in LOOPS if loop.isa in (args.isa or [loop.isa])]
    builds = sorted({(loop.isa, compiler) for loop in loops for compiler in COMPILERS})
    with ThreadPoolExecutor(2) as pool:
        texts = dict(zip(builds, pool.map(lambda build: assembly(*build), builds)))
    rows = []
    for loop in loops:
        found = {compiler: main_loop(texts[loop.isa, compiler], loop.function) for compiler in COMPILERS}
        for compiler, instructions in found.items() if args.show else ():
            print(f"{loop.name}, {loop.isa}, {compiler}:", *instructions, sep="\n    ", file=sys.stderr)
        for core in loop.cores:
            row = {"Loop": loop.name, "Kernels": loop.isa, "Core": core}
            for compiler, instructions in found.items():
                peak, whole = (
                    cycles(part, loop, core, args.mca) for part in (multiplications(instructions), instructions)
                )
                row |= {compiler: f"{peak / whole:.0%}", f"{compiler}'s spills": spills(instructions)}
            rows.append(row)
    print(markdown(Table("Inner loops on Arm", "Estimated shares of the core's rate of multiply-adds.", rows)))


if __name__ == "__main__":
    main()
