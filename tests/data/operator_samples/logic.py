"""Sample calls of comparisons, logical and bitwise operators."""

import torch

from tests.data.sampling import INF, NAN, call, tensor, values

EDGES = values([0.0, -0.0, 0.1, -1.0, INF, NAN])
MASK = values([True, False, True])


def samples():
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        yield call(f"aten::{name}.Tensor_out", EDGES[:, None], EDGES)
        yield call(f"aten::{name}.Tensor_out", values([200, 3], torch.uint8), values([-56, 3], torch.int8))
        yield call(f"aten::{name}.Tensor_out", values([2**24 + 1]), values([2.0**24]))
        yield call(f"aten::{name}.Scalar_out", values([1, 2, 3]), 2.5)
        for dtype in (torch.float16, torch.bfloat16, torch.float32):
            yield call(f"aten::{name}.Scalar_out", EDGES.to(dtype), 0.1)
    for name in ("and", "or", "xor"):
        yield call(f"aten::logical_{name}.out", EDGES, values([[0], [2]]))
        yield call(f"aten::bitwise_{name}.Tensor_out", MASK[:, None], MASK)
        yield call(f"aten::bitwise_{name}.Tensor_out", tensor(5, dtype=torch.int8), tensor(5, dtype=torch.uint8))
        yield call(f"aten::bitwise_{name}.Scalar_out", tensor(5, dtype=torch.uint8), -2)
        yield call(f"aten::bitwise_{name}.Scalar_Tensor_out", 6, MASK)
    for side in ("left", "right"):
        for dtype in (torch.int8, torch.int64):
            numbers, shifts = values([[-100], [5]], dtype), values([0, 3, 7, 8, 63, 64, -1], dtype)
            yield call(f"aten::bitwise_{side}_shift.Tensor_out", numbers, shifts)
            yield call(f"aten::bitwise_{side}_shift.Tensor_Scalar_out", numbers, 2)
            yield call(f"aten::bitwise_{side}_shift.Scalar_Tensor_out", 100, shifts)
            yield call(f"aten::__{side[0]}shift__.Tensor_out", numbers, shifts)
            yield call(f"aten::__{side[0]}shift__.Scalar_out", numbers, 2)
    for input in (MASK, values([0, 5], torch.uint8), values(-3)):
        yield call("aten::bitwise_not.out", input)
    for name in ("logical_not", "isnan", "isinf"):
        for input in (EDGES, MASK, values([0, 1j, complex(0, INF), complex(NAN, 0)])):
            yield call(f"aten::{name}.out", input)
    yield call("aten::where.self_out", MASK, tensor(2, 3), tensor(2, 1, dtype=torch.int64))
    yield call("aten::where.self_out", MASK, tensor(3, dtype=torch.bfloat16), values(0.1, torch.float64))
    yield call("aten::masked_fill.Scalar_out", tensor(2, 3), MASK, -INF)
    yield call("aten::masked_fill.Scalar_out", values([1, 2**53 + 1, 3]), MASK, 2.7)
    yield call("aten::masked_fill.Tensor_out", tensor(3), MASK, values(7))
    for name in ("and", "or", "xor"):
        yield call(f"aten::logical_{name}.out", MASK[:, None], MASK)
