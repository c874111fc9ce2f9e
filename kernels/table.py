"""The operator table: every family's operators, by name. Finding one imports only its own family."""

import importlib
from functools import cache, lru_cache

from pte.kernels import reference
from pte.kernels.index import NAMES_BY_FAMILY
from pte.kernels.operator import Family, Operator


@lru_cache(maxsize=4096)
def find_operator(name: str) -> Operator | None:
    """The operator that a file means by that name. An in-place one, such as "aten::add_.Tensor", is its out variant."""
    if name not in _family_names() and is_in_place(name):
        base, _, overload = name.partition(".")
        stem = overload.removeprefix("Tensor_")
        overloads = (f"{overload}_out", f"Tensor_{overload}_out", f"{stem}_out", f"out_{stem}", "out")
        name = next(filter(_family_names().__contains__, (f"{base[:-1]}.{other}" for other in overloads)), name)
    operator = operator_named(name) if name in _family_names() else None
    return None if operator is None or operator.internal else operator


def is_in_place(name: str) -> bool:
    return name.partition(".")[0].endswith("_")


@cache
def operator_named(name: str) -> Operator:
    """For a name in our own code, which may be short, and may be that of an internal operator."""
    name = full_name(name)
    return _family_in(_family_names()[name]).operators[name]


def full_name(name: str) -> str:
    """The name "relu" is short for "aten::relu.out", and "add.Scalar_out" for "aten::add.Scalar_out"."""
    return name if "::" in name else f"aten::{name}" if "." in name else f"aten::{name}.out"


def families() -> dict[str, Family]:
    """All of them, by their modules' names, whatever the index has."""
    import pkgutil

    found = (module.name for module in pkgutil.iter_modules(reference.__path__))
    modules = {name: importlib.import_module(f"{reference.__name__}.{name}") for name in found}
    return {name: module.family for name, module in modules.items() if hasattr(module, "family")}


@cache
def operators() -> dict[str, Operator]:
    """Those that a file can name."""
    everything = (operator for family in families().values() for operator in family.operators.values())
    return {operator.name: operator for operator in everything if not operator.internal}


@cache
def _family_names() -> dict[str, str]:
    found: dict[str, str] = {}
    for family, names in NAMES_BY_FAMILY.items():
        found |= dict.fromkeys(names.split(), family)
    return found


def _family_in(module: str) -> Family:
    family: Family = importlib.import_module(f"{reference.__name__}.{module}").family
    return family
