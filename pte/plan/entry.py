"""An entry of the cache: all of a program's plans, and one block of weights that they share."""

from __future__ import annotations

import mmap
from collections.abc import Iterable
from typing import TypeAlias

from pte.core.record import record
from pte.memory.buffers import aligned, prefer_huge_pages, with_slack
from pte.plan.plan import Plan

# A weight's offset and size, and whether it was computed and not just copied from the file.
Span: TypeAlias = tuple[int, int, bool]
Methods: TypeAlias = dict[str, tuple[Plan, tuple[Span, ...]]]


class Entry:
    """`methods` lacks those that have no plan. The entry is mapped, so processes share its pages."""

    def __init__(
        self,
        pages: mmap.mmap,
        method_names: tuple[str, ...],
        sharing: tuple[str, ...],
        stateful: tuple[str, ...],
        methods: Methods,
        packed_end: int,
    ) -> None:
        prefer_huge_pages(pages, packed_end)
        self.data, self.methods = memoryview(pages), methods
        self.method_names, self.sharing, self.stateful = method_names, sharing, stateful
        self.in_use: set[Span] = set()

    def method(self, name: str) -> tuple[Plan, MappedWeights]:
        plan, spans = self.methods[name]
        return plan, MappedWeights(self, spans)


@record(frozen=True, eq=False)
class MappedWeights:
    """They count towards `max_memory` as they would without a cache, so that a limit means the same either way."""

    entry: Entry
    spans: tuple[Span, ...]

    def size(self) -> int:
        return _bytes_for(set(self.spans))

    def unplaced_size(self) -> int:
        return _bytes_for(set(self.spans) - self.entry.in_use)

    def place(self) -> list[memoryview]:
        self.entry.in_use.update(self.spans)
        return [self.entry.data[offset : offset + size] for offset, size, _ in self.spans]


def _bytes_for(spans: Iterable[Span]) -> int:
    return with_slack(sum(aligned(size) for _, size, is_computed in spans if is_computed))
