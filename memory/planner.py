"""Gives each tensor an offset, so that tensors that are alive together never share a byte."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from pte.core.layout import round_up
from pte.core.record import record


@record(frozen=True)
class Lifetime:
    """Bytes that are needed from step `first` to step `last`, both included."""

    size: int
    alignment: int
    first: int
    last: int


@record(frozen=True)
class Plan:
    """A (bin, offset) for each lifetime. The bin after the given ones starts at 0 and has `overflow` bytes."""

    places: tuple[tuple[int, int], ...]
    overflow: int


def plan(lifetimes: Sequence[Lifetime], bins: Sequence[range]) -> Plan:
    """Place the largest first, each in the tightest gap; a gap in `bins` beats any in the overflow bin.

    A bin is a range of usable offsets. An empty tensor is at offset 0 of the overflow bin.
    """
    alignments = {lifetime.alignment for lifetime in lifetimes}
    grain = math.gcd(*alignments)
    # The bins lie on one line, `pitch` apart, with the space between them always taken.
    pitch = round_up(max([0, *(usable.stop for usable in bins)]) + 1, math.lcm(*alignments))
    overflow_start = len(bins) * pitch
    edges = [0]
    for index, usable in enumerate(bins):
        if usable:
            edges += (index * pitch + usable.start, index * pitch + usable.stop)
    walls = list(zip(edges[::2], [*edges[1::2], overflow_start]))

    occupancy = _Occupancy(lifetimes)
    places = [(len(bins), 0)] * len(lifetimes)
    overflow = 0
    for index in sorted(range(len(lifetimes)), key=lambda i: (-lifetimes[i].size, lifetimes[i].first)):
        lifetime = lifetimes[index]
        if lifetime.size == 0:
            break
        start = _tightest_gap(sorted(walls + occupancy.taken_during(index)), lifetime, overflow_start)
        # Nothing can start before the next multiple of `grain`, and closing that gap lets spans merge.
        occupancy.take(index, start, round_up(start + lifetime.size, grain))
        bin_index = min(start // pitch, len(bins))
        places[index] = (bin_index, start - bin_index * pitch)
        overflow = max(overflow, start + lifetime.size - overflow_start)
    return Plan(tuple(places), overflow)


def _tightest_gap(taken: list[tuple[int, int]], lifetime: Lifetime, overflow_start: int) -> int:
    """Where to put `lifetime` among sorted spans, which may overlap; after them all if no gap holds it."""
    best, least_spare = None, 0
    free_from = 0
    for start, stop in taken:
        if start - free_from >= lifetime.size:
            if best is not None and best < overflow_start <= free_from:
                break
            candidate = round_up(free_from, lifetime.alignment)
            spare = start - candidate - lifetime.size
            if spare >= 0 and (best is None or spare < least_spare):
                best, least_spare = candidate, spare
        if stop > free_from:
            free_from = stop
    return round_up(free_from, lifetime.alignment) if best is None else best


class _Occupancy:
    """The addresses in use during a lifetime, found without visiting every other lifetime.

    Two lifetimes meet when one covers the other's first step. In a segment tree over the steps, that is
    when a node of the one's cover is on the path from the other's first step to the root. Each node keeps
    the merged spans of the lifetimes that cover it and of those that start under it, as sorted edges.
    """

    def __init__(self, lifetimes: Sequence[Lifetime]) -> None:
        steps = sorted({lifetime.first for lifetime in lifetimes})
        leaves = [len(steps) + bisect_left(steps, lifetime.first) for lifetime in lifetimes]
        self._covers = [
            _cover(leaf, len(steps) + bisect_right(steps, lifetime.last)) for leaf, lifetime in zip(leaves, lifetimes)
        ]
        nodes = {node for cover in self._covers for node in cover}
        # Only a node of some cover is ever read, so the paths skip the others.
        paths: list[tuple[int, ...]] = [()]
        for node in range(1, 2 * len(steps)):
            paths.append((node, *paths[node >> 1]) if node in nodes else paths[node >> 1])
        self._paths = [paths[leaf] for leaf in leaves]
        self._covering: dict[int, list[int]] = {node: [] for node in nodes}
        self._starting: dict[int, list[int]] = {node: [] for node in nodes}

    def taken_during(self, index: int) -> list[tuple[int, int]]:
        edges: list[int] = []
        for node in self._paths[index]:
            edges += self._covering[node]
        for node in self._covers[index]:
            edges += self._starting[node]
        return list(zip(edges[::2], edges[1::2]))

    def take(self, index: int, start: int, stop: int) -> None:
        for node in self._covers[index]:
            _merge(self._covering[node], start, stop)
        for node in self._paths[index]:
            _merge(self._starting[node], start, stop)


def _cover(low: int, high: int) -> list[int]:
    """The fewest nodes that hold exactly the leaves from `low` up to `high`. Node n has children 2n and 2n + 1."""
    nodes = []
    while low < high:
        if low & 1:
            nodes.append(low)
        if high & 1:
            nodes.append(high - 1)
        low, high = (low + 1) >> 1, high >> 1
    return nodes


def _merge(edges: list[int], start: int, stop: int) -> None:
    """Add a span to [start, stop, start, stop, ...]. An edge at an odd position is inside a span already."""
    low, high = bisect_left(edges, start), bisect_right(edges, stop)
    edges[low:high] = (start, stop)[low & 1 : 2 - (high & 1)]
