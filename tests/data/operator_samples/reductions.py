"""Sample calls of the reductions."""

import torch

from tests.data.sampling import FLOATS, INF, NAN, call, tensor, values


def samples():
    cube, scalar, empty = tensor(2, 3, 4), tensor(), tensor(2, 0)
    ties = values([[1.0, 3.0, 3.0, 1.0], [2.0, NAN, INF, NAN]])
    for name in ("sum.IntList_out", "mean.out", "amax.out", "amin.out", "any.dims_out", "all.dims_out"):
        for arguments in (
            (cube, [-1]),
            (cube, [2, 0], True),
            (cube, []),
            (scalar, [0], True),
            (empty, [0]),
            (ties, [1]),
        ):
            yield call(f"aten::{name}", *arguments)
    for name in ("prod.int_out", "max.dim_max", "min.dim_min", "argmax.out", "argmin.out", "any.out", "all.out"):
        for arguments in ((cube, 1), (cube, -1, True), (scalar, -1, True), (empty, 0), (ties, 1)):
            yield call(f"aten::{name}", *arguments)
    for name in ("sum.out", "prod.out", "max.unary_out", "min.unary_out", "any.all_out", "all.all_out"):
        for dtype in (torch.bool, torch.uint8, torch.int8, *FLOATS):
            yield call(f"aten::{name}", tensor(2, 3, dtype=dtype))
    for name in ("sum.out", "prod.out", "mean.dtype_out", "any.all_out", "all.all_out"):
        yield call(f"aten::{name}", empty)
        yield call(f"aten::{name}", tensor(3, dtype=torch.complex64))
    for dtype in (None, torch.int8, torch.bool):
        yield call("aten::sum.IntList_out", values([100, 100, 56], torch.int8), None, dtype=dtype)
    yield call("aten::sum.IntList_out", values([0.9, 0.9, -1.9]), [0], dtype=torch.int32)
    yield call("aten::sum.IntList_out", torch.ones(3000, 2, dtype=torch.float16), [0])
    yield call("aten::mean.out", tensor(2, 3, dtype=torch.int32), [1], dtype=torch.float64)
    yield call("aten::argmax.out", cube, None, True)
    yield call("aten::argmin.out", cube)
    yield call("aten::any.dims_out", cube > 3, None, True)
    for correction in (None, 0, 1.5):
        yield call("aten::var.correction_out", cube, [0, 2], correction=correction)
        yield call("aten::var_mean.correction_out", cube + 1000, None, correction=correction, keepdim=True)
    yield call("aten::var.correction_out", cube, [0], correction=5)
    yield call("aten::var.correction_out", tensor(5, dtype=torch.complex64))
    yield call("aten::var.correction_out", scalar)
    for dtype in (torch.bool, torch.int8, torch.float32):
        yield call("aten::hash_tensor.out", tensor(2, 3, dtype=dtype), [1], keepdim=True)
    yield call("aten::hash_tensor.out", cube)
    for unbiased in (False, True):
        yield call("aten::var.out", cube, [1], unbiased)
    yield call("aten::any.out", cube > 3, 1)
    yield call("aten::any.dims_out", cube > 3, [0, -1])
