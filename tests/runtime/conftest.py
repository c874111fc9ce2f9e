"""Fixtures for these tests."""

import gc

import pytest

from tests.backends import backend, engine, no_engine  # noqa: F401
from tests.runtime.scenarios import PROGRAM


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def scenario_file(tmp_path):
    (tmp_path / "model.pte").write_bytes(PROGRAM)
    return tmp_path / "model.pte"
