"""Compiling all of a program's methods into an entry of a cache."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pte.core.call_limits import MemoryBudget
from pte.core.dtypes import Array
from pte.core.errors import AccessFailed, Error, MemoryAllocationFailed
from pte.graph.constant import Constant
from pte.memory.buffers import ALIGNMENT, HUGE_PAGE_BYTES
from pte.plan.cache import CacheSlot
from pte.plan.entry import Methods, Span
from pte.plan.plan import Plan
from pte.runtime.instance import PlannedMethod
from pte.runtime.weights import StoredWeights, bytes_for

if TYPE_CHECKING:
    from pte.runtime.catalog import Catalog, Holding

# Packing often leaves a weight as a view, which is made dense this many bytes at a time.
_PIECE_BYTES = 1 << 20
_SMALL_WRITE_BYTES = 1 << 16


def fill(slot: CacheSlot, catalog: Catalog, holding: Holding | None = None) -> None:
    """With `holding`, the entry has only that plan."""
    catalog.resolved.require_operators_and_weights()
    wanted = [holding] if holding else [(name, ()) for name in catalog.file.method_names]
    slot.write(partial(_compile_into, catalog, wanted))


def _compile_into(catalog: Catalog, wanted: Sequence[Holding], file: BinaryIO) -> tuple[Any, ...]:
    """A method that has no plan is left out, and says why when it is used."""
    compiled: dict[str, tuple[Plan, Sequence[Constant]]] = {}
    for name, held in wanted:
        with _unless_the_methods_fault():
            method = catalog.compile(name, held=held)
            if isinstance(method, PlannedMethod) and isinstance(method.weights, StoredWeights):
                compiled[name] = method.plan, method.weights.constants
    constants = list(dict.fromkeys(constant for _, weights in compiled.values() for constant in weights))
    MemoryBudget(catalog.options.max_memory).charge(file, bytes_for(constants))

    spans: dict[Constant, Span] = {}
    # One at a time is in memory. The packed ones come first, side by side.
    for constant in sorted(constants, key=lambda constant: constant.extent is not None):
        with _unless_the_methods_fault():
            spans[constant] = _write(constant, file)
    methods: Methods = {
        name: (plan, tuple(map(spans.__getitem__, weights)))
        for name, (plan, weights) in compiled.items()
        if all(map(spans.__contains__, weights))
    }
    packed_end = max((offset + size for offset, size, is_computed in spans.values() if is_computed), default=0)
    return catalog.file.method_names, catalog.resolved.sharing, catalog.resolved.stateful, methods, packed_end


@contextmanager
def _unless_the_methods_fault() -> Iterator[None]:
    """An error that every load would meet is passed over. One of this load's own is not."""
    try:
        yield
    except (AccessFailed, MemoryAllocationFailed):
        raise
    except Error:
        pass


def _write(constant: Constant, file: BinaryIO) -> Span:
    """Linux keeps a file in pages as large as its writes. A call reads packed weights whole, and huge pages make that
    faster; of an embedding it reads a few rows, and they would only take memory."""
    is_computed = constant.extent is None
    grain = HUGE_PAGE_BYTES if is_computed else _SMALL_WRITE_BYTES
    pieces = _dense_pieces(constant.elements().transpose(constant.dim_order))
    _append(memoryview(bytes(-file.tell() % ALIGNMENT)), file, grain)
    span = file.tell(), constant.nbytes, is_computed
    for piece in pieces:
        _append(piece, file, grain)
    constant.release()
    return span


def _dense_pieces(elements: Array) -> Iterator[memoryview]:
    if elements.flags.c_contiguous or elements.nbytes <= _PIECE_BYTES:
        yield np.ascontiguousarray(elements).reshape(-1).view(np.uint8).data
        return
    rows = _PIECE_BYTES * len(elements) // elements.nbytes
    for part in (elements[start : start + rows] for start in range(0, len(elements), rows)) if rows else elements:
        yield from _dense_pieces(part)


def _append(data: memoryview, file: BinaryIO, grain: int) -> None:
    """The file's buffer is written out at each multiple of `grain`."""
    while data:
        room = grain - file.tell() % grain
        file.write(data[:room])
        if len(data) >= room:
            file.flush()
        data = data[room:]
