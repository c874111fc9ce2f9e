"""Compiling all of a program's methods into an entry of a cache."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from pte.core.call_limits import MemoryBudget
from pte.core.errors import AccessFailed, Error, MemoryAllocationFailed
from pte.graph.constant import Constant
from pte.memory.alignment import ALIGNMENT
from pte.plan.cache import CacheSlot
from pte.plan.entry import Methods, Span
from pte.runtime.instance import PlannedMethod
from pte.runtime.weights import StoredWeights

if TYPE_CHECKING:
    from pte.runtime.catalog import Catalog

# Packing often leaves a weight as a view, which is made dense this many bytes at a time.
_PIECE_BYTES = 1 << 20


def fill(slot: CacheSlot, catalog: Catalog) -> None:
    catalog.resolved.require_operators_and_weights()
    slot.write(partial(_compile_into, catalog))


def _compile_into(catalog: Catalog, file: BinaryIO) -> tuple[Any, ...]:
    """One weight at a time is in memory. A method that has no plan is left out, and says why when it is used."""
    methods: Methods = {}
    spans: dict[Constant, Span] = {}
    budget = MemoryBudget(catalog.options.max_memory)
    for name in catalog.file.method_names:
        try:
            method = catalog.compile(name)
            if not (isinstance(method, PlannedMethod) and isinstance(weights := method.weights, StoredWeights)):
                continue
            new = [constant for constant in dict.fromkeys(weights.constants) if constant not in spans]
            budget.charge(name, StoredWeights(weights.store, new).size())
            for constant in new:
                spans[constant] = _write(constant, file)
        except (AccessFailed, MemoryAllocationFailed):
            raise
        except Error:
            continue
        methods[name] = method.plan, tuple(map(spans.__getitem__, weights.constants))
    return catalog.file.method_names, catalog.resolved.sharing, catalog.resolved.stateful, methods


def _write(constant: Constant, file: BinaryIO) -> Span:
    file.write(bytes(-file.tell() % ALIGNMENT))
    span = file.tell(), constant.nbytes, constant.extent is None
    _write_elements(constant.elements().transpose(constant.dim_order), file)
    constant.release()
    return span


def _write_elements(elements: Any, file: BinaryIO) -> None:
    if elements.flags.c_contiguous or elements.nbytes <= _PIECE_BYTES:
        file.write(np.ascontiguousarray(elements).reshape(-1).view(np.uint8).data)
        return
    rows = _PIECE_BYTES * len(elements) // elements.nbytes
    for part in (elements[start : start + rows] for start in range(0, len(elements), rows)) if rows else elements:
        _write_elements(part, file)
