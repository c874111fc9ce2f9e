"""Which methods share their state. No field of the file records that."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

from pte.format.records import TensorRecord, ValueRecord
from pte.plan.interface import SHARED_ARENA

if TYPE_CHECKING:
    from pte.graph.resolved import ResolvedMethod


def sharing_methods(methods: Iterable[ResolvedMethod]) -> tuple[str, ...]:
    """The evidence is an arena that holds only state, whose places agree."""
    places: dict[str | int, tuple[int, int]] = {}
    sharing = []
    for method in methods:
        state = _in_shared_arena(entry.record for entry in method.state)
        offsets = {offset for _, offset, _ in _in_shared_arena(method.record.values)}
        if state and offsets == {offset for _, offset, _ in state}:
            if any(places.setdefault(name or at, (at, size)) != (at, size) for name, at, size in state):
                return ()
            sharing.append(method.record)
    overlap = any(at + size > following for (at, size), (following, _) in pairwise(sorted(set(places.values()))))
    names = [key for key in places if isinstance(key, str)]
    collide = len({places[name] for name in names}) < len(names)
    # Without names, all that is left to agree is the arena's size, which the exporter makes the same in each.
    unproven = len(names) < len(places) and len({record.arena_sizes[SHARED_ARENA:] for record in sharing}) > 1
    return () if len(sharing) < 2 or overlap or collide or unproven else tuple(record.name for record in sharing)


def _in_shared_arena(values: Iterable[ValueRecord]) -> list[tuple[str, int, int]]:
    """The name, offset and size of each tensor there."""
    return [
        (value.name, value.allocation.offset, value.nbytes)
        for value in values
        if isinstance(value, TensorRecord)
        and value.nbytes
        and value.allocation
        and value.allocation.arena == SHARED_ARENA
    ]
