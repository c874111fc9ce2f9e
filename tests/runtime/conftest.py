"""Fixtures for these tests."""

import gc

import pytest

from tests.backends import backend, engine, no_engine  # noqa: F401


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()
