"""`pte compile --c`, as far as the files that it writes."""

import os
from pathlib import Path

import pytest

from pte.kernels import native
from pte.tools.c_library import folder
from pte.tools.c_library.engine import SOURCES
from tests.builder import MethodBuilder, program_bytes
from tests.format.samples import add_weight


@pytest.fixture
def compile_c(command):
    Path("my model.pte").write_bytes(program_bytes(add_weight()))
    return lambda *options: command("compile", "my model.pte", "--c", "out/lib", *options)


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_the_folder_has_the_library_and_only_the_engine_files_that_it_needs(compile_c):
    status, out, _ = compile_c()
    assert (status, out.startswith(f"{os.path.join('out/lib', 'my_model.h')}: 1 method for {native.status().isa}")) == (
        0,
        True,
    )
    own = {f"my_model{ending}" for ending in (".h", ".c", "_weights.c", "_engine.c", "_steps.h")}
    assert set(os.listdir("out/lib")) == own | {"engine", "main.c", "CMakeLists.txt", "README.md", ".my_model.written"}
    engine = Path("out/lib/engine")
    assert os.listdir(engine / "steps") == ["elementwise.h"]
    assert not (engine / "pool.c").exists()
    for path in engine.rglob("*.[ch]"):
        assert path.read_bytes() == (SOURCES / path.relative_to(engine)).read_bytes()


def test_a_host_call_is_refused_with_its_operators_and_leaves_nothing(compile_c):
    b = MethodBuilder("other")
    x = b.input("float32", (3, 3))
    b.output(
        *(b.call(f"aten::{name}.out", x, out=b.tensor("float32", (3, 3))) for name in ("lgamma", "linalg_matrix_exp"))
    )
    Path("my model.pte").write_bytes(program_bytes(add_weight(), b))
    before, result = everything(), compile_c()
    result.assert_fails("NotSupported", "other calls NumPy for aten::lgamma.out")
    assert "aten::linalg_matrix_exp.out" in result.err
    assert everything() == before
    assert compile_c("--method", "forward").status == 0


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
@pytest.mark.parametrize("is_there", [False, True])
def test_a_failure_while_writing_changes_nothing(compile_c, monkeypatch, fault, is_there):
    if is_there:
        compile_c("--isa", "scalar")
    before = everything()

    def fail(library, file):
        raise fault

    monkeypatch.setattr(folder, "write_weights", fail)
    assert compile_c().status in (1, 130)
    assert everything() == before


def test_writing_again_replaces_only_what_nobody_has_changed(compile_c):
    compile_c("--isa", "neon")
    for name in ("main.c", "notes.txt"):
        Path("out/lib", name).write_text("mine")
    assert compile_c("--isa", "scalar").out.endswith("main.c was there already, and has been kept\n")
    assert [Path("out/lib", name).read_text() for name in ("main.c", "notes.txt")] == ["mine", "mine"]
    assert all("scalar" in Path("out/lib", name).read_text() for name in ("my_model.h", "README.md"))
    Path("out/lib/my_model.c").write_text("mine")
    before = everything()
    compile_c("--isa", "neon").assert_fails("InvalidArgument", "my_model.c is not as pte wrote it")
    assert everything() == before


@pytest.mark.parametrize(("stem", "name"), [("3d-net", "model_3d_net"), ("math", "model_math"), ("日本", "model")])
def test_any_file_name_gives_an_identifier(command, stem, name):
    Path(f"{stem}.pte").write_bytes(program_bytes(add_weight()))
    assert command("compile", f"{stem}.pte", "--c", "lib").status == 0
    assert f"{name}_status {name}_forward(" in Path("lib", f"{name}.h").read_text()


def test_wrong_options_are_refused(compile_c, command):
    for name in ("a b", "1a", "../a", "string", "", "é"):
        compile_c("--name", name).assert_fails("InvalidArgument", "the name must be")
    compile_c("--method", "absent").assert_fails("InvalidArgument", "absent")
    command("compile", "my model.pte", "--c", "my model.pte").assert_fails("AccessFailed", "cannot write")
    command("compile", "my model.pte", "--cache", "a", "--name", "b").assert_fails(
        "InvalidArgument", "--c DIR", status=2
    )
    assert os.listdir() == ["my model.pte"]
