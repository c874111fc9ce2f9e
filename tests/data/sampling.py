"""What the modules in operator_samples are written with. Each has a generator, `samples()`, of `call`s.

Needs PyTorch. The recorder seeds it before each module.
"""

from dataclasses import dataclass

import torch

INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
NAN, INF = float("nan"), float("inf")


@dataclass(frozen=True)
class Sample:
    operator: str
    arguments: tuple
    keywords: dict
    through: object
    tolerance: float | None


def call(operator, *arguments, through=None, tolerance=None, **keywords):
    """A call of an operator, named as files name it, written without its outs; the schema fills in defaults.

    The results come from the operator's functional overload, which also gets keywords such as `dtype` that
    only it has. `through` is a function of the same arguments to ask instead. It may return None for an out
    that is not to be compared. `tolerance` replaces the dtype's, both relative and absolute.
    """
    return Sample(operator, arguments, keywords, through, tolerance)


def tensor(*shape, dtype=torch.float32, low=-4, high=4):
    """Random elements from `low` to `high`. Floats have few bits set, so that recordings compress."""
    if dtype == torch.bool:
        return torch.rand(shape) < 0.5
    if dtype.is_complex:
        return torch.complex(*(tensor(*shape, low=low, high=high) for _ in range(2))).to(dtype)
    if dtype.is_floating_point:
        return (low + (high - low) * torch.randint(1, 256, shape) / 256).to(dtype)
    return torch.randint(low if dtype.is_signed else max(low, 0), high + 1, shape).to(dtype)


def values(elements, dtype=None):
    return torch.tensor(elements, dtype=dtype)


def packed_experts(experts, rows, columns, group_size, bits):
    """Random weights in torchao's universal packing, whose own packer is not in its x86 wheels.

    Any bytes are valid integers, so their order is for ExecuTorch's kernel to say. On x86 it does not read the sums.
    """
    groups = (experts, rows // 8 * columns // group_size)
    integers = tensor(*groups, group_size * bits, dtype=torch.uint8, high=255)
    scales = tensor(*groups, 8, low=0, high=2**-bits).view(torch.uint8)
    header = values([6712, 1, bits, 0, 0, 8, 16, 2, *[0] * 8], torch.int32).view(torch.uint8)
    return torch.cat([header.expand(experts, -1), torch.cat([integers, scales, 0 * scales], -1).flatten(1)], 1)
