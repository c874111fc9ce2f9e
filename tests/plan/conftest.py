"""Fixtures for these tests."""

import pytest

from pte import compiler
from tests.backends import backend, engine, no_engine  # noqa: F401


@pytest.fixture
def compiled(monkeypatch):
    """The names of the methods that have been compiled."""
    names, compile_method = [], compiler.compile_method

    def counting(method, *options):
        names.append(method.record.name)
        return compile_method(method, *options)

    monkeypatch.setattr(compiler, "compile_method", counting)
    return names
