"""Sample calls of norms and distances."""

import torch

from tests.data.sampling import INF, call, tensor, values


def samples():
    left, right = tensor(2, 1, 3, 4).round(), tensor(2, 2, 4).round()
    for p in (0.0, 0.5, 1.0, 2.0, 3.0, INF):
        yield call("aten::_cdist_forward.out", left, right, p, None)
        yield call("aten::_pdist_forward.out", left.reshape(6, 4), p)
    for p in (0, 1, 2, -1.5, INF, -INF):
        yield call("aten::dist.out", tensor(2, 3), tensor(3, dtype=torch.float64), p)
        yield call("aten::linalg_vector_norm.out", tensor(2, 3, dtype=torch.complex64), p, [-1], True)
    yield call("aten::_cdist_forward.out", tensor(2, 0), tensor(3, 0), 2.0, None)
    yield call("aten::_pdist_forward.out", tensor(1, 3), 2.0)
    yield call("aten::linalg_vector_norm.out", values([300.0, 400.0], torch.float16))
    for p in (2, 1, 0, INF, -INF, 1.5):
        yield call("aten::linalg_vector_norm.out", tensor(2, 3, 2), p, [0, -1], True)
        yield call("aten::dist.out", tensor(2, 3), tensor(3), p)
