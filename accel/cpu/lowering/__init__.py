"""How each operator becomes native steps. A lowering relies on what the operator's shape rule has required."""

from collections.abc import Callable
from typing import Any

from pte.accel.cpu.lowering import (
    control,
    elementwise,
    language_models,
    lookups,
    movement,
    products,
    quantized,
    reductions,
    windows,
)

LOWERINGS: dict[str, Callable[..., Any]] = {
    name: lowering
    for family in (control, elementwise, language_models, lookups, movement, products, quantized, reductions, windows)
    for name, lowering in family.lowerings.items()
}
