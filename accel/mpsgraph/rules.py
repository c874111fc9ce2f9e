"""What each operation accepts, and the type of its result. MPSGraph aborts the process on anything else.

A rule's parameters are the operation's. It returns None where only the framework knows the result's shape.
"""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from pte.accel.mpsgraph import enums
from pte.accel.mpsgraph.arguments import Shape, Type, filled_by, require, valid
from pte.accel.mpsgraph.descriptors import CreateSparseDescriptor, FftDescriptor
from pte.accel.mpsgraph.enums import COMPLEXES, FLOATS, INTEGERS, DataType, PaddingMode, ScatterMode

INDICES = (DataType.INT32, DataType.INT64)
_REALS = (*FLOATS, *INTEGERS)
_BYTES = (DataType.INT8, DataType.UINT8)
# The kernels that reduce, scan and sort reach only a tensor's last axes.
_KERNEL_AXES = 4


def common(*tensors: Type | None, among: Sequence[DataType] = tuple(DataType)) -> DataType:
    """The one data type that they all have: MPSGraph promotes nothing."""
    first, *others = filter(None, tensors)
    for other in others:
        require(other.data_type is first.data_type, f"{first} and {other} differ in data type; cast one")
    require(first.data_type in among, f"it takes {' or '.join(kind.name for kind in among)}, got {first}")
    return first.data_type


def _joint(*shapes: Shape) -> Shape:
    columns = [set(sizes) - {1} for sizes in zip_longest(*map(reversed, shapes), fillvalue=1)]
    require(all(len(sizes) < 2 for sizes in columns), f"{' and '.join(str(list(s)) for s in shapes)} do not broadcast")
    return tuple(max(sizes, default=1) for sizes in reversed(columns))


def _axis(axis: int, tensor: Type) -> int:
    require(-tensor.rank <= axis < tensor.rank, f"{tensor} has no axis {axis}")
    return axis % tensor.rank


def _axes(axes: Shape, tensor: Type) -> set[int]:
    found = {_axis(axis, tensor) for axis in axes}
    require(axes and len(found) == len(axes), f"axes must be distinct, and at least one; got {list(axes)}")
    return found


def _kernel_axes(axes: Shape, tensor: Type) -> set[int]:
    found = _axes(axes, tensor)
    require(min(found) >= tensor.rank - _KERNEL_AXES, f"it works only on the last {_KERNEL_AXES} axes of {tensor}")
    return found


def _with(shape: Shape, axis: int, *sizes: int) -> Shape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def _equal(got: Shape, wanted: Shape, name: str) -> None:
    require(got == wanted, f"{name} must have the shape {list(wanted)}, got {list(got)}")


def placeholder(shape: Shape | None, data_type: DataType) -> Type | None:
    valid(Type(tuple(1 if size == -1 else size for size in shape or ()), data_type))
    return None if shape is None or -1 in shape else Type(shape, data_type)


def constant(data: bytes, shape: Shape, data_type: DataType) -> Type:
    array: Any = data
    return filled_by(array, Type(shape, data_type))


def scalar(scalar: float, data_type: DataType) -> None:
    """The headers do not say whether it has one axis or none."""


def filled(scalar: float, shape: Shape, data_type: DataType) -> Type:
    return Type(shape, data_type)


def variable(data: bytes, shape: Shape, data_type: DataType) -> Type:
    return Type(constant(data, shape, data_type).shape, data_type, is_variable=True)


def read_variable(variable: Type) -> Type:
    require(variable.is_variable, f"{variable} is not a variable")
    return same(variable)


def assign_variable(variable: Type, value: Type) -> Type:
    require(read_variable(variable) == same(value), f"a variable of {variable} cannot be given {value}")
    return same(value)


def same(tensor: Type) -> Type:
    return Type(tensor.shape, tensor.data_type)


def of_reals(tensor: Type) -> Type:
    return Type(tensor.shape, common(tensor, among=_REALS))


def of_floats(tensor: Type) -> Type:
    return Type(tensor.shape, common(tensor, among=FLOATS))


def cast(tensor: Type, data_type: DataType) -> Type:
    return Type(tensor.shape, data_type)


def arithmetic(primary: Type, secondary: Type) -> Type:
    return Type(_joint(primary.shape, secondary.shape), common(primary, secondary, among=(*_REALS, *COMPLEXES)))


def extreme(primary: Type, secondary: Type) -> Type:
    return of_floats(arithmetic(primary, secondary))


def comparison(primary: Type, secondary: Type) -> Type:
    common(primary, secondary, among=(*_REALS, DataType.BOOL))
    return Type(_joint(primary.shape, secondary.shape), DataType.BOOL)


def logic(primary: Type, secondary: Type) -> Type:
    return Type(_joint(primary.shape, secondary.shape), common(primary, secondary, among=[DataType.BOOL]))


def negation(tensor: Type) -> Type:
    return logic(tensor, tensor)


def select(predicate: Type, if_true: Type, if_false: Type) -> Type:
    return Type(_joint(negation(predicate).shape, if_true.shape, if_false.shape), common(if_true, if_false))


def product(primary: Type, secondary: Type) -> Type:
    fits = min(primary.rank, secondary.rank) >= 2 and primary.shape[-1] == secondary.shape[-2]
    require(fits, f"{primary} cannot multiply {secondary}")
    batch = _joint(primary.shape[:-2], secondary.shape[:-2])
    return Type((*batch, primary.shape[-2], secondary.shape[-1]), common(primary, secondary, among=FLOATS))


def inverse(tensor: Type) -> Type:
    require(tensor.rank >= 2 and tensor.shape[-1] == tensor.shape[-2], f"{tensor} is not square")
    return Type(tensor.shape, common(tensor, among=[DataType.FLOAT32]))


def band_part(tensor: Type, num_lower: int, num_upper: int) -> Type:
    require(tensor.rank >= 2, f"{tensor} is not a matrix")
    return same(tensor)


def reduction(tensor: Type, axes: Shape) -> Type:
    reduced = _kernel_axes(axes, of_reals(tensor))
    return Type(tuple(1 if axis in reduced else size for axis, size in enumerate(tensor.shape)), tensor.data_type)


def float_reduction(tensor: Type, axes: Shape) -> Type:
    return reduction(of_floats(tensor), axes)


def softmax(tensor: Type, axis: int) -> Type:
    _kernel_axes((axis,), tensor)
    return of_floats(tensor)


def cumulative_sum(tensor: Type, axis: int, exclusive: bool = False, reverse: bool = False) -> Type:
    return sort(tensor, axis)


def sort(tensor: Type, axis: int, descending: bool = False) -> Type:
    _kernel_axes((axis,), tensor)
    return of_reals(tensor)


def arg_sort(tensor: Type, axis: int, descending: bool = False) -> Type:
    return Type(sort(tensor, axis).shape, DataType.INT32)


def normalize(tensor: Type, mean: Type, variance: Type, gamma: Type | None, beta: Type | None, epsilon: float) -> Type:
    operands = [*filter(None, (tensor, mean, variance, gamma, beta))]
    return Type(_joint(*(operand.shape for operand in operands)), common(*operands, among=FLOATS))


def reshape(tensor: Type, shape: Shape) -> Type:
    count, known = math.prod(tensor.shape), math.prod(size for size in shape if size != -1)
    sizes = tuple(count // known if size == -1 and known else size for size in shape)
    require(shape.count(-1) < 2 and math.prod(sizes) == count, f"{tensor} cannot be viewed as {list(shape)}")
    return Type(sizes, tensor.data_type)


def transpose(tensor: Type, permutation: Shape) -> Type:
    require(sorted(permutation) == [*range(tensor.rank)], f"{list(permutation)} does not order the axes of {tensor}")
    return Type(tuple(tensor.shape[axis] for axis in permutation), tensor.data_type)


def slice_along(tensor: Type, dimension: int, start: int, length: int) -> Type:
    size = tensor.shape[_axis(dimension, tensor)]
    fits = -size <= start < size and 0 < length <= size - start % size
    require(fits, f"a dimension of size {size} has no {length} elements from {start}")
    return Type(_with(tensor.shape, _axis(dimension, tensor), length), tensor.data_type)


def strided_slice(tensor: Type, starts: Shape, ends: Shape, strides: Shape) -> Type:
    require(len(starts) == len(ends) == len(strides) == tensor.rank, f"each axis of {tensor} needs a range")
    for size, start, end, stride in zip(tensor.shape, starts, ends, strides):
        require(0 <= start < end <= size and stride > 0, f"a dimension of size {size} has no {start}:{end}:{stride}")
    return Type(tuple(len(range(*bounds)) for bounds in zip(starts, ends, strides)), tensor.data_type)


def broadcast(tensor: Type, shape: Shape) -> Type:
    require(_joint(tensor.shape, shape) == shape, f"{tensor} does not broadcast to {list(shape)}")
    return Type(shape, tensor.data_type)


def concatenate(tensors: tuple[Type, ...], dimension: int) -> Type:
    require(tensors, "there is nothing to concatenate")
    first, axis = tensors[0], _axis(dimension, tensors[0])
    for other in tensors:
        fits = other.rank == first.rank and _with(other.shape, axis) == _with(first.shape, axis)
        require(fits, f"{first} and {other} cannot be joined along axis {axis}")
    return Type(_with(first.shape, axis, sum(tensor.shape[axis] for tensor in tensors)), common(*tensors))


def tile(tensor: Type, multiplier: Shape) -> Type:
    require(len(multiplier) == tensor.rank, f"each axis of {tensor} needs a multiplier")
    return Type(tuple(size * count for size, count in zip(tensor.shape, multiplier)), tensor.data_type)


def reverse(tensor: Type, axes: Shape) -> Type:
    _axes(axes, tensor)
    return same(tensor)


def pad(tensor: Type, mode: PaddingMode, left: Shape, right: Shape, constant_value: float = 0.0) -> Type:
    require(len(left) == len(right) == tensor.rank, f"each axis of {tensor} needs its padding")
    require(mode <= PaddingMode.ZERO, f"it cannot pad in the mode {mode.name}")
    for size, *amounts in zip(tensor.shape, left, right):
        most = {PaddingMode.REFLECT: size - 1, PaddingMode.SYMMETRIC: size}.get(mode, math.inf)
        require(min(amounts) >= 0 and max(amounts) <= most, f"a dimension of size {size} cannot be padded by {amounts}")
    return Type(tuple(map(sum, zip(tensor.shape, left, right))), tensor.data_type)


def gather(updates: Type, indices: Type, axis: int, batch_dimensions: int = 0) -> Type:
    common(indices, among=INDICES)
    axis, batch = _axis(axis, updates), batch_dimensions
    require(0 <= batch <= min(axis, indices.rank), f"there cannot be {batch} batch dimensions")
    _equal(indices.shape[:batch], updates.shape[:batch], "the batch of indices")
    return Type(_with(updates.shape, axis, *indices.shape[batch:]), updates.data_type)


def scatter_nd(updates: Type, indices: Type, shape: Shape, batch_dimensions: int, mode: ScatterMode) -> Type:
    common(indices, among=INDICES)
    batch = batch_dimensions
    fits = 0 <= batch < indices.rank and batch + indices.shape[-1] <= len(shape)
    require(fits, f"{indices} with {batch} batch dimensions cannot index {list(shape)}")
    _equal(indices.shape[:batch], shape[:batch], "the batch of indices")
    _equal(updates.shape, (*indices.shape[:-1], *shape[batch + indices.shape[-1] :]), "updates")
    return Type(shape, updates.data_type)


def scatter(updates: Type, indices: Type, shape: Shape, axis: int, mode: ScatterMode) -> Type:
    common(indices, among=INDICES)
    result = Type(shape, updates.data_type)
    require(indices.rank == 1, f"indices must have one axis, got {indices}")
    _equal(updates.shape, _with(shape, _axis(axis, result), *indices.shape), "updates")
    return result


def scatter_along_axis(axis: int, updates: Type, indices: Type, shape: Shape, mode: ScatterMode) -> Type:
    _equal(indices.shape, updates.shape, "indices")
    return scatter(updates, Type((indices.shape[_axis(axis, indices)],), indices.data_type), shape, axis, mode)


def one_hot(indices: Type, depth: int, data_type: DataType) -> Type:
    common(indices, among=INTEGERS)
    return Type((*indices.shape, depth), data_type)


def non_zero_indices(tensor: Type) -> None:
    require(tensor.rank, f"{tensor} has no axes")


def top_k_gradient(gradient: Type, source: Type, k: int) -> Type:
    require(source.rank and 0 < k <= source.shape[-1], f"{source} has no top {k}")
    _equal(gradient.shape, (*source.shape[:-1], k), "gradient")
    return Type(source.shape, common(gradient, source, among=FLOATS))


def gradient_descent(learning_rate: Type, values: Type, gradient: Type) -> Type:
    _equal(gradient.shape, broadcast(learning_rate, values.shape).shape, "gradient")
    return Type(values.shape, common(learning_rate, values, gradient, among=FLOATS))


def cross_entropy(source: Type, labels: Type, axis: int, reduction_type: enums.LossReductionType) -> None:
    _equal(labels.shape, softmax(source, axis).shape, "labels")
    common(source, labels)


def fourier_transform(tensor: Type, axes: Shape, descriptor: FftDescriptor) -> Type:
    _kernel_axes(axes, tensor)
    kinds = (*FLOATS, *COMPLEXES)
    return Type(tensor.shape, COMPLEXES[kinds.index(common(tensor, among=kinds)) % 2])


def quantize(tensor: Type, scale: float, zero_point: float, data_type: DataType) -> Type:
    require(data_type in _BYTES, f"it gives INT8 or UINT8, not {data_type.name}")
    return Type(of_floats(tensor).shape, data_type)


def dequantize(tensor: Type, scale: float, zero_point: float, data_type: DataType) -> Type:
    common(tensor, among=_BYTES)
    return of_floats(Type(tensor.shape, data_type))


def suppression(
    boxes: Type,
    scores: Type,
    iou_threshold: float,
    score_threshold: float,
    per_class_suppression: bool,
    coordinate_mode: enums.NonMaximumSuppressionCoordinateMode,
) -> None:
    common(boxes, scores, among=[DataType.FLOAT32])
    require(scores.rank == 3, f"scores must be [batch, boxes, classes], got {scores}")
    _equal(boxes.shape, (*scores.shape[:2], 4), "boxes")
    require(0 <= iou_threshold <= 1, f"iou_threshold must be from 0 to 1, got {iou_threshold}")


def sparse(descriptor: CreateSparseDescriptor, tensors: tuple[Type, ...], shape: Shape) -> Type:
    require(
        len(tensors) == 3 and len(shape) == 2, "a sparse tensor is a matrix, made of values and two lists of indices"
    )
    values, first, second = tensors
    result = Type(shape, descriptor.data_type)
    common(values, result)
    common(first, second, among=INDICES)
    count = math.prod(values.shape)
    # Coordinates come in pairs; the compressed forms list where each column or row starts, and where the last ends.
    lengths = count, count, (count, shape[1] + 1, shape[0] + 1)[descriptor.sparse_storage_type]
    for tensor, length, name in zip(tensors, lengths, ("the values", "the first indices", "the second indices")):
        _equal(tensor.shape, (length,), name)
    return result
