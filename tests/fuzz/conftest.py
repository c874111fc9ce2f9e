"""Fixtures for these tests."""

from tests.backends import backend, engine, no_engine  # noqa: F401
