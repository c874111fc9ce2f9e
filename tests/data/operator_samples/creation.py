"""Sample calls of creation, casts and copies."""

import executorch.exir.passes._device_copy_ops_registry
import executorch.exir.passes.dim_order_ops_registry  # noqa: F401
import torch

from tests.data.sampling import FLOATS, INTEGERS, call, tensor, values


def samples():
    for dtype in (torch.bool, torch.int8, torch.bfloat16, torch.float32):
        yield call("aten::full.out", [2, 3], 2.7, dtype=dtype)
        yield call("aten::full_like.out", tensor(2, 0), 1, dtype=dtype)
        yield call("aten::full_like.out", tensor(2), -3.3, dtype=dtype)
        yield call("aten::fill.Scalar_out", tensor(3, dtype=dtype), 5)
        yield call("aten::fill.Tensor_out", tensor(3, dtype=dtype), values(1.5))
        yield call("aten::scalar_tensor.out", 0.1, dtype=dtype)
        yield call("aten::zeros.out", [], dtype=dtype)
        yield call("aten::ones.out", [2, 1], dtype=dtype)
    yield call("aten::full.out", [1], 2**63 - 1)
    for end in (0, 5, 2.5):
        yield call("aten::arange.out", end)
    for bounds in ((1, 8, 3), (5, -5, -4), (0, 1, 0.1), (1, 1.3, 0.1), (3, 3, 1), (2**60, 2**60 + 3, 1)):
        yield call("aten::arange.start_out", *bounds)
    for dtype in (torch.int32, torch.float16):
        yield call("aten::arange.start_out", -1.5, 5.2, 2, dtype=dtype)
    for name in ("tril_indices", "triu_indices"):
        for arguments in ((3, 4), (4, 3, -1), (2, 2, 5), (0, 3)):
            yield call(f"aten::{name}.out", *arguments)
    yield from copies()


def copies():
    image = tensor(1, 2, 2, 3)
    for name in ("alias_copy", "detach_copy", "lift_fresh_copy", "clone"):
        yield call(f"aten::{name}.out", image)
    for size in ([4, 3], [2, 2], []):
        yield call("aten::resize.out", image, size)
    for name in ("_d2h_copy", "_h2d_copy"):
        yield call(f"et_copy::{name}.out", image)
    yield call("dim_order_ops::_clone_dim_order.out", image, dim_order=[0, 2, 3, 1])
    for dtype in (torch.bool, *INTEGERS, *FLOATS, torch.complex64):
        yield call("aten::_to_copy.out", values([0, 1, -1, 300, 70001]), dtype=dtype)
        yield call("dim_order_ops::_to_dim_order_copy.out", values([0.0, 0.1, -2.7, 100.9]), dtype=dtype, tolerance=0)
    for name in ("copy.out", "copy_"):
        yield call(f"aten::{name}", tensor(2, 3, dtype=torch.int16), tensor(3))
        yield call(f"aten::{name}", tensor(dtype=torch.bfloat16), values(0.1), tolerance=0)
