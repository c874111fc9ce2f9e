"""Sample calls of the language model operators, answered by the kernels of ExecuTorch 1.6 or newer."""

import torch
from executorch.extension.llm.custom_ops import custom_ops, op_tile_crop_aot  # noqa: F401  register the operators

from tests.data.sampling import INF, call, tensor, values

llama = torch.ops.llama


def without_result(operator):
    def through(*arguments):
        operator(*arguments)

    return through


def quantized(*shape):
    """Elements, zero points and scales."""
    rows = (*shape[:-1], 1)
    elements = tensor(*shape, dtype=torch.int8, low=-128, high=127)
    return elements, tensor(*rows, dtype=torch.int8), tensor(*rows, low=0, high=1 / 32)


def samples():
    for dtype in (torch.int8, torch.bfloat16, torch.float32):
        value, cache = tensor(2, 2, 1, 2, dtype=dtype), tensor(2, 5, 1, 2, dtype=dtype)
        yield call("llama::update_cache.out", value, cache, 3, through=without_result(llama.update_cache))
        through = without_result(llama.update_cache_with_indices)
        yield call("llama::update_cache_with_indices.out", value, cache, 0, values([[4, 0], [1, 2]]), through=through)

    query, new, caches = tensor(2, 3, 4, 4, low=-1, high=1), tensor(2, 2, 3, 2, 4), tensor(2, 2, 6, 2, 4)
    mask = tensor(3, 6).masked_fill(torch.eye(3, 6, dtype=torch.bool), -INF)
    for start, *options in (
        (0, None, 0.0, True, None),
        (2, None, 0.0, True, 0.3),
        (2, None, 0.0, False, None),
        (1, mask, 0.0, False, None),
    ):
        yield call("llama::custom_sdpa.out", query, *caches, start, *options)
        yield call("llama::sdpa_with_kv_cache.out", query, *new, *caches, start, 3, *options)
    yield call("llama::custom_sdpa.out", query[:, :1].contiguous(), *caches, 5, None, 0.0, True, None)
    operands = quantized(1, 3, 4, 8), quantized(1, 6, 2, 8), quantized(1, 6, 2, 8)
    for heads_first in (False, True):
        q, k, v = ([part.transpose(1, 2).contiguous() if heads_first else part for part in parts] for parts in operands)
        for options in ((None, 0.0, True, None), (mask, 0.0, False, None)):
            yield call(
                "llama::custom_quantized_sdpa.out", q[0], k[0], v[0], 2, *options, *q[1:], *k[1:], *v[1:], heads_first
            )

    for query_heads, length in ((2, 3), (6, 3), (4, 1)):
        q, k = tensor(2, query_heads, length, 4, low=-1, high=1), tensor(2, 2, length, 4, low=-1, high=1)
        v, beta, state = tensor(2, 2, length, 3), tensor(2, 2, length, low=0, high=1), tensor(2, 2, 4, 3)
        for decay in (tensor(*k.shape, low=0, high=1), tensor(*beta.shape, low=0, high=1)):
            for name in ("gated_delta_rule", "channelwise_gated_delta_rule"):
                yield call(f"llama::{name}.out", q, k, v, decay, beta, state)
    for input in (tensor(2, 1), tensor(2, 8), torch.eye(28), tensor(2, 56)):
        yield call("llama::fast_hadamard_transform.out", input)
    yield call("preprocess::tile_crop.out", tensor(2, 4, 4), 2)
