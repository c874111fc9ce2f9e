"""Command lines: a parser whose errors are one line, and the options that several commands share."""

import argparse
import math
import os
import re
from typing import NoReturn

from pte.tools.terminal import UsageError


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, *examples: str) -> None:
        super().__init__(
            prog=f"pte {command}",
            description=description,
            epilog="\n  ".join(("examples:", *examples)),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        # argparse's own pattern takes an input such as -1e-3 for an option.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")

    def add_json_option(self) -> None:
        self.add_argument("--json", action="store_true", help="print JSON")

    def add_data_option(self) -> None:
        self.add_argument(
            "--data", action="append", default=[], metavar="FILE.ptd", help="external weights; may be repeated"
        )

    def add_call_options(self) -> None:
        """What it takes to load a program and call one of its methods."""
        self.add_argument("file", metavar="FILE", help="the program (.pte or .bpte)")
        self.add_argument(
            "inputs",
            nargs="*",
            default=[],
            metavar="INPUT",
            help="a .npy or .npz file (FILE.npz:NAME for one array), an image, or a value: 3, true, [1,2]",
        )
        self.add_argument("--method", metavar="NAME", help="default: forward, or the only method")
        # These shortened --method and --threads before --mean and --top made them ambiguous.
        self.add_argument("--m", "--me", dest="method", help=argparse.SUPPRESS)
        self.add_argument("--t", dest="threads", type=positive_integer, help=argparse.SUPPRESS)
        self.add_argument(
            "--shape",
            action="append",
            default=[],
            type=_shape,
            metavar="[N=]SIZES",
            help="of a random input or an image that is dynamic, such as 1,32; N says which input; may be repeated",
        )
        for name, default in (("mean", "0.485,0.456,0.406"), ("std", "0.229,0.224,0.225")):
            self.add_argument(
                f"--{name}", type=_numbers, default=(), metavar="R,G,B", help=f"of an image; default: {default}"
            )
        self.add_argument("--letterbox", action="store_true", help="keep all of an image, between grey bars")
        self.add_argument(
            "--levels", type=_levels, default=(), metavar="BLACK,WHITE", help="of a grey image of 16 or 32 bits"
        )
        self.add_load_options()
        self.add_cache_option()

    def add_tokenizer_option(self) -> None:
        self.add_argument(
            "--tokenizer", metavar="PATH", help="a tokenizer.json or .model, or its folder; default: beside FILE"
        )

    def add_cache_option(self) -> None:
        self.add_argument(
            "--cache",
            default=os.environ.get("PTE_CACHE") or None,
            metavar="DIR",
            help="a folder that keeps compiled plans; default: PTE_CACHE",
        )

    def add_load_options(self) -> None:
        self.add_data_option()
        self.add_argument("--backend", default="auto", metavar="NAME", help="default: auto; `pte doctor` lists them")
        self.add_argument("--threads", type=positive_integer, metavar="N", help="default: one for each usable core")


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, got {text!r}")
    return int(text)


def positive_number(text: str) -> float:
    (number, *more) = _numbers(text)
    if more or number <= 0:
        raise argparse.ArgumentTypeError(f"expected a number above 0, got {text!r}")
    return number


def _numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = (math.nan,)
    if not all(map(math.isfinite, numbers)):
        raise argparse.ArgumentTypeError(f"expected numbers such as 0.5 or 0.5,0.4,0.3, got {text!r}")
    return numbers


def _levels(text: str) -> tuple[float, ...]:
    levels = _numbers(text)
    if len(levels) != 2 or levels[0] == levels[1]:
        raise argparse.ArgumentTypeError(f"expected two different numbers such as 0,4095, got {text!r}")
    return levels


def _shape(text: str) -> tuple[int | None, tuple[int, ...]]:
    """The input that it names, if it does, and the sizes."""
    found = re.fullmatch(r"(?:(\d{1,9})=)?[\[(]?(\d{1,18}(?:[,x]\d{1,18})*),?[\])]?", text.replace(" ", ""))
    if not found:
        raise argparse.ArgumentTypeError(f"expected sizes such as 1,3,224,224 or 0=1x32, got {text!r}")
    return int(found[1]) if found[1] else None, tuple(map(int, re.split("[,x]", found[2])))
