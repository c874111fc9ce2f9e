"""What setup.py asks of the linker."""

import runpy
import sys
from pathlib import Path
from unittest.mock import Mock


def test_the_compiler_chooses_the_thread_library(monkeypatch):
    """Android has no libpthread, and glibc before 2.34 needs it. `-pthread` is right for both."""
    setuptools = Mock(build_ext=object)
    for name in ("setuptools", "setuptools.command.build_ext", "setuptools.errors"):
        monkeypatch.setitem(sys.modules, name, setuptools)
    runpy.run_path(str(Path(__file__).parents[2] / "setup.py"))
    engine = setuptools.Extension.call_args.kwargs
    assert engine["libraries"] == ["m"]
    assert "-pthread" in engine["extra_compile_args"]
    assert "-pthread" in engine["extra_link_args"]
