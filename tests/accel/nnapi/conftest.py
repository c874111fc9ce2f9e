"""Every test here runs on the stand-in, and fails if it leaks one of its objects or breaks one of its rules."""

import gc
import shutil

import pytest

from tests.accel.nnapi.stand_in_library import build


@pytest.fixture(scope="session")
def built_stand_in(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("NNAPI's stand-in needs a C compiler")
    return build(tmp_path_factory.mktemp("nnapi") / "libneuralnetworks.so")


@pytest.fixture(autouse=True)
def stand_in(built_stand_in, monkeypatch):
    monkeypatch.setenv("PTE_NNAPI_LIBRARY", built_stand_in.path)
    built_stand_in.take_runs()
    before = built_stand_in.live_objects
    yield built_stand_in
    if built_stand_in.live_objects > before:
        gc.collect()
    assert built_stand_in.live_objects <= before
    assert not built_stand_in.take_violations()
