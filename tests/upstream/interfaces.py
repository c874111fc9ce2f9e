"""Compares the classes of `pte.compat` with ExecuTorch's of the same names."""

import inspect


def interface_differences(ours, theirs):
    """A method that is written in C++ has no signature, so only its name is compared."""
    for name in (name for name in dir(theirs) if not name.startswith("_")):
        place, member = f"{theirs.__name__}.{name}", getattr(theirs, name)
        if not hasattr(ours, name):
            yield f"we lack {place}"
        elif inspect.isfunction(member):
            wanted, taken = _parameters(member), _parameters(getattr(ours, name))
            if taken[: len(wanted)] != wanted:
                yield f"{place} takes ({', '.join(wanted)}), and ours takes ({', '.join(taken)})"


def _parameters(function):
    return [name for name in inspect.signature(function).parameters if name != "self"]
