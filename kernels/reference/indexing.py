"""Reading the elements that indices or masks name, and finding indices."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.kernels.allowance import require_broadcast, require_room
from pte.kernels.checks import Checks
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axis_of, checked_indices
from pte.kernels.reference.promotion import Operand, promote
from pte.kernels.shapes import INDEX_TYPES, Shaped, with_size
from pte.kernels.symbolic import Shape, at_most, product

family = Family("Indexing and searching")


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


def indexed_shape(checks: Checks, input: Shaped, indices: Sequence[Shaped | None]) -> Shape:
    given = [tensor for tensor in indices if tensor is not None]
    checks.require(bool(given) and len(indices) <= input.rank)
    checks.require(all(tensor.scalar_type in INDEX_TYPES for tensor in given))
    before, after = kept_axes(indices, input.rank)
    picked = checks.broadcast(*(tensor.shape for tensor in given))
    return (*(input.shape[axis] for axis in before), *picked, *(input.shape[axis] for axis in after))


@family.define("aten::index.Tensor_out", shape=indexed_shape)
def index(input: Array, indices: Sequence[Array | None]) -> Any:
    return input[advanced_subscript(input.shape, indices)]


def _selected_shape(checks: Checks, input: Shaped, dim: int, index: Shaped) -> Shape:
    checks.require(index.rank <= 1 and index.scalar_type in INDEX_TYPES)
    return with_size(input.shape, checks.axis(dim, input.rank), product(index.shape))


@family.define("aten::index_select.out", shape=_selected_shape)
def index_select(input: Array, dim: int, index: Array) -> Array:
    axis = axis_of(dim, input.ndim)
    source = np.atleast_1d(input)
    require_room(*source.shape[:axis], index.size, *source.shape[axis + 1 :])
    selected = source.take(checked_indices(index.reshape(-1), source.shape[axis]), axis)
    return selected if input.ndim else selected.reshape(())


def _embedding_shape(checks: Checks, weight: Shaped, indices: Shaped) -> Shape:
    checks.require(weight.rank == 2 and indices.scalar_type in INDEX_TYPES)
    return (*indices.shape, weight.shape[1])


@family.define("aten::embedding.out", shape=_embedding_shape)
def embedding(
    weight: Array, indices: Array, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Any:
    require_room(indices.size, *weight.shape[1:])
    return weight[checked_indices(indices, len(weight))]


def gathered_shape(checks: Checks, input: Shaped, dim: int, index: Shaped) -> Shape:
    checks.require(index.rank == input.rank and index.scalar_type in INDEX_TYPES)
    picked = checks.axis(dim, input.rank)
    for axis, (wanted, size) in enumerate(zip(index.shape, input.shape)):
        if axis != picked:
            checks.require(at_most(wanted, size), "the index has size {} where the input has only {}", wanted, size)
    return index.shape


@family.define("aten::gather.out", shape=gathered_shape)
def gather(input: Array, dim: int, index: Array, sparse_grad: bool) -> Array:
    axis = axis_of(dim, input.ndim)
    if index.size == 0:
        return np.empty(index.shape, input.dtype)
    source = np.atleast_1d(input)
    return source[subscript_along(source.shape, axis, np.atleast_1d(index))].reshape(index.shape)


@family.define("aten::take.out")
def take(input: Array, index: Array) -> Any:
    return input.take(checked_indices(index, input.size, negative=True))


@family.define("aten::masked_select.out")
def masked_select(input: Array, mask: Array) -> Any:
    require_broadcast(input, mask)
    input, mask = np.broadcast_arrays(input, mask.astype(np.bool_, copy=False))
    return input[mask]


@family.define("aten::nonzero.out")
def nonzero(input: Array) -> Array:
    return np.argwhere(input)


@family.define("aten::nonzero_static.out")
def nonzero_static(input: Array, size: int, fill_value: int) -> Array:
    require_room(size, input.ndim)
    result = np.full((size, input.ndim), fill_value, np.int64)
    found = nonzero(input)[:size]
    result[: len(found)] = found
    return result


@family.define("aten::searchsorted.Tensor_out", "aten::searchsorted.Scalar_out")
def searchsorted(
    sorted_sequence: Array, input: Operand, out_int32: bool, right: bool, side: str | None, sorter: Array | None
) -> Array:
    sequences, wanted = promote(sorted_sequence, input)
    length = sequences.shape[-1]
    if sequences.ndim > 1 and sequences.shape[:-1] != wanted.shape[:-1]:
        raise InvalidArgument(f"values of shape {list(wanted.shape)} do not fit sequences of {list(sequences.shape)}")
    if sorter is not None:
        require_broadcast(sequences, sorter)
        sequences = np.take_along_axis(sequences, checked_indices(sorter, length), -1)
    goes_left = np.greater if right or side == "right" else np.greater_equal
    # Every row is bisected at once, with PyTorch's probes, so that NaN and unsorted rows end where they do there.
    values = wanted if sequences.ndim > 1 else wanted.reshape(-1)
    low, high = np.zeros(values.shape, np.intp), np.full(values.shape, length, np.intp)
    for _ in range(length.bit_length()):
        middle = (low + high) // 2
        is_left = goes_left(np.take_along_axis(sequences, np.minimum(middle, length - 1), -1), values) | (low == high)
        low, high = np.where(is_left, low, middle + 1), np.where(is_left, middle, high)
    return low.reshape(wanted.shape)


@family.define("aten::bucketize.Tensor_out", "aten::bucketize.Scalar_out")
def bucketize(input: Operand, boundaries: Array, out_int32: bool, right: bool) -> Array:
    return searchsorted(boundaries, input, out_int32, right, None, None)
