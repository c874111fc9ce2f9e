"""Sample calls of the mixture-of-experts layer, answered by the kernel of ExecuTorch 1.6 or newer."""

import torch
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401  registers the operator

from tests.data.sampling import NAN, call, packed_experts, tensor


def samples():
    experts, no_bias = 3, torch.empty(0)
    for bits, dim, hidden, group in ((4, 64, 32, 32), (4, 16, 32, 16), (8, 32, 16, 16)):
        weights = [packed_experts(experts, *shape, group, bits) for shape in ((2 * hidden, dim), (dim, hidden))]
        x, gate = tensor(5, dim, low=-1, high=1), tensor(experts, dim, low=-0.5, high=0.5)
        with_nan = x.index_fill(0, torch.tensor([1]), NAN)
        for *routing, chosen, score in (
            (x, gate, no_bias, 2, "softmax"),
            (x, gate, no_bias, 3, "sigmoid"),
            (x, gate, tensor(experts, low=-1, high=1), 2, "sigmoid"),
            (x, gate[[1, 0, 1]], no_bias, 1, "softmax"),  # Tied scores.
            (x.abs(), torch.full_like(gate, -1000), no_bias, 2, "sigmoid"),  # Scores that sum to 0.
            (with_nan, gate, no_bias, 2, "softmax"),
            (x[:0], gate, no_bias, 2, "softmax"),
        ):
            sizes = (experts, hidden, dim, group, bits)
            yield call("llama::quantized_moe_ffn.out", *routing, *weights, chosen, *sizes, score, 2.5)
