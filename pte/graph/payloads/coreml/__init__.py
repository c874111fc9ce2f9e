"""Core ML's payloads: an archive with an ML Program, whose operations are those of MIL."""

from pte.graph.payloads.coreml.lifting import lift

__all__ = ["lift"]
