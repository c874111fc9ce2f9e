"""Marks for tests of what some systems lack."""

import sys

import pytest

replaces_a_mapped_file = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows neither replaces nor deletes a file that is mapped"
)
