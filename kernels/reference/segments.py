"""Reductions over runs of rows, embedding bags among them, and the renormalizing of embeddings."""

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.core.scalar_type import ScalarType
from pte.kernels.allowance import paced, require_room
from pte.kernels.checks import Checks
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Family
from pte.kernels.reference.dims import axis_of, checked_indices
from pte.kernels.reference.distances import norm
from pte.kernels.reference.promotion import widen
from pte.kernels.shapes import INDEX_TYPES, Shaped, are_floats, require_shape
from pte.kernels.symbolic import Shape, less, product

family = Family("Segments and embedding bags")

BAG_MODES = {0: "sum", 1: "mean", 2: "max"}
_REDUCERS: dict[str, tuple[np.ufunc, float]] = {
    "sum": (np.add, 0),
    "mean": (np.add, 0),
    "prod": (np.multiply, 1),
    "max": (np.maximum, -np.inf),
    "min": (np.minimum, np.inf),
}


def _checked_offsets(offsets: Array, count: int) -> Array:
    if (np.diff(offsets, prepend=0, append=count) < 0).any():
        raise InvalidArgument(f"offsets must not decrease, and must be from 0 to {count}")
    return offsets.astype(np.intp)


def _reduce_runs(rows: Array, edges: Array, reduce: str, initial: float | None, empty: float | None) -> Array:
    """The reduction of `rows[edges[i] : edges[i + 1]]` for each i. `empty` is the result where that has no rows."""
    if reduce not in _REDUCERS:
        raise InvalidArgument(f"reduce must be one of {', '.join(_REDUCERS)}, got {reduce!r}")
    combine, identity = _REDUCERS[reduce]
    lengths = np.diff(edges)
    filled = lengths > 0
    require_room(len(lengths), *rows.shape[1:])
    result = np.full((len(lengths), *rows.shape[1:]), identity if initial is None else initial, rows.dtype)
    result[filled] = combine(result[filled], combine.reduceat(rows[: edges[-1]], edges[:-1][filled]))
    if reduce == "mean":
        result[filled] /= lengths[filled].reshape(-1, *[1] * (rows.ndim - 1))
    if empty is not None:
        result[~filled] = empty
    return result


@family.define("aten::segment_reduce.out")
def segment_reduce(
    data: Array,
    reduce: str,
    lengths: Array | None,
    indices: Array | None,
    offsets: Array | None,
    axis: int,
    unsafe: bool,
    initial: float | None,
) -> Array:
    axis, values = axis_of(axis, data.ndim), widen(data)
    if offsets is None:
        if lengths is None:
            raise InvalidArgument("segments need lengths or offsets")
        offsets = np.insert(lengths.cumsum(-1), 0, 0, -1)
    edges = _checked_offsets(offsets, data.shape[axis])
    empty = np.nan if reduce == "mean" and initial is None else None
    require_room(*data.shape[:axis], edges.shape[-1], *data.shape[axis + 1 :])
    result = np.empty((*data.shape[:axis], edges.shape[-1] - 1, *data.shape[axis + 1 :]), values.dtype)
    for outer in paced(np.ndindex(data.shape[:axis])):
        result[outer] = _reduce_runs(values[outer], edges[outer], reduce, initial, empty)
    return result


def _bag_shapes(
    checks: Checks,
    weight: Shaped,
    indices: Shaped,
    offsets: Shaped,
    *,
    mode: int,
    per_sample_weights: Shaped | None,
    include_last_offset: bool,
) -> list[Shape | None]:
    checks.require(weight.rank == 2 and indices.rank == offsets.rank == 1 and mode in BAG_MODES)
    checks.require(indices.scalar_type in INDEX_TYPES and offsets.scalar_type in INDEX_TYPES)
    checks.require(are_floats(weight, per_sample_weights))
    require_shape(checks, indices.shape, per_sample_weights)
    if include_last_offset:
        checks.require(less(0, offsets.shape[0]), "offsets must include the last")
    return [(offsets.shape[0] - int(include_last_offset), weight.shape[1]), None, None, None]


@family.define(
    "aten::_embedding_bag.out", "aten::_embedding_bag_forward_only.out", shape=_bag_shapes, results=(None,) * 4
)
def embedding_bag(
    weight: Array,
    indices: Array,
    offsets: Array,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Array | None,
    include_last_offset: bool,
    padding_idx: int,
) -> tuple[Array, None, None, None]:
    """The other three outs serve only the gradient."""
    if mode not in BAG_MODES:
        raise InvalidArgument(f"mode must be 0 (sum), 1 (mean) or 2 (max), got {mode}")
    chosen = checked_indices(indices, len(weight)).reshape(-1)
    edges = _checked_offsets(offsets, len(chosen))
    if not include_last_offset:
        edges = np.append(edges, len(chosen))
    kept = np.flatnonzero(chosen != padding_idx)
    require_room(len(kept), *weight.shape[1:])
    rows = widen(weight[chosen[kept]])
    if per_sample_weights is not None:
        rows *= per_sample_weights.reshape(len(chosen), 1)[kept]
    return _reduce_runs(rows, np.searchsorted(kept, edges), BAG_MODES[mode], None, 0), None, None, None


def _renorm_parts(emit: Emitter, input: Shaped, indices: Shaped, max_norm: float, norm_type: float) -> Shaped:
    emit.require(input.rank == 2 and are_floats(input) and indices.scalar_type in INDEX_TYPES)
    chosen = [emit.reshape(indices, [product(indices.shape)])]
    rows = emit.floats(emit("index.Tensor_out", input, chosen))
    norms = emit.floats(emit.cast(emit("linalg_vector_norm", rows, norm_type, [1], True), input.scalar_type))
    shrunk = emit("div", emit("mul", rows, max_norm), emit("add", norms, 1e-7))
    is_long = emit("gt.Scalar_out", norms, max_norm, to=ScalarType.BOOL)
    return emit("index_put", input, chosen, emit("where.self_out", is_long, shrunk, rows), False)


@family.define("aten::embedding_renorm.out", decomposition=_renorm_parts)
def embedding_renorm(input: Array, indices: Array, max_norm: float, norm_type: float) -> Array:
    chosen = checked_indices(indices, len(input), negative=True).reshape(-1)
    require_room(len(chosen), *input.shape[1:])
    norms = widen(norm(input[chosen], norm_type, 1, keepdim=True), input.dtype).astype(np.float64)
    result = widen(input).copy()
    result[chosen] *= np.where(norms > max_norm, max_norm / (norms + 1e-7), 1)
    return result
