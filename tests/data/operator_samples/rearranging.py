"""Sample calls of joining, splitting, reordering and padding."""

import torch

from tests.data.sampling import call, tensor, values

BOX = torch.arange(24.0).reshape(2, 3, 4)
POINT = torch.tensor(5.0)


def samples():
    yield call("aten::cat.out", [BOX, tensor(0), BOX[:, :1], BOX[:, :0]], -2)
    yield call("aten::cat.out", [tensor(0), tensor(0)], 1)
    yield call("aten::cat.out", [values([200], torch.uint8), values([-1], torch.int8), values([True])])
    yield call("aten::cat.out", [values([2049]), tensor(2, dtype=torch.float16)])
    yield call("aten::stack.out", [BOX[0], BOX[1]], -1)
    yield call("aten::stack.out", [POINT, POINT])
    yield call("aten::stack.out", [tensor(0), tensor(0)], 1)
    yield call("aten::split_with_sizes_copy.out", BOX, [1, 0, 3], -1)
    yield call("aten::split_copy.Tensor_out", BOX, 2, 1)
    yield call("aten::split_copy.Tensor_out", tensor(0, 2), 3)
    yield call("aten::unbind_copy.int_out", BOX, 1)
    yield call("aten::unbind_copy.int_out", tensor(2))
    for input, repeats in ((BOX[0], [2, 1, 2]), (BOX[0], [0, 2]), (POINT, []), (POINT, [3])):
        yield call("aten::repeat.out", input, repeats)
    yield call("aten::repeat_interleave.Tensor_out", values([2, 0, 3]))
    yield call("aten::repeat_interleave.Tensor_out", values([1, 2], torch.int32), output_size=3)
    for input, dims in ((BOX, [0, -1]), (BOX, []), (POINT, [0])):
        yield call("aten::flip.out", input, dims)
    for input, shifts, dims in ((BOX, [5], []), (BOX, [1, -6, 1], [1, -1, 1]), (POINT, [1], []), (BOX[:0], [1], [0])):
        yield call("aten::roll.out", input, shifts, dims)
    for diagonal in (0, 1, -2, 100):
        yield call("aten::tril.out", BOX, diagonal)
        yield call("aten::triu.out", BOX > 3, diagonal)
    for pad in ([], [1, 2], [-1, 2, 1, -2], [0, 0, 0, 0, 1, 0], [-4, 1]):
        yield call("aten::constant_pad_nd.out", BOX, pad, -1.5)
    yield call("aten::constant_pad_nd.out", values([1, 2]), [1, 1], 7.9)
    for kind in ("reflection", "replication"):
        for padding in ([3, 1], [-1, 2], [3, -2], [1, 0, 2, 2], [0, 1, -1, 1, 1, 1]):
            yield call(f"aten::{kind}_pad{len(padding) // 2}d.out", BOX if len(padding) < 6 else BOX[None], padding)
    for name in ("reflection", "replication"):
        yield call(f"aten::{name}_pad3d.out", tensor(1, 2, 3, 3), [1, 2, 0, 1, 1, 0])
