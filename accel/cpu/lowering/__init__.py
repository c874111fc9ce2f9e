"""How each operator becomes native steps. A lowering relies on what the operator's shape rule has required."""

import importlib
from functools import cache

from pte.graph.handlers import Handlers
from pte.kernels.operator import Operator
from pte.kernels.signatures import Handler

# Each module here, and the families of `kernels/reference` that it has lowerings for. A model imports only its own.
FAMILIES = {
    "bags": "segments",
    "control": "primitives",
    "distances": "distances",
    "elementwise": "activations arithmetic error_function unary",
    "fourier": "fourier",
    "language_models": "attention language_models",
    "logic": "logic",
    "lookups": "indexing language_models scattering",
    "masks": "masking",
    "movement": "creation language_models rearranging resizing views",
    "normalization": "normalization",
    "pooling": "pooling",
    "products": "attention products",
    "quantized": "integer_layers quantized",
    "reductions": "cumulative reductions",
    "resizing": "grid_sampling resampling resizing",
    "sorting": "sorting",
    "windows": "convolution",
}


def find_lowering(operator: Operator) -> Handler | None:
    return _lowerings_for(operator.family).find(operator)


@cache
def _lowerings_for(family: str) -> Handlers:
    modules = (module for module, families in FAMILIES.items() if family in families.split())
    return Handlers(*(importlib.import_module(f"{__name__}.{module}").lowerings for module in modules))
