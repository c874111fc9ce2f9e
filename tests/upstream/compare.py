"""Print how the installed ExecuTorch's formats, operators and classes differ from ours.

    python -m tests.upstream.compare

Needs ExecuTorch and PyTorch. The status is 1 if there is a difference.
"""

import sys
from pathlib import Path

from executorch import runtime, version
from executorch.exir.passes import dim_order_ops_registry, executorch_prim_ops_registry  # noqa: F401
from executorch.extension.llm.custom_ops import custom_ops, op_fallback, op_tile_crop_aot  # noqa: F401
from executorch.extension.pybindings import portable_lib
from executorch.kernels import quantized  # noqa: F401

from pte import compat
from pte.kernels.table import operators
from tests.data.record_operators import inputs_of, overload_named
from tests.upstream.formats import FORMATS, format_differences
from tests.upstream.interfaces import interface_differences
from tests.upstream.operators import Argument, operator_differences
from tests.upstream.schemas import read_schema


def defined_schemas():
    """The imports above define the operators that are not PyTorch's own."""
    for name in operators():
        if (overload := overload_named(name)) is not None:
            inputs = inputs_of(overload)
            yield name, [Argument(a.name, str(a.type), bool(a.alias_info and a.alias_info.is_write)) for a in inputs]


def compat_differences():
    for name in compat.__all__:
        theirs = getattr(runtime, name, None) or getattr(portable_lib, name, None)
        # Binding an enum adds members of its own.
        if isinstance(theirs, type) and name != "Verification":
            yield from interface_differences(getattr(compat, name), theirs)


def report(subject, differences):
    lines = [f"    {difference}" for difference in differences]
    print(f"{subject}:{'' if lines else ' no differences'}", *lines, sep="\n")
    return len(lines)


def main():
    print(f"ExecuTorch {version.__version__}")
    count = 0
    for format in FORMATS:
        path = Path(version.__file__).parent / format.schema
        if path.exists():
            count += report(format.schema, format_differences(format, read_schema(path)))
        else:
            print(f"{format.schema}: not in this release")
            count += not format.optional
    registered, schemas = runtime.Runtime.get().operator_registry.operator_names, dict(defined_schemas())
    subject = f"{len(registered)} registered operators, and the arguments of {len(schemas)} of ours"
    count += report(subject, operator_differences(operators(), registered, schemas))
    print("Not compared, having no schema there:", *sorted(operators().keys() - schemas.keys()), sep="\n    ")
    count += report("pte.compat", compat_differences())
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main())
