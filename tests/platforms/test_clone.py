"""A clone works where git has written each symbolic link as a small file, as it does on Windows."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pte
from pte.plan import fingerprint
from tests.cases import read_case

LINKED = ("accel", "kernels", "memory", "tools")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    root, unwanted = tmp_path_factory.mktemp("clone"), ("__pycache__", "src", "*.c")
    shutil.copytree(Path(pte.__file__).parent, root / "pte", ignore=shutil.ignore_patterns(*LINKED, *unwanted))
    for name in LINKED:
        folder = Path(importlib.import_module(f"pte.{name}").__file__).parent
        shutil.copytree(folder, root / name, ignore=shutil.ignore_patterns(*unwanted))
        (root / "pte" / name).write_text(f"../{name}")
    return root


def python_in(folder, *arguments):
    return subprocess.check_output([sys.executable, *arguments], cwd=folder, text=True)


def test_a_command_runs_a_model_with_the_clones_own_code(clone):
    script = """if True:
        import sys
        from pte.tools.main import main
        assert main(["run", sys.argv[1], "--random"]) == 0
        for name in sys.argv[2:]:
            print(__import__(f"pte.{name}", fromlist=["_"]).__file__)
    """
    lines = python_in(clone, "-c", script, read_case("cnn-xnnpack").path, *LINKED).splitlines()
    assert [Path(line).parent for line in lines[-4:]] == [clone / name for name in LINKED]


def test_it_is_the_same_build_to_a_cache_until_a_kernel_is_edited(clone):
    script = "from pte.plan.fingerprint import *; print(build_stamp(), build_digest())"
    stamp, digest = python_in(clone, "-c", script).split()
    assert digest == fingerprint.build_digest()
    edited = clone / "kernels" / "__init__.py"
    with edited.open("a") as file:
        file.write("\n")
    os.utime(edited, (0, edited.stat().st_mtime + 10))
    new_stamp, new_digest = python_in(clone, "-c", script).split()
    assert new_stamp != stamp and new_digest != digest
