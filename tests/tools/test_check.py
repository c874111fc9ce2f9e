"""`pte check`."""

import io
import json
from types import SimpleNamespace

import pytest

from tests.builder import MethodBuilder, bundle_bytes, data_bytes, program_bytes
from tests.format.samples import add_weight


def test_a_compatible_file_passes(command):
    assert command("check", "add.pte") == (0, "add.pte: COMPATIBLE_VERSION\n", "")


def test_a_terminal_is_told_that_only_the_header_was_read(command, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    *statuses, note = command("check", "add.pte", "external.pte").out.splitlines()
    assert statuses == ["add.pte: COMPATIBLE_VERSION", "external.pte: COMPATIBLE_VERSION"]
    assert note.startswith("Only the header was read. `pte check --full`")
    for arguments in (["--full", "add.pte"], ["--json", "add.pte"], ["weights.ptd"]):
        assert "Only the header" not in command("check", *arguments).out


@pytest.mark.parametrize("options", [[], ["--full"]])
def test_the_worst_file_decides_the_exit_status(command, folder, options):
    (folder / "newer.pte").write_bytes(b"\0\0\0\0ET13".ljust(64))
    (folder / "empty.pte").touch()
    result = command("check", *options, "newer.pte", "empty.pte", "weights.ptd", "add.pte")
    assert result.status == 1
    statuses = [line.split(": ")[1] for line in result.out.splitlines()[:4]]
    assert statuses == ["INCOMPATIBLE_VERSION", "SHORT_DATA", "NOT_PRESENT", "COMPATIBLE_VERSION"]
    result = command("check", *options, "absent.pte", "empty.pte", "add.pte")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "add.pte: COMPATIBLE_VERSION" in result.out


def test_json_has_an_object_for_each_file(command):
    found = json.loads(command("check", "add.pte", "--json", "weights.ptd", ".").out)
    expected = [("add.pte", "COMPATIBLE_VERSION"), ("weights.ptd", "NOT_PRESENT"), (".", "UNREADABLE")]
    assert [(entry["file"], entry["status"]) for entry in found] == expected


def test_only_the_head_of_standard_input_is_read(command, monkeypatch):
    stream = io.BytesIO(program_bytes(add_weight()))
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=stream))
    assert command("check", "-") == (0, "-: COMPATIBLE_VERSION\n", "")
    assert stream.tell() == 64
    stream.seek(0)
    assert "forward: can run" in command("check", "--full", "-").out


def test_only_a_full_check_finds_damage_past_the_header(command, folder):
    (folder / "cut.pte").write_bytes(program_bytes(add_weight())[:-1])
    assert command("check", "cut.pte").status == 0
    result = command("check", "--full", "cut.pte")
    assert result.status == 1
    assert "InvalidProgram: cut.pte: the file is cut short" in result.out


def test_a_full_check_says_which_methods_cannot_run_and_why(command, folder):
    custom, delegated = MethodBuilder("custom"), MethodBuilder("delegated")
    custom.output(custom.call("my::op.out", out=custom.tensor("float32", (1,))))
    delegated.output(delegated.delegate("OtherBackend", b"?", out=delegated.tensor("float32", (1,))))
    (folder / "mixed.pte").write_bytes(program_bytes(add_weight(), custom, delegated))
    result = command("check", "--full", "--json", "mixed.pte")
    (found,) = json.loads(result.out)
    assert (result.status, found["verified"]) == (1, True)
    assert [method["status"] for method in found["methods"]] == ["CAN_RUN", "CANNOT_RUN", "CANNOT_RUN"]
    assert "my::op.out" in found["methods"][1]["detail"]
    assert "OtherBackend" in found["methods"][2]["detail"]


def test_external_weights_are_a_need_until_some_are_given(command, folder):
    (folder / "other.ptd").write_bytes(data_bytes({"other": b"1"}))
    for data, status, words in [(None, 0, "needs data"), ("weights.ptd", 0, "can run"), ("other.ptd", 1, "cannot run")]:
        result = command("check", "--full", "external.pte", *(["--data", data] if data else []))
        assert result.status == status
        assert f"forward: {words}" in result.out


def test_a_full_check_looks_inside_a_bundle(command, folder):
    (folder / "add.bpte").write_bytes(bundle_bytes(program_bytes(add_weight()), {}))
    assert command("check", "add.bpte").status == 1
    assert command("check", "--full", "add.bpte").status == 0
