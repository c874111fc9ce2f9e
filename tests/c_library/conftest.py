"""Fixtures for these tests."""

import shutil

import pytest

from tests.backends import engine  # noqa: F401
from tests.c_library.building import Toolchain
from tests.tools.conftest import command  # noqa: F401


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, engine):  # noqa: F811
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def toolchain(tmp_path_factory):
    """Quick to build with. `python -m tests.c_library.cases` has the sanitizers."""
    if not shutil.which("gcc"):
        pytest.skip("there is no gcc")
    return Toolchain(tmp_path_factory.mktemp("engines"), options=("-O1",))
