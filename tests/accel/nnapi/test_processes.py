"""NNAPI in a child of `fork`, and where no child can be started for its self-test."""

import gc
import shutil
import sys

import pytest

import pte
from pte.accel import nnapi
from pte.accel.delegation.trust import distrust, open_device
from tests.accel.forking import error_of_a_load_after_a_fork, forks, in_a_child
from tests.cases import read_case


@forks
@pytest.mark.parametrize("ending", ["close", "collect"])
def test_a_child_neither_runs_nor_releases_what_it_inherits(stand_in, ending):
    case = read_case("cnn")
    models = [pte.load(case.path, backend="nnapi")]
    case.run(models[0])

    def check():
        live, _ = stand_in.live_objects, stand_in.take_runs()
        with pytest.raises(pte.NotSupported, match=r"nnapi: .*forked"):
            case.run(models[0])
        for call in (lambda: open_device("nnapi"), nnapi.devices, nnapi.Model):
            with pytest.raises(pte.NotSupported, match="forked"):
                call()
        if ending == "close":
            models[0].close()
        models.clear()
        gc.collect()
        assert (stand_in.live_objects, stand_in.take_runs()) == (live, {})

    in_a_child(check)
    with models[0] as model:
        case.run(model)


@forks
@pytest.mark.parametrize("imported", ["os", "pte", "pte.accel.delegation.trust"])
def test_a_model_that_is_loaded_after_a_fork(stand_in, imported):
    assert "forked" in error_of_a_load_after_a_fork("nnapi", stand_in.path, imported)


@pytest.mark.parametrize("name", ["uwsgi", "python-server", "link"])
def test_an_executable_that_is_not_python_is_not_started(stand_in, monkeypatch, tmp_path, name):
    monkeypatch.setenv("PTE_NNAPI_LIBRARY", str(shutil.copy(stand_in.path, tmp_path)))
    executable = program = tmp_path / name
    program.write_text('#!/bin/sh\ntouch "$(dirname "$0")/started"\n')
    program.chmod(0o755)
    if name == "link":
        executable = tmp_path / "python3"
        executable.symlink_to(program)
    monkeypatch.setattr(sys, "executable", str(executable))
    assert "cannot be started" in distrust("nnapi", named=False)
    case = read_case("cnn")
    with pte.load(case.path, backend="nnapi") as model:
        case.run(model)
    assert not (tmp_path / "started").exists()
