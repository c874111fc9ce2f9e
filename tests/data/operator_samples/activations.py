"""Sample calls of activation functions."""

import torch

from tests.data.sampling import FLOATS, INF, NAN, call, tensor, values

EDGES = values([0.0, 0.25, 1.0, -1.0, 3.0, -3.0, 7.0, 200.0, -200.0, NAN])


def samples():
    for input in (EDGES, tensor(), tensor(0, 3), *(tensor(2, 6, dtype=dtype) for dtype in FLOATS)):
        for name in ("relu", "leaky_relu", "elu", "gelu", "sigmoid", "logit", "hardtanh", "silu", "softplus"):
            yield call(f"aten::{name}.out", input)
        yield call("aten::hardsigmoid.out", input)
        yield call("aten::hardswish.out", input)
        yield call("aten::mish.out", input)
        yield call("aten::gelu.out", input, approximate="tanh")
        yield call("aten::elu.out", input, 1.5, 0.5, 2)
        yield call("aten::leaky_relu.out", input, 2.5)
        yield call("aten::softplus.out", input, 2, 3)
        yield call("aten::logit.out", input, 0.125)
        yield call("aten::clamp.out", input, -1, 2.5)
    integers = values([-128, -2, 0, 3, 127], torch.int8)
    yield call("aten::relu.out", integers)
    yield call("aten::sigmoid.out", integers)
    yield call("aten::sigmoid.out", values([INF, -INF]))
    yield call("aten::hardtanh.out", integers, -1.5, 2.5)
    for bounds in ((None, 2), (0, None), (3, -3), (-0.5, 1.5), (NAN, 1)):
        yield call("aten::clamp.out", integers, *bounds)
    yield call("aten::clamp.Tensor_out", EDGES, values([[0.5], [NAN]]), values(2))
    yield call("aten::clamp.Tensor_out", integers, None, tensor(5))
