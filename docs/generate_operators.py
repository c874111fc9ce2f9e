"""Write docs/operators.md from the operator table: python -m docs.generate_operators"""

from collections import defaultdict
from pathlib import Path

from pte.kernels.operator import Family, Operator
from pte.kernels.table import families, operators

PAGE = Path(__file__).with_name("operators.md")

INTRODUCTION = """\
# Operators

<!-- Written by `python -m docs.generate_operators`. Edit that script, not this page. -->

These {count} overloads have a NumPy reference kernel, so they run on every machine and under every backend.
A file names one as `operator.overload`, such as `aten::add.out`. In-place forms, such as `aten::add_.Tensor`,
are derived from them. `pte.load(path, operators={{name: function}})` supplies any other.

| Topic | Behaviour |
|---|---|
| Results | PyTorch's on the CPU: its type promotion, wrapping integers, rounding and NaN |
| float16, bfloat16 | Computed in float32, then rounded |
| Bad indices, integer division by zero | `InvalidArgument` |
| `empty` and its relatives | Filled with zeros |
| Random operators | PyTorch's distributions, but not its streams, and no seed |
| An int64 `arange` of fractions | PyTorch 2.15's length, unless the file declares the one that 2.13 gives |
| `executorch_prim::mod.Scalar` | The divisor's sign, as in Python; ExecuTorch's runtime takes the dividend's |
| `llama::quantized_moe_ffn` | Float activations, and [weights in a portable packing](language-models.md#limits) |

To add an operator, define it in a module of `kernels/reference/`, add sample calls to `tests/data/operator_samples/`,
record PyTorch's results with `python -m tests.data.record_operators FAMILY`, and write this page again.
"""


def page() -> str:
    sections = [section(family) for family in sorted(families(), key=lambda family: family.title)]
    return "\n".join([INTRODUCTION.format(count=len(operators())), *sections])


def section(family: Family) -> str:
    overloads = defaultdict(list)
    for operator in sorted(family.operators, key=lambda operator: operator.name):
        name, _, overload = operator.name.partition(".")
        overloads[name].append((f"`{overload}`" if overload else "unnamed") + remark(operator))
    rows = [f"| `{name}` | {', '.join(listed)} |\n" for name, listed in overloads.items()]
    return f"## {family.title}\n\n| Operator | Overloads |\n|---|---|\n{''.join(rows)}"


def remark(operator: Operator) -> str:
    written = " and ".join(f"`{operator.arguments[position]}`" for position in operator.writes)
    return f" (writes to {written})" if written else ""


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
