"""Reading the elements that indices or masks name."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import require_room
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axis_of, checked_indices
from pte.kernels.shapes import INDEX_TYPES, MASK_TYPES, Shaped, nonzero_count, with_size
from pte.kernels.symbolic import Shape, at_most, product

family = Family("Indexing")


def advanced_subscript(shape: Sequence[int], indices: Sequence[Array | None]) -> tuple[Any, ...]:
    """NumPy's subscript for a list of index tensors and masks, in which None skips an axis. All are checked."""
    parts: list[Array | None] = []
    for index in indices:
        if index is None or index.dtype not in (np.bool_, np.uint8):
            parts.append(index)
        elif index.shape != tuple(shape[len(parts) : len(parts) + index.ndim]):
            raise InvalidArgument(
                f"a mask of shape {list(index.shape)} does not fit shape {list(shape)} at dimension {len(parts)}"
            )
        elif index.ndim:
            parts += index.nonzero()
    if len(parts) > len(shape):
        raise InvalidArgument(f"{len(parts)} indices are too many for shape {list(shape)}")
    # Broadcast first: beside an empty index, the others name nothing and so cannot be out of range.
    common = np.broadcast_shapes(*(part.shape for part in parts if part is not None))
    require_room(*common, *(size for size, part in zip_longest(shape, parts) if part is None))
    return tuple(
        slice(None)
        if part is None
        else checked_indices(np.broadcast_to(part, common) if 0 in common else part, size, negative=True)
        for part, size in zip(parts, shape)
    )


def subscript_along(shape: Sequence[int], axis: int, index: Array) -> tuple[Array, ...]:
    """The subscript that takes one coordinate from `index`, and the others from the position in `index`."""
    too_long = any(other != axis and mine > size for other, (mine, size) in enumerate(zip(index.shape, shape)))
    if index.ndim != len(shape) or too_long:
        raise InvalidArgument(f"an index of shape {list(index.shape)} does not fit shape {list(shape)}")
    subscript: list[Array] = list(np.indices(index.shape, np.intp, sparse=True))
    subscript[axis] = checked_indices(index, shape[axis])
    return tuple(subscript)


def kept_axes(indices: Sequence[object], rank: int) -> tuple[list[int], list[int]]:
    """The axes that no index picks from: those that come before the indices' own axes, and those after."""
    picked = [axis for axis, tensor in enumerate(indices) if tensor is not None]
    kept = [axis for axis in range(rank) if axis not in picked]
    split = picked[0] if picked[-1] - picked[0] + 1 == len(picked) else 0
    return kept[:split], kept[split:]


def has_mask(indices: Sequence[Shaped | None]) -> bool:
    return any(tensor and tensor.scalar_type in MASK_TYPES for tensor in indices)


def without_masks(
    checks: Checks, input: Shaped, indices: Sequence[Shaped | None], coordinates: Callable[[Shaped], list[Shaped]]
) -> list[Shaped | None]:
    """With each mask's `coordinates` in its place: an index for each of its axes."""
    parts: list[Shaped | None] = []
    for tensor in indices:
        if tensor and tensor.scalar_type in MASK_TYPES:
            checks.require(tensor.rank > 0)
            checks.same(tensor.shape, input.shape[len(parts) : len(parts) + tensor.rank])
            parts += coordinates(tensor)
        else:
            parts.append(tensor)
    return parts


def mask_coordinates(emit: Emitter, mask: Shaped) -> list[Shaped]:
    found = emit("nonzero", mask)
    return [emit("select_copy.int_out", found, 1, axis) for axis in range(mask.rank)]


def indexed_shape(checks: Checks, input: Shaped, indices: Sequence[Shaped | None]) -> Shape:
    indices = without_masks(
        checks, input, indices, lambda mask: [Shaped(ScalarType.INT64, (nonzero_count(checks, mask),))] * mask.rank
    )
    given = [tensor for tensor in indices if tensor is not None]
    checks.require(bool(given) and len(indices) <= input.rank)
    checks.require(all(tensor.scalar_type in INDEX_TYPES for tensor in given))
    before, after = kept_axes(indices, input.rank)
    picked = checks.broadcast(*(tensor.shape for tensor in given))
    return (*(input.shape[axis] for axis in before), *picked, *(input.shape[axis] for axis in after))


def _index_parts(emit: Emitter, input: Shaped, indices: list[Shaped | None]) -> Shaped | None:
    if not has_mask(indices):
        return None
    indices = without_masks(emit, input, indices, partial(mask_coordinates, emit))
    return emit("index.Tensor_out", input, indices, to=input.scalar_type)


@family.define("aten::index.Tensor_out", shape=indexed_shape, decomposition=_index_parts, moves=True)
def index(input: Array, indices: Sequence[Array | None]) -> Any:
    return input[advanced_subscript(input.shape, indices)]


def _selected_shape(checks: Checks, input: Shaped, dim: int, index: Shaped) -> Shape:
    checks.require(index.rank <= 1 and index.scalar_type in INDEX_TYPES)
    axis = checks.axis(dim, max(input.rank, 1))
    if input.rank:
        return with_size(input.shape, axis, product(index.shape))
    checks.equal(product(index.shape), 1)
    return ()


@family.define("aten::index_select.out", shape=_selected_shape, moves=True)
def index_select(input: Array, dim: int, index: Array) -> Array:
    axis = axis_of(dim, input.ndim)
    source = np.atleast_1d(input)
    require_room(*source.shape[:axis], index.size, *source.shape[axis + 1 :])
    selected = source.take(checked_indices(index.reshape(-1), source.shape[axis]), axis)
    return selected if input.ndim else selected.reshape(())


def _embedding_shape(checks: Checks, weight: Shaped, indices: Shaped) -> Shape:
    checks.require(weight.rank == 2 and indices.scalar_type in INDEX_TYPES)
    return (*indices.shape, weight.shape[1])


@family.define("aten::embedding.out", shape=_embedding_shape, moves=True)
def embedding(
    weight: Array, indices: Array, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Any:
    require_room(indices.size, *weight.shape[1:])
    return weight[checked_indices(indices, len(weight))]


def gathered_shape(checks: Checks, input: Shaped, dim: int, index: Shaped) -> Shape:
    """An index that is always empty may have any rank and type. A tensor of rank 0 counts as one of rank 1."""
    picked = checks.axis(dim, max(input.rank, 1))
    if 0 in index.shape:
        return index.shape
    checks.require(max(index.rank, 1) == max(input.rank, 1) and index.scalar_type in INDEX_TYPES)
    for axis, (wanted, size) in enumerate(zip(index.shape, input.shape)):
        if axis != picked:
            checks.require(at_most(wanted, size), "the index has size {} where the input has only {}", wanted, size)
    return index.shape


@family.define("aten::gather.out", shape=gathered_shape, moves=True)
def gather(input: Array, dim: int, index: Array, sparse_grad: bool) -> Array:
    axis = axis_of(dim, input.ndim)
    if index.size == 0:
        return np.empty(index.shape, input.dtype)
    source = np.atleast_1d(input)
    return source[subscript_along(source.shape, axis, np.atleast_1d(index))].reshape(index.shape)


def _take_parts(emit: Emitter, input: Shaped, index: Shaped) -> Shaped:
    emit.require(index.scalar_type in INDEX_TYPES)
    return emit("index.Tensor_out", emit.reshape(input, [product(input.shape)]), [index], to=input.scalar_type)


@family.define("aten::take.out", decomposition=_take_parts, moves=True)
def take(input: Array, index: Array) -> Any:
    return input.take(checked_indices(index, input.size, negative=True))
