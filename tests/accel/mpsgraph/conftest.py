"""Every test here runs on the stand-in, and must neither misuse it nor leave any of its objects alive."""

import gc
import os

import pytest

from tests.accel.mpsgraph.standin import build
from tests.accel.mpsgraph.standin.runtime import state


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    if reason := build.obstacle():
        (pytest.fail if os.environ.get("PTE_TEST_REQUIRE_STANDINS") else pytest.skip)(reason)
    return build.build(tmp_path_factory.mktemp("mpsgraph"))


@pytest.fixture(autouse=True)
def standin(library, monkeypatch):
    monkeypatch.setenv("PTE_MPSGRAPH_LIBRARY", str(library))
    state.violations, state.log, before = [], None, set(state.live)
    yield state
    if set(state.live) - before:
        gc.collect()
    assert state.violations == []
    assert [state.live[address].kind for address in set(state.live) - before] == []
