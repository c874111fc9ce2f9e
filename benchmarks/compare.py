"""Measure pte beside ExecuTorch, ONNX Runtime, OpenVINO and llama.cpp, check all outputs, and print Markdown tables.

Install requirements.txt and pte in one environment, and activate it. Missing models are exported as they are needed.
"""

import argparse
import json
import platform
import re
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path

import contention
import footprint
import language
import latency
import peak
import sharing
import starting
import sweep
from bench import Bench
from catalog import FOLDER, FORMS
from checkout import pte
from report import markdown

# Each takes a Bench and yields tables.
SECTIONS = {
    "float32": latency.float32,
    "narrow": latency.narrow,
    "payloads": latency.payloads,
    "int8": latency.int8,
    "smollm2": language.smollm2,
    "smollm2_fp32": partial(language.smollm2, form="fp32"),
    "sweep": sweep.sweep,
    "busy": contention.busy,
    "call": latency.call,
    "product": peak.product,
    "start": starting.start,
    "cache": starting.cached_load,
    "sharing": sharing.sharing,
    "loading": starting.loading,
    "check": starting.check,
    "memory": footprint.memory,
    "numpy": latency.numpy_only,
}


def processor():
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    named = sys.platform == "linux" and re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.processor() or platform.machine()


def versions():
    from pte.kernels import native

    others = {"ExecuTorch": "executorch", "ONNX Runtime": "onnxruntime", "OpenVINO": "openvino"}
    others |= {"llama-cpp-python": "llama-cpp-python", "NumPy": "numpy"}
    ours = f"pte {pte.__version__} ({native.status().isa or 'no engine'})"
    return ", ".join([ours, *(f"{name} {version(package)}" for name, package in others.items())])


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="default: all; see catalog.py and layers.py")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="the sections to run")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="default: 5")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the tables here, after each section")
    parser.add_argument("--models-dir", type=Path, default=FOLDER, metavar="DIR", help="default: benchmarks/models")
    parser.add_argument("--no-export", action="store_true", help="count a missing model as a failure")
    args = parser.parse_args()
    if unknown := [model for model in args.models if model not in FORMS]:
        parser.error(f"unknown model {unknown[0]!r}; choose from {', '.join(FORMS)}")
    if min(*args.threads, args.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: {args.json.parent} is not a folder")
    return args


def run(bench, args):
    sections = {}
    results = {"processor": processor(), "versions": versions(), "rounds": args.rounds}
    print(
        "{processor}; {versions}. Medians of {rounds} alternating rounds, with each ratio's range.\n".format(**results)
    )
    for name in args.only:
        began = time.perf_counter()
        sections[name] = [table for table in SECTIONS[name](bench) if table.rows]
        for table in sections[name]:
            print(markdown(table), flush=True)
        if args.json:
            document = results | {"failures": bench.failures, "sections": sections}
            args.json.write_text(json.dumps(document, default=asdict, indent=1) + "\n")
        print(f"{name} took {time.perf_counter() - began:.0f} s", file=sys.stderr)
    if not any(sections.values()):
        sys.exit("none of these sections measures any of these models")
    print(f"Failed: {'; '.join(bench.failures)}." if bench.failures else "All outputs match their cases.")
    return 1 if bench.failures else 0


def main():
    args = parse_arguments()
    models = args.models or list(FORMS)
    with closing(Bench(args.models_dir, models, args.threads, args.rounds, not args.no_export)) as bench:
        return run(bench, args)


if __name__ == "__main__":
    sys.exit(main())
