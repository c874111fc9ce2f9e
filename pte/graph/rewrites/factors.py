"""Which constant factors a rewrite may move across a sum, changing no more than the rounding."""

import numpy as np

from pte.core.dtypes import Array
from pte.graph.constant import Constant
from pte.graph.rewrites.folding import SMALL_BYTES

# Times a factor within this of 1, any weight from 2^-94 to 2^95 stays a normal float32, so weights need not be read.
# The batch norms of a pretrained ResNet-18 and ResNet-50 have factors from 2^-15 to 2^10.
LARGEST_FACTOR = 2.0**32


def is_moderate(factors: Array | float, largest: float = LARGEST_FACTOR) -> bool:
    """Whether each is zero, or neither large nor small enough to overflow or underflow what it multiplies."""
    if isinstance(factors, (int, float)):
        return factors == 0 or 1 / largest <= abs(factors) <= largest
    with np.errstate(invalid="ignore"):  # A file may hold a signalling NaN.
        sizes = np.abs(np.asarray(factors, np.float64))
    return bool(((sizes <= largest) & ((sizes >= 1 / largest) | (sizes == 0))).all())


def per_channel_values(constant: Constant | None) -> Array | None:
    """The elements of a constant with one for each channel, or None if that would read a whole weight."""
    if constant is None:
        return None
    largest = max([extent.size for extent in constant.extents()], default=0)
    return constant.array() if largest <= max(SMALL_BYTES, 2 * constant.nbytes) else None
