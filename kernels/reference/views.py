"""Operators that PyTorch has as views, and the scatters that write through such a view."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from pte.core.dtypes import Array, DType, cast, decode, encode, scalar_type_of, storage_dtype
from pte.core.errors import InvalidArgument
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import along, axes_of, axis_of, check_index
from pte.kernels.shapes import Shaped, with_size
from pte.kernels.symbolic import Dim, Shape, at_most, either, equal, less, lower, maximum, minimum, product, upper

family = Family("Shapes and views", moves=True)


def _viewed_shape(checks: Checks, input: Shaped, size: list[Dim]) -> Shape:
    total = product(input.shape)
    if -1 in size:
        known = product(dim for dim in size if dim != -1)
        checks.require(size.count(-1) == 1)
        checks.require(less(0, known), "the size -1 is ambiguous beside an empty dimension")
        size = [total // known if dim == -1 else dim for dim in size]
    checks.equal(total, product(size), "{} elements cannot be viewed as {}")
    return tuple(size)


@family.define(
    "aten::view_copy.out",
    "aten::_unsafe_view.out",
    "executorch_prim::et_view.default",
    shape=_viewed_shape,
    reshapes=True,
)
def view(input: Array, size: Sequence[int]) -> Array:
    # NumPy would take any negative size for -1.
    if any(length < -1 for length in size):
        raise InvalidArgument(f"{list(size)} is not a shape")
    return input.reshape(size)


@family.define("aten::view_copy.dtype_out", depends_on_type=True)
def view_dtype(input: Array, dtype: int, *, out_dtype: DType) -> Array:
    stored = encode(input, scalar_type_of(input.dtype)).copy()
    scalar_type = scalar_type_of(out_dtype)
    return decode(stored.view(storage_dtype(scalar_type)), scalar_type)


def _pairs_shape(checks: Checks, input: Shaped) -> Shape:
    return (*input.shape, 2)


@family.define("aten::view_as_real_copy.out", shape=_pairs_shape)
def view_as_real(input: Array) -> Array:
    return np.stack([input.real, input.imag], axis=-1)


def _complex_shape(checks: Checks, input: Shaped) -> Shape:
    checks.require(input.rank > 0)
    checks.equal(input.shape[-1], 2, "the last dimension has size {}, and must have {}")
    return input.shape[:-1]


@family.define("aten::view_as_complex_copy.out", shape=_complex_shape)
def view_as_complex(input: Array) -> Array:
    if input.shape[-1:] != (2,):
        raise InvalidArgument(f"the last dimension must have size 2, got shape {list(input.shape)}")
    pairs = np.ascontiguousarray(input, np.promote_types(input.dtype, np.float32))
    return pairs.view(np.promote_types(pairs.dtype, np.complex64))[..., 0]


def _permuted_shape(checks: Checks, input: Shaped, dims: list[int]) -> Shape:
    axes = list(range(input.rank))
    checks.require(sorted(dims) == axes or sorted(checks.axis(dim, input.rank) for dim in dims) == axes)
    return tuple(map(input.shape.__getitem__, dims))


@family.define("aten::permute_copy.out", shape=_permuted_shape)
def permute(input: Array, dims: Sequence[int]) -> Array:
    return input.transpose(axes_of(dims, input.ndim))


def _transpose_parts(emit: Emitter, input: Shaped, dim0: int, dim1: int) -> Shaped:
    first, second = (emit.axis(dim, max(input.rank, 1)) for dim in (dim0, dim1))
    return emit("permute_copy", input, [{first: second, second: first}.get(axis, axis) for axis in range(input.rank)])


@family.define("aten::transpose_copy.int_out", decomposition=_transpose_parts)
def transpose(input: Array, dim0: int, dim1: int) -> Array:
    first, second = axis_of(dim0, input.ndim), axis_of(dim1, input.ndim)
    return input if first == second else input.swapaxes(first, second)


def _t_parts(emit: Emitter, input: Shaped) -> Shaped:
    return emit("permute_copy", input, list(reversed(range(input.rank))))


@family.define("aten::t_copy.out", decomposition=_t_parts)
def t(input: Array) -> Array:
    return input.T


def _squeezed_shape(checks: Checks, input: Shaped, dim: list[int] | int) -> Shape:
    axes = {checks.axis(given, max(input.rank, 1)) for given in (dim if isinstance(dim, list) else [dim])}
    return tuple(size for axis, size in enumerate(input.shape) if axis not in axes or size != 1)


@family.define("aten::squeeze_copy.dims_out", "aten::squeeze_copy.dim_out", shape=_squeezed_shape, reshapes=True)
def squeeze(input: Array, dim: int | Sequence[int]) -> Array:
    axes = axes_of([dim] if isinstance(dim, int) else dim, input.ndim)
    return input.squeeze(tuple(axis for axis in axes if input.shape[axis] == 1))


def _squeeze_all_parts(emit: Emitter, input: Shaped) -> Shaped:
    return emit("squeeze_copy.dims_out", input, list(range(input.rank)))


@family.define("aten::squeeze_copy.out", decomposition=_squeeze_all_parts)
def squeeze_all(input: Array) -> Array:
    return input.squeeze()


def _unsqueezed_shape(checks: Checks, input: Shaped, dim: int) -> Shape:
    axis = checks.axis(dim, input.rank + 1)
    return (*input.shape[:axis], 1, *input.shape[axis:])


@family.define("aten::unsqueeze_copy.out", shape=_unsqueezed_shape, reshapes=True)
def unsqueeze(input: Array, dim: int) -> Any:
    return input[along(axis_of(dim, input.ndim + 1), np.newaxis)]


def _expanded_shape(checks: Checks, input: Shaped, size: list[Dim]) -> Shape:
    added = len(size) - input.rank
    checks.require(added >= 0 and -1 not in size[:added])
    shape = tuple(input.shape[axis - added] if dim == -1 else dim for axis, dim in enumerate(size))
    checks.expands(input.shape, shape)
    return shape


@family.define("aten::expand_copy.out", shape=_expanded_shape)
def expand(input: Array, size: Sequence[int], implicit: bool = False) -> Array:
    present = (-1,) * (len(size) - input.ndim) + input.shape
    shape = [old if new == -1 else new for old, new in zip(present, size)]
    if len(size) < input.ndim or any(new < 0 or old not in (-1, 1, new) for old, new in zip(present, shape)):
        raise InvalidArgument(f"shape {list(input.shape)} cannot expand to {list(size)}")
    return np.broadcast_to(input, shape)


def _selected_shape(checks: Checks, input: Shaped, dim: int, index: Dim) -> Shape:
    axis = checks.axis(dim, input.rank)
    size = input.shape[axis]
    in_range = at_most(-size, index) * less(index, size)
    checks.require(in_range, "index {} is out of range for a dimension of size {}", index, size)
    return (*input.shape[:axis], *input.shape[axis + 1 :])


@family.define("aten::select_copy.int_out", shape=_selected_shape)
def select(input: Array, dim: int, index: int) -> Any:
    axis = axis_of(dim, input.ndim)
    check_index(index, input.shape[axis], negative=True)
    return input[along(axis, index)]


def from_start(position: Dim, size: Dim) -> Dim:
    """A position that may count from the end."""
    if lower(position) >= 0:
        return position
    return position + size if upper(position) < 0 else position + size * less(position, 0)


def slice_range(size: Dim, start: Dim | None, end: Dim | None) -> tuple[Dim, Dim]:
    def clamped(position: Dim) -> Dim:
        return minimum(maximum(from_start(position, size), 0), size)

    return 0 if start is None else clamped(start), size if end is None else clamped(end)


def _sliced_shape(checks: Checks, input: Shaped, dim: int, start: Dim | None, end: Dim | None, step: int) -> Shape:
    axis = checks.axis(dim, input.rank)
    checks.require(step > 0)
    first, last = slice_range(input.shape[axis], start, end)
    return with_size(input.shape, axis, (maximum(last - first, 0) - 1) // step + 1)


@family.define("aten::slice_copy.Tensor_out", shape=_sliced_shape)
def slice_along(input: Array, dim: int, start: int | None, end: int | None, step: int = 1) -> Any:
    if step <= 0:
        raise InvalidArgument(f"step must be positive, got {step}")
    return input[along(axis_of(dim, input.ndim), slice(start, end, step))]


def _narrow_parts(emit: Emitter, input: Shaped, dim: int, start: Dim, length: Dim) -> Shaped:
    size = input.shape[emit.axis(dim, input.rank)]
    first = from_start(start, size)
    fits = at_most(0, first) * at_most(0, length) * at_most(first + length, size)
    emit.require(fits, "{} elements from {} do not fit a dimension of size {}", length, start, size)
    return emit("slice_copy.Tensor_out", input, dim, first, first + length)


@family.define("aten::narrow_copy.out", decomposition=_narrow_parts)
def narrow(input: Array, dim: int, start: int, length: int) -> Any:
    size = input.shape[axis_of(dim, input.ndim)]
    first = start + size if start < 0 else start
    if not 0 <= first <= first + length <= size:
        raise InvalidArgument(f"{length} elements from {start} do not fit a dimension of size {size}")
    return slice_along(input, dim, first, first + length, 1)


def _diagonal_shape(checks: Checks, input: Shaped, offset: int, dim1: int, dim2: int) -> Shape:
    axes = checks.axes([dim1, dim2], input.rank)
    length = minimum(input.shape[dim1] - max(-offset, 0), input.shape[dim2] - max(offset, 0))
    return (*(size for axis, size in enumerate(input.shape) if axis not in axes), maximum(length, 0))


@family.define("aten::diagonal_copy.out", shape=_diagonal_shape)
def diagonal(input: Array, offset: int, dim1: int, dim2: int) -> Array:
    matrices = np.moveaxis(input, axes_of([dim1, dim2], input.ndim), (-2, -1))
    corner = matrices[..., max(-offset, 0) :, max(offset, 0) :]
    length = min(corner.shape[-2:])
    # Unlike that of np.diagonal, this view can be written.
    elements: Array = np.einsum("...ii->...i", corner[..., :length, :length])
    return elements


def _unfolded_shape(checks: Checks, input: Shaped, dimension: int, size: Dim, step: int) -> Shape:
    shape = input.shape or (1,)
    axis = checks.axis(dimension, len(shape))
    checks.require(step > 0)
    fits = at_most(0, size) * at_most(size, shape[axis])
    checks.require(fits, "a window of {} does not fit a dimension of size {}", size, shape[axis])
    return (*with_size(shape, axis, (shape[axis] - size) // step + 1)[: input.rank], size)


@family.define("aten::unfold_copy.out", shape=_unfolded_shape)
def unfold(input: Array, dimension: int, size: int, step: int) -> Any:
    axis = axis_of(dimension, input.ndim)
    windows = slice_along(sliding_window_view(np.atleast_1d(input), size, axis), axis, None, None, step)
    return windows if input.ndim else windows[0, ...]


def _strided_shape(
    checks: Checks, input: Shaped, size: list[Dim], stride: list[Dim], storage_offset: Dim | None
) -> Shape:
    checks.require(len(size) == len(stride))
    for number in (storage_offset or 0, *size, *stride):
        checks.require(at_most(0, number), "a size, stride or offset of {} is negative", number)
    last = sum(((length - 1) * step for length, step in zip(size, stride)), storage_offset or 0)
    total = product(input.shape)
    checks.require(either(equal(product(size), 0), less(last, total)), "element {} is not among {}", last, total)
    return tuple(size)


@family.define("aten::as_strided_copy.out", shape=_strided_shape, reads_layout=True)
def strided_view(input: Array, size: Sequence[int], stride: Sequence[int], storage_offset: int | None) -> Array:
    """The strides count through the memory of a dense tensor, and through any other in row-major order."""
    storage = input.transpose(_memory_order(input)).ravel()
    offset = storage_offset or 0
    end = offset + 1 + sum((length - 1) * step for length, step in zip(size, stride)) if math.prod(size) else 0
    if len(size) != len(stride) or min([offset, *size, *stride]) < 0 or end > storage.size:
        raise InvalidArgument(
            f"sizes {list(size)} with strides {list(stride)} and offset {offset} do not fit {storage.size} elements"
        )
    steps = [step * storage.itemsize if end and length > 1 else 0 for length, step in zip(size, stride)]
    return as_strided(storage[offset:], size, steps).view(input.dtype)


def _select_scattered_shape(checks: Checks, input: Shaped, src: Shaped, dim: int, index: Dim) -> Shape:
    checks.same(_selected_shape(checks, input, dim, index), src.shape)
    return input.shape


def _select_scatter_parts(emit: Emitter, input: Shaped, src: Shaped, dim: int, index: Dim) -> Shaped:
    first = from_start(index, input.shape[dim])
    return emit(
        "slice_scatter", input, emit("unsqueeze_copy", src, dim), dim, first, first + 1, 1, to=input.scalar_type
    )


@family.define("aten::select_scatter.out", shape=_select_scattered_shape, decomposition=_select_scatter_parts)
def select_scatter(input: Array, src: Array, dim: int, index: int) -> Array:
    return _write_through(input.copy(), src, lambda result: select(result, dim, index))


def _slice_scattered_shape(
    checks: Checks, input: Shaped, src: Shaped, dim: int, start: Dim | None, end: Dim | None, step: int
) -> Shape:
    checks.same(_sliced_shape(checks, input, dim, start, end, step), src.shape)
    return input.shape


@family.define("aten::slice_scatter.out", shape=_slice_scattered_shape)
def slice_scatter(input: Array, src: Array, dim: int, start: int | None, end: int | None, step: int) -> Array:
    return _write_through(input.copy(), src, lambda result: slice_along(result, dim, start, end, step))


def _diagonal_scattered_shape(checks: Checks, input: Shaped, src: Shaped, offset: int, dim1: int, dim2: int) -> Shape:
    checks.same(_diagonal_shape(checks, input, offset, dim1, dim2), src.shape)
    return input.shape


@family.define("aten::diagonal_scatter.out", shape=_diagonal_scattered_shape)
def diagonal_scatter(input: Array, src: Array, offset: int, dim1: int, dim2: int) -> Array:
    return _write_through(input.copy(), src, lambda result: diagonal(result, offset, dim1, dim2))


@family.define("aten::as_strided_scatter.out", reads_layout=True)
def as_strided_scatter(
    input: Array, src: Array, size: Sequence[int], stride: Sequence[int], storage_offset: int | None
) -> Array:
    order = _memory_order(input)
    dense = input.transpose(order).copy()
    _write_through(dense, src, lambda result: strided_view(result, size, stride, storage_offset))
    return dense.transpose([order.index(axis) for axis in range(input.ndim)])


def _write_through(result: Array, src: Array, view_of: Callable[[Array], Array]) -> Array:
    target = view_of(result)
    if target.shape != src.shape:
        raise InvalidArgument(f"src must have shape {list(target.shape)}, got {list(src.shape)}")
    if target.size:
        target[...] = cast(src, result.dtype)
    return result


def _memory_order(array: Array) -> list[int]:
    order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    return order if array.transpose(order).flags.c_contiguous else list(range(array.ndim))
