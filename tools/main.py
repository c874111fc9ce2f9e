"""The entry point: picks the subcommand, and turns a failure into one line and an exit status."""

import errno
import os
import sys

import pte
from pte.core.errors import AccessFailed, Error, MemoryAllocationFailed
from pte.tools.terminal import UsageError, report, show

# Each is a module here with `main(argv) -> int`, imported only when it is asked for.
COMMANDS = {
    "check": "say whether files are programs that this runtime reads",
    "inspect": "show a program's methods, operators, delegates and memory",
    "compile": "fill a cache of plans ahead of time, or write a C library",
    "run": "run a method and print or save its outputs",
    "bench": "measure load time, latency and memory",
    "profile": "time each step and each operator",
    "verify": "compare a backend with the reference kernels, or with expected outputs",
    "generate": "stream text from a language model, or talk with it",
    "transcribe": "write down the speech in a recording",
    "doctor": "show the installation, the engine and the backends",
}

# What a shell reports for a command that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(argv: list[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    try:
        if sys.stdout is None:
            raise AccessFailed("standard output is closed")
        status = _dispatch(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except SystemExit as request:  # From argparse, after --help.
        return int(request.code or 0)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Error as error:
        report(error)
        return 2 if isinstance(error, UsageError) else 1
    except MemoryError as error:
        report(MemoryAllocationFailed(str(error) or "out of memory"))
        return 1
    except OSError as error:
        # Files have messages of their own, so this is standard output. Python would flush it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # Windows calls a write to a closed pipe an invalid argument.
        if isinstance(error, BrokenPipeError) or (sys.platform == "win32" and error.errno == errno.EINVAL):
            return _BROKEN_PIPE
        report(AccessFailed(str(error)))
        return 1
    return status


def _dispatch(argv: list[str]) -> int:
    name = argv[0] if argv else "--help"
    if name in COMMANDS:
        status: int = __import__(f"pte.tools.{name}", fromlist=["main"]).main(argv[1:])
        return status
    if name in ("-h", "--help"):
        _show_help()
    elif name == "--version":
        show(f"pte {pte.__version__}")
    else:
        raise UsageError(f"unknown command {name!r}; the commands are {', '.join(COMMANDS)}")
    return 0


def _show_help() -> None:
    show("usage: pte [--version] COMMAND ...", "", "Run ExecuTorch programs (.pte) without PyTorch.", "", "commands:")
    show(*(f"  {name:12}{summary}" for name, summary in COMMANDS.items()))
    show("", "example:", "  pte run model.pte --random", "", "`pte COMMAND --help` has each command's options.")
