"""A method's inputs from the command line: files of arrays, images, values written out, or random numbers."""

import json
import math
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from pte.core.dtypes import Array, cast, numpy_dtype
from pte.core.errors import InvalidArgument, MemoryAllocationFailed, counted
from pte.core.record import record, replace
from pte.format.containers import keyword_positions
from pte.format.records import MethodRecord, TensorRecord, ValueRecord
from pte.plan.interface import TensorBounds
from pte.tools import images
from pte.tools.array_files import SUFFIXES, read_arrays, split_selection

_WORDS = {"true": True, "false": False, "none": None}


@record(frozen=True)
class Inputs:
    """A call's flat inputs, and the places of those that are `random` tensors.

    `left_at_bounds` has the dynamic ones whose size nobody chose, if somebody chose another's.
    """

    method: str
    values: list[Any]
    random: list[int]
    left_at_bounds: list[int]

    @contextmanager
    def explaining_failure(self) -> Iterator[None]:
        """The file does not say which sizes must agree, so an operator is the first to find that they do not."""
        try:
            yield
        except InvalidArgument as error:
            if not self.left_at_bounds or str(error).startswith(f"{self.method}: input "):
                raise
            left = (f"input {at} was left at its bound, {list(self.values[at].shape)}" for at in self.left_at_bounds)
            advice = f"choose a size with --shape {self.left_at_bounds[0]}=SIZES"
            raise InvalidArgument("; ".join((str(error), *left, advice))) from error


def gather_inputs(method: MethodRecord, options: Namespace, *, random: bool) -> Inputs:
    """An array named as one of the method's keywords goes there; the rest go in order."""
    slots = [method.values[index] for index in method.inputs]
    given = [item for argument in options.inputs for item in _expand(argument)]
    if len(given) > len(slots) or (len(given) < len(slots) and not random):
        takes = f"{counted(len(slots), 'input')} ({', '.join(map(_describe, slots)) or 'none'})"
        advice = "; --random makes up the rest" if len(given) < len(slots) else ""
        if len(given) > max(len(slots), len(options.inputs)):
            advice = "; FILE.npz:NAME picks one array of a file"
        raise InvalidArgument(f"{method.name} takes {takes}, got {len(given)}{advice}")

    keywords = {name: at for name, at in keyword_positions(method.input_spec).items() if name and at < len(slots)}
    placed: dict[int, Array | str] = {}
    in_order = []
    for name, value in given:
        if name not in keywords:
            in_order.append(value)
        elif placed.setdefault(keywords[name], value) is not value:
            raise InvalidArgument(f"{method.name}: two arrays are named {name!r}")
    placed |= zip([index for index in range(len(slots)) if index not in placed], in_order)

    free = [index for index in range(len(slots)) if index not in placed or _is_image(placed[index])]
    dynamic = [at for at, slot in enumerate(slots) if isinstance(slot, TensorRecord) and slot.dynamism]
    resized, generator = _resized(method.name, slots, free, options.shape), np.random.default_rng(0)
    unsized = [at for at in dynamic if at in free and at not in resized]
    slots = [resized.get(at, slot) for at, slot in enumerate(slots)]
    values = [
        _convert(placed[at], slot, f"{method.name}: input {at}", options) if at in placed else _random(slot, generator)
        for at, slot in enumerate(slots)
    ]
    made_up = [at for at, slot in enumerate(slots) if at not in placed and isinstance(slot, TensorRecord)]
    return Inputs(method.name, values, made_up, unsized if options.shape or unsized != dynamic else [])


def _resized(
    name: str, slots: list[ValueRecord], free: list[int], shapes: Sequence[tuple[int | None, tuple[int, ...]]]
) -> dict[int, TensorRecord]:
    """Shapes that name no input go to the `free` dynamic ones in order, and on to any other with the same bounds."""
    tensors = {index: slot for index, slot in enumerate(slots) if isinstance(slot, TensorRecord) and index in free}
    chosen = {index: sizes for index, sizes in shapes if index is not None}
    waiting = [index for index, slot in tensors.items() if slot.dynamism and index not in chosen]
    unnamed = [sizes for index, sizes in shapes if index is None]
    if len(unnamed) > len(waiting) or not chosen.keys() <= tensors.keys():
        dynamic = ", ".join(f"{index}: {_describe(slot)}" for index, slot in tensors.items() if slot.dynamism)
        raise InvalidArgument(
            f"--shape is for a dynamic input that is random or an image; {name} has {dynamic or 'none'}"
        )
    by_bounds = {tensors[index].sizes: sizes for index, sizes in zip(waiting, unnamed)}
    chosen |= {index: by_bounds[tensors[index].sizes] for index in waiting if tensors[index].sizes in by_bounds}
    chosen |= zip(waiting, unnamed)
    for index, sizes in chosen.items():
        if not TensorBounds.of(tensors[index]).admits(sizes):
            raise InvalidArgument(
                f"{name}: input {index} is {_describe(tensors[index])}, but --shape gives {list(sizes)}"
            )
    return {index: replace(tensors[index], sizes=sizes) for index, sizes in chosen.items()}


def _is_image(given: Array | str) -> bool:
    return isinstance(given, str) and given.lower().endswith(images.SUFFIXES)


def _expand(argument: str) -> list[tuple[str, Array | str]]:
    """The named arrays in the file that an argument names, or else its text."""
    path, name = split_selection(argument)
    return list(read_arrays(path, name).items()) if path.lower().endswith(SUFFIXES) else [("", argument)]


def _convert(given: Array | str, slot: ValueRecord, place: str, options: Namespace) -> Any:
    if not isinstance(given, str):
        return given if isinstance(slot, TensorRecord) or given.size != 1 else given.item()
    if isinstance(slot, str):
        return given
    if _is_image(given) and isinstance(slot, TensorRecord):
        steps = images.Preprocessing(options.mean, options.std, options.levels, options.letterbox)
        try:
            return images.read_image(given, slot.scalar_type, slot.sizes, steps)
        except InvalidArgument as error:
            raise error.within(place) from None
    try:
        value = _WORDS[given.lower()] if given.lower() in _WORDS else json.loads(given)
        if isinstance(slot, TensorRecord):
            return _tensor(np.asarray(value), slot)
        return float(value) if isinstance(slot, float) and type(value) is int else value
    except (ValueError, OverflowError, RecursionError):
        forms = (
            "a .npy or .npz file, an image such as .jpg or .png, or numbers such as [1,2]"
            if isinstance(slot, TensorRecord)
            else "a value"
        )
        raise InvalidArgument(f"{place} is {_describe(slot)}; {given!r} is not {forms} of that type") from None


def _tensor(numbers: Array, slot: TensorRecord) -> Array:
    if numbers.dtype.kind not in "biuf":
        raise ValueError("not numbers")
    with np.errstate(all="ignore"):
        array = cast(numbers, numpy_dtype(slot.scalar_type))
    if array.dtype.kind in "biu" and not np.array_equal(array, numbers):
        raise ValueError("the type cannot hold them")
    return array.reshape(slot.sizes) if array.ndim == 0 and math.prod(slot.sizes) == 1 else array


def _random(slot: ValueRecord, generator: np.random.Generator) -> Any:
    if not isinstance(slot, TensorRecord):
        return slot  # The export fixed its value.
    dtype = numpy_dtype(slot.scalar_type)
    try:
        # 0 and 1 are valid as tokens, masks and indices alike. A lone integer may be a position in a cache, where
        # only 0 leaves room for a sequence at its bound.
        if dtype.kind in "biu":
            return cast(generator.integers(0, 2 if math.prod(slot.sizes) > 1 else 1, slot.sizes, np.uint8), dtype)
        return cast(generator.standard_normal(slot.sizes, np.float32), dtype)
    except (MemoryError, ValueError) as error:
        raise MemoryAllocationFailed(f"no memory for a random {_describe(slot)}") from error


def _describe(slot: ValueRecord) -> str:
    if isinstance(slot, TensorRecord):
        return f"{slot.scalar_type} {'up to ' if slot.dynamism else ''}{list(slot.sizes)}"
    return "None" if slot is None else f"{type(slot).__name__} {slot!r}"
