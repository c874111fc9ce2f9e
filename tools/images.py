"""A photo as a model's input. Needs Pillow."""

from collections.abc import Sequence

import numpy as np

from pte.core.dtypes import Array, cast, numpy_dtype
from pte.core.errors import AccessFailed, InvalidArgument, NotSupported
from pte.core.scalar_type import ScalarType

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".avif")
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def read_image(
    path: str, scalar_type: ScalarType, shape: Sequence[int], mean: Sequence[float], deviation: Sequence[float]
) -> Array:
    """The largest middle part that has the input's proportions. Empty `mean` and `deviation` are the usual ones."""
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
    pixels = _pixels(path, "RGB" if channels == 3 else "L", (width, height)).reshape(height, width, channels)
    if dtype.kind == "f":
        mean = mean or (_IMAGENET_MEAN if channels == 3 else (0,))
        deviation = deviation or (_IMAGENET_DEVIATION if channels == 3 else (1,))
        if not {len(mean), len(deviation)} <= {1, channels} or 0 in deviation:
            raise InvalidArgument(f"--mean and --std take one number, or one for each of {channels}; --std takes no 0")
        pixels = (pixels / 255 - mean) / deviation
    return cast(np.broadcast_to(pixels.transpose(2, 0, 1) if is_planar else pixels, sizes).reshape(shape), dtype)


def _pixels(path: str, mode: str, size: tuple[int, int]) -> Array:
    try:
        from PIL import Image, ImageOps, UnidentifiedImageError
    except ImportError as error:
        raise NotSupported("reading an image needs Pillow: run `pip install pillow`") from error
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
            # Converting would clip 16 bits to 8, and show what lies under transparent pixels.
            if image.mode.startswith("I"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    except (UnidentifiedImageError, Image.DecompressionBombError, SyntaxError, ValueError) as error:
        raise InvalidArgument(f"cannot use {path}: {error}") from error
    except OSError as error:
        raise AccessFailed(f"cannot read {path}: {error.strerror or error}") from error
    return np.asarray(ImageOps.fit(image.convert(mode), size, Image.Resampling.BICUBIC))
