"""Distances between all pairs of rows."""

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.view import View
from pte.graph.handlers import Handlers
from pte.graph.ir import Value
from pte.graph.refusal import require_float32
from pte.kernels.symbolic import product

lowerings = Handlers()


@lowerings.on("_cdist_forward")
def between(builder: Builder, first: Value, second: Value, p: float) -> View:
    return _distances(builder, first, second, p, is_triangle=False)


@lowerings.on("_pdist_forward")
def within(builder: Builder, input: Value, p: float) -> View:
    return _distances(builder, input, input, p, is_triangle=True)


def _distances(builder: Builder, first: Value, second: Value, p: float, is_triangle: bool) -> View:
    require_float32(first, second, builder.output)
    batch = builder.output.shape[:-2]
    left, right = (builder.view(value).expanded((*batch, *value.shape[-2:])) for value in (first, second))
    out = builder.allocate(builder.output.shape)
    builder.emit(
        "distances",
        out=out,
        left=builder.dense(left),
        right=builder.dense(right.permuted([*range(len(batch)), -1, -2])),
        p=p,
        is_triangle=is_triangle,
        batch=product(batch),
        rows=first.shape[-2],
        columns=second.shape[-2],
        depth=first.shape[-1],
    )
    return out
