"""Imports from this checkout: the tests' cases, and its copy of pte."""

import importlib
import sys

from catalog import ROOT

sys.path.insert(0, str(ROOT))
import pte
from tests.cases import Call, read_case, write_case

# transformers would take the checkout's kernels/ for Hugging Face's package of that name.
sys.path.pop(0)

__all__ = ["Call", "lowering", "pte", "read_case", "write_case"]


def lowering():
    """It imports PyTorch, which a timed process must not."""
    return importlib.import_module("tests.data.lowering")
