"""Each operator as NNAPI's operations. A lowering takes a `Builder` and the node's arguments.

It returns a view of the result, or a list of them, or raises `Refusal`.
"""

from collections.abc import Callable
from typing import Any

from pte.accel.nnapi.lowering import convolutions, elementwise, images, movement, products, quantized, reductions

LOWERINGS: dict[str, Callable[..., Any]] = {
    name: lowering
    for family in (convolutions, elementwise, images, movement, products, quantized, reductions)
    for name, lowering in family.lowerings.items()
}
