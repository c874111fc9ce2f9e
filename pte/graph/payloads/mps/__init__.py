"""MPS's payloads."""

from pte.graph.payloads.mps.rows import lift

__all__ = ["lift"]
