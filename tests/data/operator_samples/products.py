"""Sample calls of the matrix products."""

import torch

from tests.data.sampling import FLOATS, NAN, call, tensor, values


def samples():
    for dtype in (torch.uint8, torch.int64, torch.complex64, *FLOATS):
        left, right = tensor(2, 3, 4, dtype=dtype, high=30), tensor(2, 4, 2, dtype=dtype, high=30)
        yield call("aten::mm.out", left[0], right[0])
        yield call("aten::bmm.out", left, right)
        yield call("aten::addmm.out", tensor(2, dtype=dtype), left[0], right[0], beta=2, alpha=3)
        yield call("aten::addbmm.out", tensor(3, 1, dtype=dtype), left, right, beta=2, alpha=3)
    yield call("aten::mm.out", tensor(2, 0), tensor(0, 3))
    yield call("aten::addmm.out", values(NAN), tensor(2, 3), tensor(3, 2), beta=0, alpha=0.5)
    yield call("aten::addmm.out", tensor(2, 2), tensor(2, 0), tensor(0, 2), beta=0.5)
    yield call("aten::addbmm.out", tensor(2, 2), tensor(0, 2, 3), tensor(0, 3, 2), beta=0.5)
    yield call("aten::addmv.out", tensor(1), tensor(2, 3), tensor(3), beta=0.5, alpha=-2)
    yield call("aten::baddbmm.out", tensor(2, 1, 2), tensor(2, 3, 4), tensor(2, 4, 2), alpha=0.5)
    yield call("aten::_int_mm.out", *(tensor(4, 4, dtype=torch.int8, low=-128, high=127) for _ in range(2)))
    yield call("aten::linear.out", tensor(2, 2, 3), tensor(4, 3), tensor(4))
    yield call("aten::linear.out", tensor(3), tensor(4, 3), None)
    yield call("aten::_trilinear.out", tensor(2, 3), tensor(4, 3, 5), tensor(2, 5), [1, 3], [0], [1, 2], [2, 3])
    yield call("aten::matmul.out", tensor(2, 1, 3, 4), tensor(5, 4, 2))
    yield call("aten::matmul.out", tensor(2, 3, dtype=torch.float16), tensor(3, 2, dtype=torch.float16))
    for left, right in (((3,), (3,)), ((3,), (2, 3, 4)), ((2, 4, 3), (3,))):
        yield call("aten::matmul.out", tensor(*left), tensor(*right))
