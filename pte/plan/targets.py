"""What a plan is compiled for. It depends on nothing else, so one machine can compile for another."""

from __future__ import annotations

from pte.core.record import record

DELEGATES = ("mpsgraph", "nnapi")


@record(frozen=True)
class Tiles:
    """How an instruction set's kernels want their weights packed. `vector.h` and `dot.h` explain each number."""

    lanes: int
    panel: int
    dot_depth: int
    operand_offset: int
    rows: int = 6


TILES = {
    "scalar": Tiles(4, 8, 4, 0, rows=2),
    "generic": Tiles(4, 8, 4, 0),
    "avx2": Tiles(8, 16, 2, 0),
    "avx512": Tiles(16, 64, 2, 0),
    "avx512vnni": Tiles(16, 64, 4, 128),
    "armv7": Tiles(4, 8, 1, 0),
    "neon": Tiles(4, 16, 1, 0),
    "neondot": Tiles(4, 16, 4, 0),
    "neoni8mm": Tiles(4, 16, 8, 0),
}


@record(frozen=True)
class CompileOptions:
    """With no `tiles` every operator is a host call, and `no_engine` says why.

    The failures of a delegate that `is_named` are the caller's; any other must earn its regions. A plan that
    is `standalone` makes no use of the file's arenas: it has one block of its own, and borrows its state.
    """

    tiles: Tiles | None
    low_memory: bool = False
    no_engine: str = ""
    delegates: tuple[str, ...] = ()
    is_named: bool = False
    standalone: bool = False
