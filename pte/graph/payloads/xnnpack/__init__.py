"""XNNPACK's payloads."""

from pte.graph.payloads.xnnpack.rows import lift

__all__ = ["lift"]
