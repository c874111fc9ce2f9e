"""Each operator as NNAPI's operations. A lowering takes a `ModelBuilder` and the node's arguments.

It returns a view of the result, or a list of them, or raises `Refusal`.
"""

from pte.accel.nnapi.lowering import convolutions, elementwise, images, movement, products, quantized, reductions
from pte.graph.handlers import Handlers

_FAMILIES = (convolutions, elementwise, images, movement, products, quantized, reductions)
LOWERINGS = Handlers(*(family.lowerings for family in _FAMILIES))
