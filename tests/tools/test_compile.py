"""`pte compile`, and the cache on the other commands."""

import numpy as np
import pytest

import pte
from pte.kernels import native
from pte.plan.targets import TILES, Tiles
from tests.builder import MethodBuilder, program_bytes
from tests.cases import read_case
from tests.plan.conftest import compiled  # noqa: F401
from tests.runtime.programs import doubling


def entries(folder):
    return sorted(folder.glob("*.plan"))


def test_a_load_finds_what_the_command_has_compiled(command, folder, compiled):  # noqa: F811
    case = read_case("several-methods")
    result = command("compile", str(case.path), "--cache", "my plans", "--threads", "3")
    assert result.status == 0
    model = pte.load(case.path, cache="my plans")
    case.run(model)
    assert compiled == model.method_names
    assert [line.split(":")[0].strip() for line in result.out.splitlines()[1:]] == model.method_names
    assert "already there" in command("compile", str(case.path), "--cache", "my plans").out


def test_external_weights_and_low_memory_are_those_of_the_load(command, compiled):  # noqa: F811
    assert command("compile", "external.pte", "--data", "weights.ptd", "--cache", "plans", "--low-memory").status == 0
    pte.load("external.pte", data="weights.ptd", cache="plans", low_memory=True)
    assert compiled == ["forward"]
    command("compile", "external.pte", "--cache", "plans").assert_fails("InvalidExternalData", "no data file")


@pytest.mark.parametrize("isa", TILES)
def test_an_entry_for_an_instruction_set_serves_that_one(command, folder, engine, compiled, monkeypatch, isa):  # noqa: F811
    case = read_case("cnn-xnnpack")
    assert command("compile", str(case.path), "--cache", "plans", "--isa", isa).status == 0
    assert len(entries(folder / "plans")) == 1
    for own, numbers in native.engine().instruction_sets().items():
        monkeypatch.setenv("PTE_ISA", own)
        compiled.clear()
        case.run(pte.load(case.path, cache="plans"))
        assert bool(compiled) == (Tiles(*numbers) != TILES[isa])


@pytest.mark.parametrize("name", ["run", "bench", "profile", "verify"])
def test_every_command_that_loads_takes_a_cache(command, folder, monkeypatch, name):
    options = ["add.pte", "ones.npy", *(["--runs", "1"] if name in ("bench", "profile") else [])]
    assert command(name, *options, "--cache", "given").status == 0
    monkeypatch.setenv("PTE_CACHE", "usual")
    assert command(name, *options).status == 0
    # A profile has a plan of its own, which is not kept.
    assert len(entries(folder / "given")) == len(entries(folder / "usual")) == (name != "profile")


def test_the_variable_does_not_turn_on_a_programs_cache(folder, monkeypatch):
    monkeypatch.setenv("PTE_CACHE", "usual")
    pte.load("add.pte")
    assert not (folder / "usual").exists()


def test_a_method_that_cannot_run_is_named_and_the_others_are_compiled(command, folder):
    foreign, unfoldable = MethodBuilder("foreign\x1b"), MethodBuilder("unfoldable")
    foreign.output(foreign.delegate("Absent", b"", out=foreign.tensor("float32", (1,))))
    out = unfoldable.tensor("float32", (1,))
    unfoldable.output(unfoldable.call("aten::index_select.out", np.ones(4, np.float32), 0, np.array([9]), out=out))
    (folder / "mixed.pte").write_bytes(program_bytes(doubling(), foreign, unfoldable))
    result = command("compile", "mixed.pte", "--cache", "plans")
    assert result.status == 1 and "\x1b" not in result.out
    assert ["cannot run" in line for line in result.out.splitlines()[1:]] == [False, True, True]


def test_what_cannot_be_done_is_an_error(command, folder):
    command("compile", "add.pte").assert_fails("InvalidArgument", "--cache", status=2)
    command("compile", "add.pte", "--cache", "plans", "--isa", "z80").assert_fails("InvalidArgument", "neon", status=2)
    command("compile", "ones.npy", "--cache", "plans").assert_fails("InvalidProgram")
    command("compile", "add.pte", "--cache", "ones.npy").assert_fails("AccessFailed", "cannot write to the cache")
    assert not (folder / "plans").exists()
