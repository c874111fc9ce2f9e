"""Integers of fewer than eight bits, stored one after another from each byte's lowest bit."""

import math

import numpy as np

from pte.core.dtypes import Array


def unpacked(packed: Array, bits: int, count: int) -> Array:
    """The first `count`, as uint8."""
    # The shortest run of bytes that holds whole elements.
    run = bits // math.gcd(bits, 8)
    runs = np.pad(packed.reshape(-1), (0, -packed.size % run)).reshape(-1, run)
    elements = np.empty((len(runs), run * 8 // bits), np.uint8)
    for index in range(elements.shape[1]):
        byte, shift = divmod(index * bits, 8)
        spill = runs[:, byte + 1] << np.uint8(8 - shift) if shift + bits > 8 else np.uint8(0)
        elements[:, index] = (runs[:, byte] >> np.uint8(shift) | spill) & np.uint8(2**bits - 1)
    return elements.reshape(-1)[:count]


def signed(packed: Array, bits: int, count: int) -> Array:
    """The same in two's complement, as int8."""
    spare = 8 - bits
    return np.asarray((unpacked(packed, bits, count) << np.uint8(spare)).view(np.int8) >> np.int8(spare))
