"""What all commands share: help, usage errors, and ending quietly."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import pte
from pte.tools.main import COMMANDS
from pte.tools.terminal import show_json

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(pte.__file__).parents[1])}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_an_example(command, name):
    result = command(name, "--help")
    assert result.status == 0
    assert f"examples:\n  pte {name}" in result.out
    assert f"\n  {name} " in command("--help").out


def test_version(command):
    assert command("--version") == (0, f"pte {pte.__version__}\n", "")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["frobnicate"], "unknown command 'frobnicate'"),
        (["check"], "required: FILE"),
        (["check", "add.pte", "--fast"], "--fast"),
        (["check", "add.pte", "--data", "weights.ptd"], "needs --full"),
        (["run", "add.pte", "--threads", "0"], "at least 1"),
        (["bench", "add.pte", "--runs", "many"], "at least 1"),
    ],
)
def test_a_wrong_command_line_is_one_line(command, arguments, words):
    command(*arguments).assert_fails("InvalidArgument", words, status=2)


def test_control_characters_are_escaped(command):
    command("run", "a\x1b[2J\nb.pte").assert_fails("AccessFailed", r"a\x1b[2J\nb.pte")


def test_an_interrupt_is_quiet(command, monkeypatch):
    def interrupt(argv):
        raise KeyboardInterrupt

    monkeypatch.setattr("pte.tools.check.main", interrupt)
    assert command("check", "add.pte") == (130, "", "")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        arguments = [sys.executable, "-m", "pte", "check", "add.pte"]
        done = subprocess.run(arguments, stdout=pipe, stderr=subprocess.PIPE, env=ENVIRONMENT, check=False)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("arguments", [["run", "--random"], ["bench"], ["generate", "--tokenizer", ".", "a"]])
def test_missing_weights_name_the_option_of_the_command(command, arguments):
    result = command(arguments[0], "external.pte", *arguments[1:])
    result.assert_fails("InvalidExternalData", "--data weights.ptd")
    assert "data=" not in result.err


def test_json_reads_back_as_what_was_given(capsys):
    document = [{'a"\\b': "\x1b\n\x7f é 😀 \udc80", "none": None, "yes": True}, [], {}, [1, -2.5e-7]]
    show_json(document)
    printed = capsys.readouterr().out
    assert json.loads(printed) == document
    assert printed.isascii()


@pytest.mark.parametrize("arguments", [["check", "add.pte"], ["check", "--json", "add.pte"]])
def test_a_plain_check_imports_nothing_slow(arguments):
    code = (
        f"import sys; before = set(sys.modules); from pte.tools.main import main; main({arguments});"
        "print(*set(sys.modules) - before)"
    )
    imported = subprocess.check_output([sys.executable, "-S", "-c", code], env=ENVIRONMENT, text=True).split()
    assert "pte.format.header" in imported
    assert not {"numpy", "argparse", "json", "re", "typing", "dataclasses", "pte.kernels"} & set(imported)


def test_shortened_options_keep_their_meaning(command):
    assert command("run", "add.pte", "--r", "--m", "forward", "--me", "forward", "--t", "1").status == 0
