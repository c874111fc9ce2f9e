"""Vulkan's payloads, which WebGPU's are too: calls of PyTorch's operators, and of fused ones."""

from pte.graph.payloads.vulkan.lifting import lift

__all__ = ["lift"]
