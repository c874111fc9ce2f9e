"""Finding a program's plans in a cache."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from pte.core.errors import AccessFailed, MemoryAllocationFailed
from pte.kernels import native
from pte.plan.cache import CacheSlot
from pte.plan.entry import Entry

if TYPE_CHECKING:
    from pte.runtime.catalog import Catalog, Holding


def entry_for(catalog: Catalog, holding: Holding | None = None) -> Entry | None:
    """One that is missing is made. None if that is not possible, and the methods must be compiled in memory."""
    slot = slot_for(catalog, holding)
    if entry := slot.read():
        return entry
    from pte.runtime.filling import fill

    try:
        fill(slot, catalog, holding)
    except MemoryAllocationFailed:
        return None  # The method that needs too much says so itself, if it is used.
    except AccessFailed as error:
        warnings.warn(f"{error}; the model is compiled at each load", stacklevel=2)
        return None
    if entry := slot.read():
        catalog.forget_file()
    return entry


def slot_for(catalog: Catalog, holding: Holding | None = None) -> CacheSlot:
    """A plan depends on neither the number of threads nor the limits."""
    loaders, entries = {catalog.loader: 0}, []
    for key in catalog.data or ():
        found = catalog.data and catalog.data.find(key)
        assert found
        number = loaders.setdefault(found.extent.loader, len(loaders))
        layout = found.layout and (int(found.layout.scalar_type), found.layout.sizes, found.layout.dim_order)
        entries.append((key, number, found.extent.offset, found.extent.size, layout))
    options = catalog.backends.options
    assert options is not None
    custom = sorted((name, operator.writes) for name, operator in catalog.custom.items())
    engine = "".join(native.engine().declarations()) if options.tiles else ""
    return CacheSlot(
        catalog.options.cache,
        list(loaders),
        (options.tiles, options.low_memory, custom, entries, holding),
        engine,
        catalog.require_program,
    )
