"""Record PyTorch's results for the sample calls: python -m tests.data.record_operators [FAMILY...]

Needs PyTorch and ExecuTorch. A samples module imports whatever registers its operators' schemas.
"""

import importlib
import sys
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from pte.core import dtypes
from pte.core.scalar_type import ScalarType
from pte.kernels.table import operators
from tests.data import recordings


def overload_named(name):
    """None if these releases of PyTorch and ExecuTorch lack it."""
    namespace, _, rest = name.partition("::")
    base, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), base, None), overload or "default", None)


def inputs_of(overload):
    return [argument for argument in overload._schema.arguments if not argument.is_out]


def has_outs(overload):
    return any(argument.is_out for argument in overload._schema.arguments)


def functional_of(overload):
    """The overload that returns what this one writes to its outs."""
    if not has_outs(overload):
        return overload

    def signature(candidate):
        options = ("dtype", "layout", "device", "pin_memory", "memory_format", "generator")
        return [(a.name, str(a.type)) for a in candidate._schema.arguments if not a.is_out and a.name not in options]

    packet = overload.overloadpacket
    for candidate in (getattr(packet, name) for name in packet.overloads()):
        if not has_outs(candidate) and signature(candidate) == signature(overload):
            return candidate
    raise LookupError(f"{overload} has no functional overload: give the sample a `through`")


def scalar_type_of(dtype):
    return ScalarType[str(dtype).removeprefix("torch.").upper()]


def as_kernels_see(value):
    if isinstance(value, list | tuple):
        return [as_kernels_see(item) for item in value]
    if isinstance(value, torch.dtype):
        return int(scalar_type_of(value))
    if isinstance(value, torch.memory_format | torch.layout | torch.device):
        return 0
    if not isinstance(value, torch.Tensor):
        return value
    widened = {torch.bfloat16: torch.float32, torch.complex32: torch.complex64}.get(value.dtype, value.dtype)
    return value.to(widened).numpy(force=True).copy().view(dtypes.numpy_dtype(scalar_type_of(value.dtype)))


def bind(overload, arguments, keywords):
    """Every argument of the schema but the outs, by position."""
    rest = inputs_of(overload)[len(arguments) :]
    missing = [
        a.name for a in rest if a.name not in keywords and not a.has_default_value() and "Opt" not in str(a.type)
    ]
    if missing:
        raise TypeError(f"{overload} needs {missing}")
    return [*arguments, *(keywords.get(argument.name, argument.default_value) for argument in rest)]


def record(sample):
    overload = overload_named(sample.operator)
    arguments, keywords = tree_map_only(torch.Tensor, torch.clone, (sample.arguments, sample.keywords))
    bound = bind(overload, arguments, keywords)
    before = as_kernels_see(bound)
    results = (sample.through or functional_of(overload))(*arguments, **keywords)
    written = [bound[position] for position in operators()[sample.operator].writes]
    return recordings.Recording(
        sample.operator, before, as_kernels_see(tree_leaves(results)), as_kernels_see(written), sample.tolerance
    )


def main(families):
    for family in families or sorted(path.stem for path in (Path(__file__).parent / "operator_samples").glob("*.py")):
        module = importlib.import_module(f"tests.data.operator_samples.{family}")
        torch.manual_seed(0)
        samples = list(module.samples())
        if absent := sorted({sample.operator for sample in samples if overload_named(sample.operator) is None}):
            print(f"{family}: left as it is, since this release lacks {', '.join(absent)}")
            continue
        recorded = list(map(record, samples))
        recordings.save(family, recorded)
        print(f"{family}: {len(recorded)} calls")


if __name__ == "__main__":
    main(sys.argv[1:])
