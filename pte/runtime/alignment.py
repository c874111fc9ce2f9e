"""Where a method's buffers may begin."""

from pte.core.layout import round_up

# A cache line, and the widest vector.
ALIGNMENT = 64
# What the exporter gives the tensors of an arena.
FILE_ALIGNMENT = 16


def aligned(size: int) -> int:
    return round_up(size, ALIGNMENT)


def with_slack(size: int) -> int:
    """The bytes that hold an aligned buffer of this size, wherever they begin."""
    return size + ALIGNMENT - 1 if size else 0
