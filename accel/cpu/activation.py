"""Which nodes map floats to floats by one of the engine's functions."""

import math

from pte.graph.ir import Node, limits_of
from pte.kernels.table import full_name

_SAME_NAMES = "sigmoid tanh exp erf reciprocal sqrt rsqrt log sin cos floor ceil silu hardswish"
_PLAIN = {full_name(name): name for name in _SAME_NAMES.split()}
_GELUS = {"none": "gelu", "tanh": "gelu_tanh"}
ACTIVATIONS = (*_PLAIN, "gelu relu clamp hardtanh")


def activation_of(node: Node) -> tuple[str, float, float] | None:
    """The engine's function, and the limits if it is a clamp."""
    if node.name in _PLAIN:
        return _PLAIN[node.name], 0.0, 0.0
    if node.name == "aten::gelu.out":
        approximation = node.arg("approximate")
        return (_GELUS[approximation], 0.0, 0.0) if isinstance(approximation, str) and approximation in _GELUS else None
    limits = limits_of(node)
    if limits is None or limits == (None, None):
        return None
    low, high = (open_end if limit is None else limit for limit, open_end in zip(limits, (-math.inf, math.inf)))
    are_plain = all(isinstance(limit, int | float) and not math.isnan(limit) for limit in (low, high))
    return ("clamp", float(low), float(high)) if are_plain else None
