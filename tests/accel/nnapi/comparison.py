"""A traced program on NNAPI, beside the reference backend."""

import pte
from tests.accel.tracing import assert_close


def shape(net, min_rank=1, max_rank=4):
    return [net.pick(1, 2, 3, 4, 5, 7) for _ in range(net.number(min_rank, max_rank))]


def check(net, *outputs, tolerance=1e-5, refusal=None, steps=0):
    """All of it runs on the device, unless a `refusal` is expected. Results may differ by `steps` more."""
    program = net.program(*outputs)
    inputs = next(net.calls())
    with pte.load(program, backend="nnapi") as model:
        for got, wanted in zip(model(*inputs), pte.load(program, backend="reference")(*inputs), strict=True):
            if steps:
                assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
                assert abs(got.astype(float) - wanted).max() <= steps
            else:
                assert_close(got, wanted, tolerance)
        reasons = [step.reason for step in model.explain() if step.backend != "nnapi"]
    assert any(refusal in reason for reason in reasons if reason) if refusal else not reasons, reasons
