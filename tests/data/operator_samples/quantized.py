"""Sample calls of the quantization operators, answered by ExecuTorch's C++ kernels where its wheel has them."""

import executorch.kernels.quantized  # noqa: F401  registers the operators
import torch
from executorch.exir.passes import _quant_patterns_and_replacements  # noqa: F401

from tests.data.record_operators import overload_named
from tests.data.sampling import call, tensor, values


def official(name, outs, *arguments, **keywords):
    """A call of the out variant itself: the functional one is Python that rounds differently, or is absent."""
    name = f"quantized_decomposed::{name}"
    overload = overload_named(name)
    slots = [argument.name for argument in overload._schema.arguments if argument.is_out]

    def through(*arguments, **keywords):
        results = [torch.zeros(shape, dtype=dtype) for shape, dtype in outs]
        overload(*arguments, **keywords, **dict(zip(slots, results)))
        return results

    return call(name, *arguments, through=through, **keywords)


def conversions():
    real = tensor(2, 3, 4)
    real[0, 0] = values([0.05, 0.15, 0.25, -1000])
    floats = [(real.shape, torch.float32)]
    for dtype, low, high in ((torch.int8, -127, 127), (torch.uint8, 0, 15), (torch.int32, -(2**31), 2**31 - 1)):
        integers, limits = [(real.shape, dtype)], (low, high, dtype)
        stored = tensor(2, 3, 4, dtype=dtype, low=max(low, -127), high=min(high, 127))
        for overload, parameters in (("out", (0.1, 3)), ("Tensor_out", (values([0.1], torch.float64), values([3])))):
            yield official(f"quantize_per_tensor.{overload}", integers, real, *parameters, *limits)
            yield official(f"dequantize_per_tensor.{overload}", floats, stored, *parameters, *limits)
        for axis in (0, -2, 2):
            scales = tensor(real.shape[axis], dtype=torch.float64, low=0, high=0.3)
            zero_points = tensor(real.shape[axis], dtype=torch.int64, low=0)
            yield official("quantize_per_channel.out", integers, real, scales, zero_points, axis, *limits)
            yield official(
                "dequantize_per_channel.out", floats, stored, scales, zero_points if axis else None, axis, *limits
            )
        parameters = tensor(2, 3, 1, dtype=torch.float64, low=0, high=0.3), tensor(2, 3, 1, dtype=torch.int64, low=0)
        yield official("quantize_per_token.out", integers, real, *parameters, *limits)
        yield official("dequantize_per_token.out", floats, stored, *parameters, *limits, torch.float32)
    a, b = (tensor(12, dtype=torch.uint8, high=255) for _ in range(2))
    yield official("add.out", [((12,), torch.uint8)], a, 0.1, 100, 0, 255, b, 0.07, 3, 0, 255, 0.11, 50, 0, 255)


def choices():
    rows = torch.stack([tensor(5), tensor(5, low=1), tensor(5, high=-1), torch.zeros(5), tensor(5) * 1e-5])
    for row in rows:
        outs = [((1,), torch.float64), ((1,), torch.int64)]
        yield official("choose_qparams.Tensor_out", outs, row, -128, 127, 1e-7, torch.int8)
        yield official("choose_qparams.Tensor_out", outs, row, 0, 255, 1e-7, torch.uint8)
    outs = [((1, 5, 1), torch.float64), ((1, 5, 1), torch.int64)]
    yield official("choose_qparams_per_token_asymmetric.out", outs, rows[None], torch.int8)


def weights():
    indices = values([[2, 0], [2, 1]])
    for name, bits in (("embedding_byte", 8), ("embedding_4bit", 4), ("embedding_2bit", 2)):
        typed = overload_named(f"quantized_decomposed::{name}.dtype")
        table = tensor(3, bits, dtype=torch.uint8, high=255)
        limits = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
        for scales, zero_points in ((tensor(3, low=0), None), (tensor(3, 2, low=0), tensor(3, 2).round())):
            arguments = table, scales, zero_points, *limits, indices
            yield call(f"quantized_decomposed::{name}.out", *arguments)
            yield call(f"quantized_decomposed::{name}.dtype_out", *arguments, dtype=torch.float16, through=typed)
        yield call(f"quantized_decomposed::{name}.dtype_out", *arguments, dtype=torch.float32, through=typed)
    input, weight, outs = tensor(2, 5), tensor(3, 5, dtype=torch.int8, low=-128, high=127), [((2, 3), torch.float32)]
    yield official("mixed_mm.out", outs, input, weight.T.contiguous(), tensor(5, low=0), None)
    for scales in (tensor(3, low=0), tensor(3, 2, low=0)):
        yield official("mixed_linear.out", outs, input, weight, scales, None, None)


def samples():
    yield from conversions()
    yield from choices()
    yield from weights()
