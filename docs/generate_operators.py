"""Write docs/operators.md and kernels/index.py from the operators' schemas: python -m docs.generate_operators"""

import textwrap
from collections import Counter, defaultdict
from pathlib import Path

from pte.accel.cpu.lowering import find_lowering
from pte.graph.integers import IN_REGISTERS
from pte.kernels.operator import Family, Operator
from pte.kernels.table import families, operators

PAGE = Path(__file__).with_name("operators.md")
INDEX = Path(__file__).parents[1] / "kernels" / "index.py"

OWN_STEP, DECOMPOSED, ON_NUMPY = "own step", "decomposed", "NumPy"

INTRODUCTION = """\
# Operators

<!-- Written by `python -m docs.generate_operators`. Edit that script, not this page. -->

These {count} overloads have a NumPy reference kernel, so they run on every machine and under every backend.
A file names one as `operator.overload`, such as `aten::add.out`. In-place forms, such as `aten::add_.Tensor`,
are derived from them. `pte.load(path, operators={{name: function}})` supplies any other.

| Runs as | Overloads | On the native backend |
|---|---|---|
| own step | {own} | The engine computes it, or it is only a view |
| decomposed | {decomposed} | The engine computes the simpler operators that it is made of |
| NumPy | {numpy} | Its reference kernel runs, unless its arguments are all constants or a rewrite absorbs it |

These words hold for float32, and so for float16 and bfloat16, or for the integers that an operator is meant for.
Elementwise operators take float64 too, and complex numbers have views, copies, Fourier transforms and simple
arithmetic. For a type or an argument that it does not take, the engine tries the operator's decomposition, and then
NumPy. A comparison of two sizes needs no kernel if only a branch or a loop reads it. `model.explain()` says what ran
where, and why.

| Topic | Behaviour |
|---|---|
| Results | PyTorch's on the CPU: its type promotion, wrapping integers, rounding and NaN |
| float16, bfloat16 | Computed in float32, [as below](#float16-and-bfloat16) |
| Bad indices, integer division by zero | `InvalidArgument` |
| `empty` and its relatives | Filled with zeros |
| Random operators | PyTorch's distributions, but not its streams, and no seed |
| An int64 `arange` of fractions | PyTorch 2.15's length, unless the file declares the one that 2.13 gives |
| `executorch_prim::mod.Scalar` | The divisor's sign, as in Python; ExecuTorch's runtime takes the dividend's |
| `llama::quantized_moe_ffn` | Float activations, and [weights in a portable packing](language-models.md#limits) |

[Contributing](contributing.md#an-operator) says how to add one.

## float16 and bfloat16

An operator that the engine runs in float32 runs there in 16 bits too, with the same fusions. Weights, embedding tables
and state stay in 16 bits in memory. NumPy rounds each operator's result, as PyTorch does. The engine keeps float32 from
one operator to the next, which is nearer to the exact result, and rounds only these:

| What | So that |
|---|---|
| Outputs, state, and what branches and loops pass on | They have the file's types |
| A cast that the model itself makes | `x.half().float()` loses digits, and overflows |
| Operands of comparisons, sorts, casts to integers and jumps such as `floor` | They decide on the type's digits |
| What is computed from constants alone | Tables and weights are those that PyTorch uses |
| A number that is added or compared | `x == 0.1` holds for the type's own 0.1 |

So an inner result past float16's 65,504 becomes infinite only if one of these reads it. Operators whose meaning depends
on the type, such as `nextafter` and `histc`, get 16-bit operands and run on NumPy, as does `addbmm`.
`grid_sampler` rounds its coordinates as PyTorch does, on the engine too.
"""


def page() -> str:
    counts = Counter(map(way_of, operators().values()))
    introduction = INTRODUCTION.format(
        count=counts.total(), own=counts[OWN_STEP], decomposed=counts[DECOMPOSED], numpy=counts[ON_NUMPY]
    )
    sections = (section(family) for family in sorted(families().values(), key=lambda family: family.title))
    return "\n".join([introduction, *filter(None, sections)])


def way_of(operator: Operator) -> str:
    if find_lowering(operator) or operator.canonical in IN_REGISTERS:
        return OWN_STEP
    return DECOMPOSED if operator.decomposition else ON_NUMPY


def section(family: Family) -> str | None:
    overloads = defaultdict(list)
    for _, operator in sorted(family.operators.items()):
        if not operator.internal:
            name, _, overload = operator.name.partition(".")
            overloads[name, way_of(operator)].append((f"`{overload}`" if overload else "unnamed") + remark(operator))
    rows = [f"| `{name}` | {', '.join(listed)} | {way} |\n" for (name, way), listed in overloads.items()]
    return f"## {family.title}\n\n| Operator | Overloads | Runs as |\n|---|---|---|\n{''.join(rows)}" if rows else None


def remark(operator: Operator) -> str:
    written = " and ".join(f"`{operator.arguments[position]}`" for position in operator.writes)
    return f" (writes to {written})" if written else ""


def index() -> str:
    def entry(module: str, family: Family) -> str:
        lines = textwrap.wrap(" ".join(sorted(family.operators)), 112, break_long_words=False)
        return f'    "{module}": """\n' + "".join(f"        {line}\n" for line in lines) + '    """,\n'

    return (
        '"""Which family defines each operator. Written by `python -m docs.generate_operators`."""\n\n'
        "NAMES_BY_FAMILY = {\n" + "".join(entry(*item) for item in sorted(families().items())) + "}\n"
    )


if __name__ == "__main__":
    INDEX.write_text(index(), encoding="utf-8")
    PAGE.write_text(page(), encoding="utf-8")
