"""From the names that PyTorch gives its functional operators to our operators, which are named as out variants."""

from collections.abc import Iterator, Mapping

from pte.kernels.operator import Operator
from pte.kernels.table import find_operator

_PYTHON_MODULES = ("_operator", "operator", "math", "builtins", "torch")
# The overloads whose out variants follow no pattern.
_OUT_VARIANTS = {
    "aten::_linalg_det.default": "result",
    "aten::_linalg_eigh.default": "eigenvalues",
    "aten::_linalg_slogdet.default": "sign",
    "aten::_linalg_solve_ex.default": "result",
    "aten::_linalg_svd.default": "U",
    "aten::all.default": "all_out",
    "aten::any.default": "all_out",
    "aten::arange.start_step": "start_out",
    "aten::div.Tensor_mode": "out_mode",
    "aten::geqrf.default": "a",
    "aten::linalg_cholesky_ex.default": "L",
    "aten::linalg_inv_ex.default": "inverse",
    "aten::max.default": "unary_out",
    "aten::max.dim": "dim_max",
    "aten::mean.default": "dtype_out",
    "aten::median.dim": "dim_values",
    "aten::min.default": "unary_out",
    "aten::min.dim": "dim_min",
    "aten::nanmedian.dim": "dim_values",
    "aten::prod.dim_int": "int_out",
    "aten::sort.stable": "values_stable",
    "aten::sum.dim_IntList": "IntList_out",
    "aten::triangular_solve.default": "X",
}


def qualified(target: str) -> str:
    """Such as "aten::add.Tensor". Python's own functions are ExecuTorch's primitives, and in place means functional.

    A target that names no namespace is ATen's, or else one of the language models' operators.
    """
    parts = target.removeprefix("torch.ops.").split(".")
    if len(parts) == 1 or (len(parts) == 2 and parts[0] in _PYTHON_MODULES):
        return f"executorch_prim::{parts[-1]}.Scalar"
    if len(parts) == 2 and parts[0] == "higher_order":
        return f"higher_order::{parts[1]}"
    if len(parts) == 2:
        parts.insert(0, "llama" if find_operator(f"llama::{parts[0]}.out") else "aten")
    namespace, name, *overload = parts
    return f"{namespace}::{name if name.endswith('__') else name.removesuffix('_')}.{'.'.join(overload)}"


def operator_for(name: str, custom: Mapping[str, Operator]) -> Operator | None:
    """For a qualified name. A view is its copying form."""
    found = (custom.get(candidate) or find_operator(candidate) for candidate in _candidates(name))
    return next(filter(None, found), None)


def _candidates(name: str) -> Iterator[str]:
    base, _, overload = name.partition(".")
    if name in _OUT_VARIANTS:
        yield f"{base}.{_OUT_VARIANTS[name]}"
    yield base if overload == "default" else name
    for stem in (base, f"{base}_copy"):
        endings = (f"{overload[:1].upper()}{overload[1:]}_out", f"{overload}_out", "out")
        yield from (f"{stem}.{ending}" for ending in (*endings, "values", "grad_input", "output"))
