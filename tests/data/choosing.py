"""Which programs an export script writes. A name with "1-6" needs ExecuTorch 1.6, and with "mps" an older one."""

import argparse

from executorch.version import __version__


def suits_exporter(name):
    is_recent = tuple(map(int, __version__.split(".")[:2])) >= (1, 6)
    return ("mps" if is_recent else "1-6") not in name


def chosen_names(description, recipes):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="default: all that this ExecuTorch can export")
    possible = list(filter(suits_exporter, recipes))
    names = parser.parse_args().names or possible
    if others := [name for name in names if name not in possible]:
        parser.error(f"ExecuTorch {__version__} exports no {others[0]!r}; choose from {', '.join(possible)}")
    return names
