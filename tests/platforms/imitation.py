"""A child process that imitates another system, then runs models and every command, and may write no file.

    python -B -m tests.platforms.imitation SYSTEM FOLDER

It takes away what Python lacks there. It cannot show how that system's own calls behave.
"""

import contextlib
import ctypes
import importlib
import mmap
import os
import signal
import sys

# These read `sys.platform` as they are imported, so they must see the real one.
_SEE_THE_REAL_SYSTEM = (
    *("numpy.testing", "numpy.random", "tokenizers", "jinja2", "argparse", "concurrent.futures.thread", "ctypes.util"),
    *("platform", "shutil", "statistics", "subprocess", "tempfile", "zipfile"),
)
_CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.link", "os.symlink", "os.truncate", "os.chmod", "os.utime"}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND

written = []


def _remove(module, *prefixes):
    for name in dir(module):
        if name.startswith(prefixes):
            delattr(module, name)


def _refuse_own_symbols(error):
    load = ctypes.CDLL.__init__

    def checked(self, name, *args, **options):
        if name is None:
            raise error
        load(self, name, *args, **options)

    ctypes.CDLL.__init__ = checked


def _replace_madvise(replacement):
    mmap.mmap = type("mmap", (mmap.mmap,), {"madvise": replacement})


def _absent(mapping):
    raise AttributeError("madvise")


def _refused(mapping, *args):
    raise OSError(22, "Invalid argument")


def _hide_kernel_files(event, args):
    if event in ("open", "os.listdir", "os.scandir") and str(args[0]).startswith(("/proc", "/sys")):
        raise FileNotFoundError(2, "No such file or directory", args[0])


def _note_writes(event, args):
    if event in _CHANGES or (event == "open" and args[2] & _WRITING):
        written.append((event, args[0]))


def _without_linux():
    _remove(os, "sched_", "memfd_", "posix_fadvise", "process_cpu_count")
    sys.addaudithook(_hide_kernel_files)


def _without_posix():
    _without_linux()
    _remove(os, "fork", "register_at_fork", "sysconf", "pread", "getuid", "getpriority", "getloadavg")
    _remove(mmap, "MADV_", "MAP_", "PROT_")
    _remove(signal, "SIGPIPE", "SIGALRM", "SIGKILL", "SIGHUP", "setitimer", "alarm", "pthread_")
    _replace_madvise(property(_absent))
    sys.modules.update(resource=None, fcntl=None, termios=None, pwd=None)


def windows():
    _without_posix()
    _refuse_own_symbols(TypeError("LoadLibrary() argument 1 must be str, not None"))
    sys.modules["pte.kernels.native._engine"] = None
    sys.platform = "win32"


def macos():
    _without_linux()
    _remove(mmap, "MADV_HUGEPAGE", "MADV_NOHUGEPAGE", "MADV_DONTFORK", "MAP_POPULATE")
    _refuse_own_symbols(AssertionError("only glibc has anything to offer here"))
    sys.platform = "darwin"


def bare():
    """Calls itself Linux, and has none of it."""
    _without_posix()
    _refuse_own_symbols(OSError("Dynamic loading not supported"))
    os.cpu_count = lambda: None


def locked():
    """After `mlockall`, as in a real-time program, Linux refuses to drop pages."""
    _replace_madvise(_refused)


SYSTEMS = {system.__name__: system for system in (windows, macos, bare, locked)}


def _run_models(folder):
    import pte
    from tests.cases import read_case

    cases = [read_case(folder / "wide.pte"), read_case("kv-cache"), read_case("external-weights")]
    for backend, loader in (("auto", pte.MmapDataLoader), ("reference", pte.FileDataLoader)):
        for case in cases:
            with pte.load(loader(case.path), data=case.data, backend=backend) as model:
                case.run(model)


def _run_commands(folder):
    from pte.tools.main import COMMANDS, main

    model = str(folder / "wide.pte")
    special = {
        "check": [model, "--full"],
        "run": [model, "--random"],
        "bench": [model, "--runs", "1"],
        "generate": [str(folder / "reciter.pte"), "--tokenizer", str(folder / "tokenizer.json"), "Hi"],
        "transcribe": [str(folder / "speech/whisper.pte"), str(folder / "speech.wav")],
        "doctor": [],
    }
    left_out = ["compile"] if "soundfile" in sys.modules else ["compile", "transcribe"]
    for command in (command for command in COMMANDS if command not in left_out):
        assert main([command, *special.get(command, [model])]) == 0, command
    assert not written, written
    # What is meant to write, which also shows that the hook sees a write.
    assert main(["run", model, str(folder / "x.npy"), "-o", str(folder / "y.npy")]) == 0
    assert written
    assert main(["compile", model, "--cache", str(folder / "plans")]) == 0
    assert main(["run", model, "--random", "--cache", str(folder / "plans")]) == 0


if __name__ == "__main__":
    from pathlib import Path

    for name in _SEE_THE_REAL_SYSTEM:
        importlib.import_module(name)
    # The emulated machines have no build of it.
    with contextlib.suppress(ImportError):
        importlib.import_module("soundfile")
    SYSTEMS[sys.argv[1]]()
    sys.addaudithook(_note_writes)
    _run_models(Path(sys.argv[2]))
    _run_commands(Path(sys.argv[2]))
