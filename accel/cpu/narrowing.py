"""Finding float32 weights that 16 bits hold exactly, as they do for a model that was trained in 16 bits."""

import numpy as np

from pte.core.dtypes import Array
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant

# A smaller weight stays in a processor's cache anyway.
_LEAST_BYTES = 1 << 18
_SAMPLE_BYTES, _ELEMENTS_AT_ONCE = 256, 1 << 14
# The bits of a float32 that each type lacks.
_BFLOAT16_LACKS, _FLOAT16_LACKS = 0xFFFF, 0x1FFF


def exact_form(weight: Constant) -> tuple[str, Constant] | None:
    """A format of 16 bits that loses nothing, and what to pack in it. The first few elements nearly always say no."""
    extents = weight.extents()
    if weight.scalar_type is not ScalarType.FLOAT32 or weight.nbytes < _LEAST_BYTES or len(extents) != 1:
        return None
    (extent,) = extents
    if extent.size != weight.nbytes:
        return None
    if _bits_in(np.frombuffer(extent.loader.load(extent.offset, _SAMPLE_BYTES), np.float32)) & _FLOAT16_LACKS:
        return None
    elements = weight.elements().ravel("K")
    bits = _bits_in(elements)
    form = None
    if not bits & _BFLOAT16_LACKS:
        form = "bfloat16", weight
    elif not bits & _FLOAT16_LACKS and all(map(_is_in_float16s_range, _pieces(elements))):
        form = "float16", Constant.computed(ScalarType.FLOAT16, weight.shape, _as_float16, weight)
    weight.release()
    return form


def _pieces(elements: Array) -> list[Array]:
    return [elements[start : start + _ELEMENTS_AT_ONCE] for start in range(0, len(elements), _ELEMENTS_AT_ONCE)]


def _bits_in(elements: Array) -> int:
    return int(np.bitwise_or.reduce(elements.view(np.uint32)))


def _is_in_float16s_range(elements: Array) -> bool:
    """Every float16 is a multiple of 2^-24, up to 65,504."""
    if not -65504 <= elements.min() <= elements.max() <= 65504:
        return False
    multiples = elements * np.float32(2**24)
    return bool((np.rint(multiples) == multiples).all())


def _as_float16(weight: Array) -> Array:
    """With nothing to round, this is several times as fast as NumPy's conversion."""
    if weight.flags.f_contiguous and not weight.flags.c_contiguous:
        return _as_float16(weight.T).T
    halves = np.empty(weight.shape, np.uint16)
    for piece, out in zip(_pieces(weight.reshape(-1)), _pieces(halves.reshape(-1))):
        sizes = np.abs(piece)
        normal = (sizes.view(np.int32) >> 13) - ((127 - 15) << 10)
        subnormal = (np.minimum(sizes, np.float32(2**-14)) * np.float32(2**24)).astype(np.int32)
        out[...] = np.maximum(normal, subnormal) | (piece.view(np.int32) >> 16 & 0x8000)
    return halves.view(np.float16)
