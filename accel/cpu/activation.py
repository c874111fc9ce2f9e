"""Which nodes map floats to floats by one of the engine's functions."""

import math

from pte.graph.ir import Node, limits_of
from pte.kernels.table import full_name

_SAME_NAMES = (
    "sigmoid tanh exp expm1 erf reciprocal sqrt rsqrt log log2 log10 log1p sin cos round floor ceil trunc "
    "silu hardswish mish exp2 erfc tan asin acos atan sinh cosh asinh acosh atanh"
)
# Each operator's function, and the arguments that are its parameters.
_FUNCTIONS: dict[str, tuple[str, ...]] = {full_name(name): (name,) for name in _SAME_NAMES.split()} | {
    "aten::leaky_relu.out": ("leaky_relu", "negative_slope"),
    "aten::elu.out": ("elu", "alpha", "input_scale"),
    "aten::softplus.out": ("softplus", "beta", "threshold"),
}
_GELUS = {"none": "gelu", "tanh": "gelu_tanh"}
# Those that the engine computes in no other way.
ACTIVATIONS = (*_SAME_NAMES.split(), "leaky_relu softplus gelu")


def activation_of(node: Node) -> tuple[str, float, float] | None:
    """The engine's function, with its `alpha` and `beta`."""
    if node.name in _FUNCTIONS:
        function, *names = _FUNCTIONS[node.name]
        alpha, beta, *_ = *map(node.arg, names), 0.0, 0.0
        are_plain = isinstance(alpha, int | float) and isinstance(beta, int | float)
        return (function, alpha, beta) if are_plain and (function != "elu" or node.arg("scale") == 1) else None
    if node.name == "aten::gelu.out":
        approximation = node.arg("approximate")
        return (_GELUS[approximation], 0.0, 0.0) if isinstance(approximation, str) and approximation in _GELUS else None
    limits = limits_of(node)
    if limits is None or limits == (None, None):
        return None
    low, high = (open_end if limit is None else limit for limit, open_end in zip(limits, (-math.inf, math.inf)))
    are_plain = all(isinstance(limit, int | float) and not math.isnan(limit) for limit in (low, high))
    return ("clamp", float(low), float(high)) if are_plain else None
