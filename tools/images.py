"""A photo as a model's input. Needs Pillow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pte.core.dtypes import Array, cast, numpy_dtype
from pte.core.errors import AccessFailed, InvalidArgument, NotSupported
from pte.core.record import record
from pte.core.scalar_type import ScalarType

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".avif")
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# What the YOLO detectors are trained with.
_LETTERBOX_GREY = 114
# TIFF's tags, and the values of them that Pillow leaves to its caller.
_BITS_PER_SAMPLE, _PHOTOMETRIC, _SAMPLE_FORMAT = 258, 262, 339
_WHITE_IS_ZERO, _SIGNED = 0, 2


@record(frozen=True)
class Preprocessing:
    """How an image becomes an input. `levels` has the samples that are black and white. What is empty is as usual."""

    mean: Sequence[float]
    deviation: Sequence[float]
    levels: Sequence[float]
    letterbox: bool


def read_image(path: str, scalar_type: ScalarType, shape: Sequence[int], steps: Preprocessing) -> Array:
    dtype, sizes = numpy_dtype(scalar_type), (1, 1, *shape)[-max(len(shape), 3) :]
    *batch, first, second, third = sizes
    is_planar = first in (1, 3)
    channels, height, width = (first, second, third) if is_planar else (third, first, second)
    if (
        channels not in (1, 3)
        or len(shape) < 2
        or len(batch) > 1
        or 0 in shape
        or not (dtype.kind == "f" or dtype == np.uint8)
    ):
        raise InvalidArgument(f"an image fits floats or uint8 with 1 or 3 channels, not {scalar_type} {list(shape)}")
    image = _decoded(path, "RGB" if channels == 3 else "L", steps.levels)
    pixels = np.atleast_3d((_letterboxed if steps.letterbox else _cropped)(image, width, height)).clip(0, 255)
    if dtype.kind == "f":
        mean = steps.mean or (_IMAGENET_MEAN if channels == 3 else (0,))
        deviation = steps.deviation or (_IMAGENET_DEVIATION if channels == 3 else (1,))
        if not {len(mean), len(deviation)} <= {1, channels} or 0 in deviation:
            raise InvalidArgument(f"--mean and --std take one number, or one for each of {channels}; --std takes no 0")
        pixels = (pixels / 255 - mean) / deviation
    else:
        pixels = pixels.round()
    return cast(np.broadcast_to(pixels.transpose(2, 0, 1) if is_planar else pixels, sizes).reshape(shape), dtype)


def _decoded(path: str, mode: str, levels: Sequence[float]) -> Image:
    """Upright and laid on white, from 0 to 255: in `mode`, or as floats if its greys are not plain bytes."""
    try:
        from PIL import Image, ImageOps, UnidentifiedImageError
    except ImportError as error:
        raise NotSupported("reading an image needs Pillow: run `pip install pillow`") from error
    try:
        with Image.open(path) as stored:
            tags = dict(getattr(stored, "tag_v2", {}))
            image = ImageOps.exif_transpose(stored)
            # Converting would clip the samples to a byte, and show what lies under transparent pixels.
            if image.mode.startswith(("I", "F")) or tags.get(_SAMPLE_FORMAT) == (_SIGNED,):
                return Image.fromarray(_greys(image, tags, levels).astype(np.float32))
            return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert(mode)
    except (UnidentifiedImageError, Image.DecompressionBombError, SyntaxError, ValueError) as error:
        raise InvalidArgument(f"cannot use {path}: {error}") from error
    except OSError as error:
        raise AccessFailed(f"cannot read {path}: {error.strerror or error}") from error


def _greys(image: Image, tags: dict[int, Any], levels: Sequence[float]) -> Array:
    samples = np.asarray(image)
    # The other formats' wide samples are of 16 bits.
    bits, is_signed = tags.get(_BITS_PER_SAMPLE, (16,))[0], tags.get(_SAMPLE_FORMAT) == (_SIGNED,)
    if samples.dtype.kind != "f":
        # Pillow holds signed bytes as unsigned, and unsigned 32 bits as signed.
        samples = samples.astype(f"{'i' if is_signed else 'u'}{samples.itemsize}")
    if np.isnan(samples).any():
        raise InvalidArgument("some of its samples are NaN")
    black, white = levels or _usual_levels(samples, bits, tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO)
    greys = np.clip((samples.astype(np.float64) - black) / (white - black), 0, 1) * 255
    return np.where(samples == image.info.get("transparency", np.nan), 255, greys)


def _usual_levels(samples: Array, bits: int, white_is_zero: bool) -> tuple[float, float]:
    """Signed and 32-bit samples are measurements, which seldom come near the ends of their type."""
    low, high = samples.min().item(), samples.max().item()
    if samples.dtype.kind == "u" and bits <= 16:
        top = 2**bits - 1
    elif samples.dtype.kind == "f" and 0 <= low <= high <= 1:
        top = 1
    else:
        raise InvalidArgument(
            f"its samples run from {low:g} to {high:g}, and it does not say which is black and which white; "
            "give them as --levels BLACK,WHITE"
        )
    return (top, 0) if white_is_zero else (0, top)


def _cropped(image: Image, width: int, height: int) -> Array:
    """The largest middle part that has the input's proportions."""
    from PIL import Image, ImageOps

    return np.asarray(ImageOps.fit(image, (width, height), Image.Resampling.BICUBIC))


def _letterboxed(image: Image, width: int, height: int) -> Array:
    """All of the image, as large as fits, between two grey bars."""
    from PIL import Image

    scale = min(width / image.width, height / image.height)
    inner_width, inner_height = (max(round(size * scale), 1) for size in image.size)
    inner = np.atleast_3d(np.asarray(image.resize((inner_width, inner_height), Image.Resampling.BICUBIC)))
    bars = [(spare // 2, spare - spare // 2) for spare in (height - inner_height, width - inner_width, 0)]
    return np.pad(inner, bars, constant_values=_LETTERBOX_GREY)
