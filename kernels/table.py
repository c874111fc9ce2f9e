"""The operator table: every family's operators, by the names that files use."""

import importlib
import pkgutil
from functools import cache, lru_cache

from pte.kernels import reference
from pte.kernels.operator import Family, Operator

# Searched first, so that most models import no others.
_USUAL = ("arithmetic", "views", "products", "activations", "convolution", "reductions", "normalization", "rearranging")


@lru_cache(maxsize=4096)
def find_operator(name: str) -> Operator | None:
    """Imports families only until one has the name."""
    for family in filter(None, map(_family_in, _modules())):
        for operator in family.operators:
            if operator.name == name:
                return operator
    return None


def families() -> list[Family]:
    return list(filter(None, map(_family_in, _modules())))


@cache
def operators() -> dict[str, Operator]:
    return {operator.name: operator for family in families() for operator in family.operators}


@cache
def _modules() -> tuple[str, ...]:
    return tuple(dict.fromkeys([*_USUAL, *(module.name for module in pkgutil.iter_modules(reference.__path__))]))


@cache
def _family_in(module: str) -> Family | None:
    return getattr(importlib.import_module(f"{reference.__name__}.{module}"), "family", None)
