"""The payloads of `CpuBackend` and `NativeBackend`: an fx graph of PyTorch's operators."""

from pte.graph.payloads.fx.lifting import lift

__all__ = ["lift"]
